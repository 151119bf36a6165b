"""Why one person is in an audience or out of it: each clause, with the figure that it tested."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import meeseeks_core as mc
from audience_site.audiences.models import Audience
from audience_site.audiences.sentence import Wording
from audience_site.datasets.meanings import value_text
from audience_site.insights.people import Person
from audience_site.platform.cells import cell_text

VALUES_SPELLED_OUT = 5
RECORDS_COUNTED = 1_000
EARTH_RADIUS = {"km": 6371.0088, "miles": 3958.7613}


@dataclass(frozen=True)
class Reason:
    words: str
    holds: bool | None  # None: switched off
    known: str = ""  # the figure that the clause tested
    inside: tuple["Reason", ...] = ()
    inverts: bool = False  # whether meeting the clauses inside counts against the person


class Explainer:
    def __init__(self, person: Person, wording: Wording) -> None:
        self.person, self.snapshot, self.wording = person, person.snapshot, wording

    def why(self, audience: Audience) -> Reason:
        verdict = self.snapshot.explain(self.wording.catalog.expand(audience.query), self.person.id)
        return self._reason(audience.query, verdict)

    def _reason(self, clause: mc.Query, verdict: mc.Verdict) -> Reason:
        """Follows the query as it was written: in `verdict`, its audiences have lost their names."""
        if isinstance(clause, mc.Off):
            return Reason(self.wording.clause(clause.clause), None)
        core, inner = (
            (clause.clause, verdict.children[0]) if isinstance(clause, mc.Not) else (clause, verdict)
        )
        negated = core is not clause
        if isinstance(core, mc.Group) and len(core.children) == 1 and not negated:
            return self._reason(core.children[0], inner.children[0])
        if isinstance(core, mc.Group | mc.Wrapper):
            inside = tuple(map(self._reason, core.children, inner.children))
            return Reason(
                _heading(core, negated),
                verdict.holds,
                inside=inside,
                inverts=negated != isinstance(core, mc.Not),
            )
        words = self.wording.clause(clause)
        if isinstance(core, mc.InAudience):
            definition = self._reason(self.wording.catalog.find(core.name).query, inner)
            return Reason(words, verdict.holds, inside=(definition,), inverts=negated)
        if isinstance(core, mc.InRank):
            among = tuple(map(self._reason, core.children, inner.children))
            return Reason(words, verdict.holds, self._rank(core), among, inverts=negated)
        return Reason(words, verdict.holds, self._known(core))

    def _known(self, clause: mc.Query) -> str:
        match clause:
            case mc.Computed():
                return self._figure(clause.formula) or "not set"
            case mc.InLog() | mc.Moved():
                return self._records(self.wording.catalog.expand(clause))
            case mc.InSequence():
                return self._progress(clause)
            case mc.Condition(moment="first" | "last" as moment):
                return self._figure(mc.Formula(moment, mc.field(clause.field).is_set())) or "never"
            case mc.Condition() if mc.kind_of(self.snapshot.spec.field(clause.field)).timed:
                return self._events(clause)
            case mc.Condition(test=mc.Test(op="near")):
                return self._distance(clause)
            case mc.Condition():
                return self._figure(clause.field) or "not set"
        return ""

    def _figure(self, subject: str | mc.Formula) -> str:
        value = self.snapshot.value_of(subject, self.person.id)
        if isinstance(value, tuple):
            return ", ".join(map(str, value))
        return value_text(self.snapshot.field(subject), value, self.person.currency)

    def _events(self, clause: mc.Condition) -> str:
        events = replace(clause, times=None, total=None)
        if clause.test.op != "all":
            return self._times(events, clause)
        each = [(value, replace(events, test=mc.Test("in", (value,)))) for value in clause.test.values]
        found = [f"{value}: {self._count(own)}" for value, own in each[:VALUES_SPELLED_OUT]]
        return "; ".join(
            [*found, f"together {self._times(replace(events, test=replace(clause.test, op='in')), clause)}"]
        )

    def _times(self, events: mc.Condition, clause: mc.Condition) -> str:
        """Of the events that pass, and when there are none, the last that missed only the window."""
        figures = [self._count(events)]
        if clause.total:
            figures.append(f"totalling {self._figure(mc.Formula('total', events))}")
        if last := self._figure(mc.Formula("last", events)):
            figures.append(f"last on {last}")
        elif clause.window and (last := self._figure(mc.Formula("last", replace(events, window=None)))):
            figures.append(f"last on {last}, outside that period")
        return ", ".join(figures)

    def _count(self, events: mc.Condition) -> str:
        return _times_text(self.snapshot.value_of(mc.Formula("count", events), self.person.id))

    def _records(self, log: mc.Query) -> str:
        """A log says only whether someone is in it at least so many times."""
        assert isinstance(log, mc.InLog)

        def has_no_more(than: int) -> bool:
            return not self.snapshot.holds([log.at_least(than + 1)], self.person.id)[0]

        times = bisect_left(range(RECORDS_COUNTED), True, key=has_no_more)
        return _times_text(times) + " or more" * (times == RECORDS_COUNTED)

    def _rank(self, rank: mc.InRank) -> str:
        cutoff = self.snapshot.cutoff(self.wording.catalog.expand(rank)).value
        edge = value_text(self.snapshot.field(rank.by), cutoff, self.person.currency)
        return f"{self._figure(rank.by) or 'not set'}{edge and f'; the cut-off is {edge}'}"

    def _progress(self, sequence: mc.InSequence) -> str:
        reached = self.snapshot.holds(sequence.stages(), self.person.id)
        if all(reached):
            return "met every step"
        return (
            f"stopped after step {sum(reached)} of {len(reached)}" if any(reached) else "did not meet step 1"
        )

    def _distance(self, clause: mc.Condition) -> str:
        if (place := self.snapshot.value_of(clause.field, self.person.id)) is None:
            return "not set"
        _, unit, *centre = clause.test.values
        north, east, other_north, other_east = (math.radians(float(each)) for each in (*place, *centre))
        across = math.cos(north) * math.cos(other_north) * math.sin((east - other_east) / 2) ** 2
        angle = 2 * math.asin(min(math.sqrt(math.sin((north - other_north) / 2) ** 2 + across), 1))
        return f"{cell_text(round(angle * EARTH_RADIUS[unit], 1))} {unit} away"


def _times_text(times: float) -> str:
    return "once" if times == 1 else f"{cell_text(times)} times"


def _heading(group: mc.Query, negated: bool) -> str:
    if isinstance(group, mc.And):
        return "not all of" if negated else "all of"
    if isinstance(group, mc.Or):
        return "none of" if negated else "any of"
    return "all of" if isinstance(group, mc.Not) else "none of"
