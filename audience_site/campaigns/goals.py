"""What counts as a conversion in an experiment, and what a person is worth."""

from __future__ import annotations

from dataclasses import dataclass, replace

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.campaigns.balance import events_fields
from audience_site.campaigns.models import Experiment

USUAL_DAYS = 30
ANYTHING = mc.Test("set")


@dataclass(frozen=True)
class Goal:
    """With permanent IDs."""

    converted: mc.Query
    days: int | None = None  # if so, `converted` picks events, which count for so long after each entry
    valued: mc.Query | None = None  # the value, as the clause that it is set. Else those events' amounts

    @property
    def value(self) -> mc.Formula | str | None:
        if isinstance(self.valued, mc.Condition):
            return self.valued.field
        return self.valued.formula if isinstance(self.valued, mc.Computed) else None

    @property
    def query(self) -> mc.Query:
        """All that it depends on."""
        return self.converted if self.valued is None else self.converted & self.valued

    def to_json(self) -> dict[str, object]:
        valued = None if self.valued is None else self.valued.to_json()
        return {"version": 1, "days": self.days, "converted": self.converted.to_json(), "valued": valued}

    def compare(self, snapshot: mc.Snapshot, experiment: Experiment) -> dict[str, mc.GroupResult]:
        converted: mc.Query | mc.AfterEntry = AudienceCatalog(experiment.dataset).expand(self.converted)
        if self.days is not None:
            if not isinstance(converted, mc.Condition):
                raise mc.BadInput(
                    "Days after entry need events, such as orders or orders where (channel = app)."
                )
            converted = mc.AfterEntry(experiment.log, converted, self.days)
        control = experiment.control.name
        return snapshot.compare_groups(
            experiment.entrants, control=control, converted=converted, value=self.value
        )


def stored(experiment: Experiment) -> Goal | None:
    if (goal := experiment.goal) is None:
        return None
    valued = None if goal["valued"] is None else mc.Query.from_json(goal["valued"])
    return Goal(mc.Query.from_json(goal["converted"]), goal["days"], valued)


def usual(spec: mc.Spec) -> Goal | None:
    fields = events_fields(list(spec.fields))
    return Goal(mc.Condition(fields[0].id, ANYTHING), USUAL_DAYS) if fields else None


def choose(
    user: User | None, experiment: Experiment, converted: mc.Query, days: int | None, value: str
) -> None:
    catalog = AudienceCatalog(experiment.dataset)
    with experiment.dataset.open().snapshot() as snapshot:
        valued = snapshot.with_ids(_is_set(snapshot, value)) if value else None
        goal = Goal(catalog.checked(snapshot, converted), days, valued)
        for name in (each.name for each in goal.query.references() if each.to == "field"):
            if (field := snapshot.field(name)).personal:  # it could name someone who is later erased
                raise mc.BadInput(
                    f'"{field.name}" is personal, so a goal cannot use it. Make a list instead.'
                )
        goal.compare(snapshot, experiment)
    if goal != stored(experiment):
        experiment.set(goal=goal.to_json(), rates={})
        audit.record(user, "chose goal", experiment, dataset=experiment.dataset.name)


def _is_set(snapshot: mc.Snapshot, value: str) -> mc.Query:
    field = snapshot.field(value)
    return (
        mc.Condition(field.id, ANYTHING)
        if snapshot.spec.find(value)
        else mc.Computed(mc.Formula.parse(value), ANYTHING)
    )


def in_words(snapshot: mc.Snapshot, experiment: Experiment, goal: Goal) -> tuple[mc.Query, str]:
    """With today's names, as `choose` takes them."""
    named = replace(goal, valued=None if goal.valued is None else snapshot.with_names(goal.valued))
    return AudienceCatalog(experiment.dataset).with_names(snapshot, goal.converted), str(named.value or "")
