from collections.abc import Mapping
from functools import cache
from typing import Any
from zoneinfo import available_timezones

import phonenumbers
from django import forms
from django.http import QueryDict

import meeseeks_core as mc
from audience_site.datasets.changes import settings_of
from audience_site.datasets.models import Dataset
from audience_site.datasets.wording import ROLES
from meeseeks_core import limits

LONGEST_RETENTION = 36_500
UNSET: dict[str, Any] = {
    "separator": None,
    "retention_days": None,
    "yes_no": False,
    "properties": {},
    "refunds": True,
}


class DatasetForm(forms.Form):
    name = forms.CharField(max_length=limits.NAME_CHARACTERS)


class EditForm(forms.Form):
    """Remembers what it first showed, so that an input left alone cannot undo a colleague's change."""

    seen = forms.JSONField(required=False, widget=forms.HiddenInput)

    def __init__(
        self, data: QueryDict | None, stored: Mapping[str, Any], draft: Mapping[str, Any] = {}
    ) -> None:
        seen = {name: value for name, value in stored.items() if name in self.base_fields}
        super().__init__(data, initial={**seen, **draft, "seen": seen})

    @property
    def edits(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        seen = values.pop("seen", None)
        untouched = seen.items() if isinstance(seen, dict) else ()
        return dict(each for each in values.items() if each not in untouched)


def _kinds() -> list[tuple[str, str]]:
    """Computed fields have a page of their own."""
    return [
        (name, f"{name.capitalize()}: {kind.description}") for name, kind in mc.KINDS.items() if kind.stored
    ]


class KindSelect(forms.Select):
    """Each kind names its options, for the style sheet to hide the others."""

    def create_option(self, name: str, value: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        option = super().create_option(name, value, *args, **kwargs)
        option["attrs"]["data-options"] = " ".join(mc.KINDS[value].options)
        return option


class PropertiesField(forms.CharField):
    widget = forms.Textarea({"rows": 4})

    def prepare_value(self, value: Any) -> Any:
        is_mapping = isinstance(value, Mapping)
        return "\n".join(f"{name}: {kind}" for name, kind in value.items()) if is_mapping else value

    def clean(self, value: Any) -> dict[str, str]:
        lines = [line.rpartition(":") for line in super().clean(value).splitlines() if line.strip()]
        properties = {name.strip(): kind.strip().lower() for name, _, kind in lines}
        if "" in properties or not {"category", "number"}.issuperset(properties.values()):
            raise forms.ValidationError("Each line needs a name, a colon, and “category” or “number”.")
        return properties


class FieldForm(EditForm):
    name = forms.CharField(max_length=limits.NAME_CHARACTERS)
    kind = forms.ChoiceField(
        choices=_kinds,
        widget=KindSelect,
        help_text="Stored values are converted. Any kind but text can be used in conditions.",
    )
    decimal = forms.TypedChoiceField(
        label="Its numbers are written with",
        required=False,
        empty_value=None,
        choices=[("", "Work it out"), (".", "A decimal point: 1,234.50"), (",", "A decimal comma: 1.234,50")],
    )
    date_order = forms.TypedChoiceField(
        label="Its dates are written with",
        required=False,
        empty_value=None,
        choices=[
            ("", "Work it out"),
            ("dmy", "The day first: 31/01/2026"),
            ("mdy", "The month first: 01/31/2026"),
        ],
    )
    yes_no = forms.BooleanField(
        label="It holds yes and no",
        required=False,
        help_text="Then “no” also matches false and 0, and “yes” matches true and 1.",
    )
    properties = PropertiesField(
        required=False,
        help_text="What each event has beside its value and amount. Write one on a line, "
        "as in “brand: category” or “price: number”.",
    )
    refunds = forms.TypedChoiceField(
        label="A negative amount is",
        required=False,
        empty_value=True,  # type: ignore[arg-type]
        coerce=lambda text: text == "True",
        choices=[("True", "A refund"), ("False", "An ordinary event")],
        help_text="A refund lowers totals, and never counts as a purchase.",
    )
    separator = forms.CharField(
        required=False,
        empty_value=None,
        strip=False,
        max_length=9,
        widget=forms.TextInput({"class": "short"}),
        help_text="What stands between the values in one cell, such as | or ;",
    )
    retention_days = forms.IntegerField(
        label="Days to keep events",
        required=False,
        min_value=1,
        max_value=LONGEST_RETENTION,
        widget=forms.NumberInput({"class": "short"}),
        help_text="Older events are deleted. Leave it empty to keep them for ever.",
    )
    role = forms.TypedChoiceField(
        label="In ad files, use it as",
        required=False,
        empty_value=None,
        choices=[("", "Nothing"), *ROLES.items()],
        help_text="Google and Meta can also match people by name, postcode and country.",
    )
    personal = forms.BooleanField(
        required=False, help_text="Viewers cannot see, search or write conditions on a personal field."
    )

    def __init__(self, data: QueryDict | None, field: mc.Field | None, draft: Mapping[str, Any] = {}) -> None:
        super().__init__(data, settings_of(field) if field else {}, draft)
        if not (field and _is_free_text(mc.kind_of(field))):
            del self.fields["decimal"], self.fields["date_order"]

    def clean(self) -> dict[str, Any]:
        """The page hides the settings of other kinds, but still sends them."""
        kind = mc.KINDS.get(self.cleaned_data.get("kind", ""))
        unsuited = {name: off for name, off in UNSET.items() if not kind or name not in kind.options}
        return self.cleaned_data | unsuited


@cache
def time_zones() -> list[tuple[str, str]]:
    return [(zone, zone.replace("_", " ")) for zone in sorted(available_timezones())]


class SettingsForm(EditForm):
    time_zone = forms.ChoiceField(
        choices=time_zones, help_text="Where a day begins and ends, as in “the last 14 days”."
    )
    country = forms.TypedChoiceField(
        label="Default country",
        required=False,
        empty_value=None,
        choices=[("", "Not set"), *((code, code) for code in sorted(phonenumbers.SUPPORTED_REGIONS))],
        help_text="Phone numbers that have no country code are read as from here.",
    )


def _is_free_text(kind: mc.Kind) -> bool:
    """Only such values can turn out to be numbers or dates."""
    return (
        kind.stored and kind.holds == "text" and not (kind.timed or kind.finds_people or "near" in kind.ops)
    )


class IntoDatasetForm(forms.Form):
    dataset = forms.ModelChoiceField(
        Dataset.objects.none(),
        required=False,
        empty_label="A new dataset",
        to_field_name="name",
        label="Import into",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["dataset"].queryset = Dataset.objects.live()  # type: ignore[attr-defined]
