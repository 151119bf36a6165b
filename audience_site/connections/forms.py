from collections.abc import Mapping
from typing import Any

from django import forms

import meeseeks_core as mc
from audience_site.connections import syncs
from audience_site.connections.models import Destination, Sync
from audience_site.datasets.models import Dataset
from audience_site.jobs import schedules
from meeseeks_core.destinations.syncing import Setting

CRONS = {"0 6 * * *": "Every morning at 06:00", "0 * * * *": "Every hour", "*/15 * * * *": "Every 15 minutes"}
AFTER = "after:"


class DestinationForm(forms.Form):
    """A secret is never shown again. Left empty, it stays as it is."""

    name = forms.CharField(
        max_length=mc.limits.NAME_CHARACTERS, help_text="Marketers choose it by this name."
    )

    def __init__(self, destination: Destination, data: Mapping[str, Any] | None = None) -> None:
        super().__init__(data, initial={"name": destination.name, **destination.settings})
        self._settings, self._kept = destination.service.settings, set(destination.secrets)
        self.fields |= {each.key: self._field(each) for each in self._settings}

    def clean(self) -> None:
        for each in self._settings:
            if each.key in self.changes:
                try:
                    each.checked(self.changes[each.key])
                except mc.BadInput as error:
                    self.add_error(each.key, str(error))

    @property
    def changes(self) -> dict[str, str]:
        given = {key: value for key, value in self.cleaned_data.items() if key != "name"}
        return {key: value for key, value in given.items() if value or key not in self._kept}

    def _field(self, setting: Setting) -> forms.Field:
        is_kept = setting.key in self._kept
        label = setting.label if setting.required else f"{setting.label} (optional)"
        options: dict[str, Any] = {
            "label": label,
            "help_text": setting.help,
            "required": setting.required and not is_kept,
        }
        if setting.choices:
            return forms.ChoiceField(
                choices={"": "Choose…" if setting.required else "Not set", **setting.choices}, **options
            )
        attrs = {
            "autocomplete": "off",
            "spellcheck": "false",
            "placeholder": "Saved. Type to replace it." * is_kept,
        }
        if setting.secret:  # an address is easier to check if it can be seen while it is typed
            attrs["type"] = "text" if setting.key == "url" else "password"
        return forms.CharField(
            widget=(forms.PasswordInput if setting.secret else forms.TextInput)(attrs), **options
        )


class TimingForm(forms.Form):
    cron = forms.CharField(
        label="Schedule",
        required=False,
        help_text="In cron's five fields. 30 7 * * 1-5 is weekdays at 07:30.",
    )

    def __init__(
        self, dataset: Dataset, data: Mapping[str, Any] | None = None, sync: Sync | None = None
    ) -> None:
        super().__init__(data, initial=_timing_of(sync) if sync else {"when": next(iter(CRONS))})
        after = {AFTER + name: f'After the source "{name}"' for name in syncs.sources_of(dataset)}
        choices = CRONS | after | {"other": "On another schedule", "": "Only when asked"}
        help = f"Times are in {dataset.open().spec.time_zone}."
        self.fields["when"] = forms.ChoiceField(
            label="When it runs", choices=choices, required=False, help_text=help
        )

    def clean(self) -> None:
        try:
            if self.cleaned_data.get("when") == "other" and not schedules.checked(
                self.cleaned_data.get("cron", "")
            ):
                self.add_error("cron", "Give the schedule.")
        except mc.BadInput as error:
            self.add_error("cron", str(error))

    @property
    def timing(self) -> dict[str, str]:
        when = self.cleaned_data["when"]
        if when.startswith(AFTER):
            return {"after": when.removeprefix(AFTER)}
        return {"every": self.cleaned_data["cron"] if when == "other" else when}


def _timing_of(sync: Sync) -> dict[str, str]:
    if source := syncs.source_of(sync):
        return {"when": AFTER + source}
    return {"when": sync.cron if not sync.cron or sync.cron in CRONS else "other", "cron": sync.cron}
