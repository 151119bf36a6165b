from django import forms

import meeseeks_core as mc
from audience_site.exports.forms import WholeNumber
from audience_site.platform import limits


class CapForm(forms.Form):
    sends = WholeNumber("The number of sends", 1, limits.CAP_SENDS, required=True)
    days = WholeNumber("The number of days", 1, limits.HISTORY_DAYS, required=True)


class PercentForm(forms.Form):
    percent = forms.FloatField(
        min_value=0.01,
        max_value=99,
        error_messages=dict.fromkeys(
            ("required", "invalid", "min_value", "max_value"), "Give a percentage from 0.01 to 99."
        ),
    )


class GoalForm(forms.Form):
    basis = forms.ChoiceField(choices=[("events", "events"), ("condition", "condition")])
    events = forms.CharField(required=False)
    which = forms.CharField(required=False)
    days = WholeNumber("The number of days", 1, mc.limits.FOLLOW_UP_DAYS)
    condition = forms.CharField(required=False)
    value = forms.CharField(required=False)

    def goal(self) -> tuple[mc.Query, int | None, str]:
        """The arguments of `goals.choose`, once it is valid."""
        given = self.cleaned_data
        if given["basis"] == "condition":
            return mc.Query.parse(given["condition"]), None, given["value"]
        if given["days"] is None:
            raise mc.BadInput("Say how many days after entering the events count for.")
        events = mc.Condition(given["events"], mc.Test("set"))
        return events.matching(given["which"]) if given["which"] else events, given["days"], given["value"]
