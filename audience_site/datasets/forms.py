from functools import cache
from typing import Any
from zoneinfo import available_timezones

import phonenumbers
from django import forms

from audience_site.datasets.wording import ROLES, kind_choices
from meeseeks_core import limits

LONGEST_RETENTION = 36_500


class DatasetForm(forms.Form):
    name = forms.CharField(max_length=limits.NAME_CHARACTERS)


class FieldForm(forms.Form):
    name = forms.CharField(max_length=limits.NAME_CHARACTERS)
    kind = forms.ChoiceField(
        choices=kind_choices,
        help_text="Stored values are converted. Any kind but text can be used in conditions.",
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

    def clean(self) -> dict[str, Any]:
        """The page hides the settings of other kinds, but still sends them."""
        cleaned = self.cleaned_data
        if cleaned.get("kind") != "tags":
            cleaned["separator"] = None
        if cleaned.get("kind") != "events":
            cleaned["retention_days"] = None
        return cleaned


@cache
def _time_zones() -> list[tuple[str, str]]:
    return [(zone, zone.replace("_", " ")) for zone in sorted(available_timezones())]


class SettingsForm(forms.Form):
    time_zone = forms.ChoiceField(
        choices=_time_zones, help_text="Where a day begins and ends, as in “the last 14 days”."
    )
    country = forms.TypedChoiceField(
        label="Default country",
        required=False,
        empty_value=None,
        choices=[("", "Not set"), *((code, code) for code in sorted(phonenumbers.SUPPORTED_REGIONS))],
        help_text="Phone numbers that have no country code are read as from here.",
    )
