import re
from typing import Any

from django import forms
from django.http import QueryDict

import meeseeks_core as mc
from audience_site.audiences.splits import GROUP_CHARACTERS, NAME_CHARACTERS
from audience_site.platform import limits

GROUPED = re.compile(r"[1-9]\d{0,2}(?:[,.\s]\d{2,3})*[,.\s]\d{3}")


class WholeNumber(forms.IntegerField):
    """Takes 10,000, 10.000 and 10 000 as well as 10000."""

    def __init__(self, what: str, low: int, high: int, required: bool = False) -> None:
        reason = f"{what} must be a whole number from {low:,} to {high:,}."
        messages = dict.fromkeys(("required", "invalid", "min_value", "max_value"), reason)
        super().__init__(required=required, min_value=low, max_value=high, error_messages=messages)

    def to_python(self, value: Any) -> int | None:
        typed = str(value or "").strip()
        digits = re.sub(r"\D", "", typed) if GROUPED.fullmatch(typed) else typed
        if "." in digits:  # Django would read 1.0000 as 1
            raise forms.ValidationError(self.error_messages["invalid"], code="invalid")
        return super().to_python(digits)


def cleaned(form: forms.BaseForm) -> dict[str, Any]:
    if not form.is_valid():
        raise mc.BadInput(" ".join(str(error) for errors in form.errors.values() for error in errors))
    return form.cleaned_data


class SampleForm(forms.Form):
    k = WholeNumber("The number of people", 1, mc.limits.SAMPLE_SIZE, required=True)
    seed = WholeNumber("The seed", 0, 2**64 - 1)
    stratify = forms.CharField(required=False)


class SplitForm(forms.Form):
    name = forms.CharField(max_length=NAME_CHARACTERS, error_messages={"required": "Give the split a name."})
    seed = WholeNumber("The seed", 0, 2**63 - 1)


class GroupForm(forms.Form):
    name = forms.CharField(
        max_length=GROUP_CHARACTERS, error_messages={"required": "Give each group a name."}
    )
    percent = forms.FloatField(
        min_value=0.01,
        max_value=100,
        error_messages=dict.fromkeys(
            ("required", "invalid", "min_value", "max_value"),
            "Give each group a percentage from 0.01 to 100.",
        ),
    )
    holdout = forms.BooleanField(required=False)


def shares_in(data: QueryDict) -> list[dict[str, Any]]:
    rows = (GroupForm(data, prefix=f"group{number}") for number in range(limits.SPLIT_GROUPS))
    return [cleaned(row) for row in rows if row["name"].data or row["percent"].data]
