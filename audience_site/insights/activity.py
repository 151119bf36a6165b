"""What an audience's events come to, beside everyone's: in all, and by a property."""

from dataclasses import dataclass
from functools import cached_property

import meeseeks_core as mc
from audience_site.platform.cells import cell_text

ROWS = 10
COMPARED = 1_000  # of everyone's values, commonest first
PERIODS = {"": "All time", "30": "Last 30 days", "90": "Last 90 days", "365": "Last 365 days"}


@dataclass(frozen=True)
class ActivityRow:
    label: str
    clause: mc.Query
    ours: mc.EventSums
    everyone: int


class Activity:
    """`fewest` is how many people a figure must rest on to be shown."""

    def __init__(
        self, snapshot: mc.Snapshot, members: mc.Query, events: mc.Condition, by: str, fewest: int
    ) -> None:
        self.snapshot, self.members, self.events, self.by, self.fewest = snapshot, members, events, by, fewest
        self.size, self.population = snapshot.count_many([members, None])
        self.has_amounts = snapshot.has_amounts(events.field)
        self.ours = snapshot.event_totals(members, events)

    @cached_property
    def everyone(self) -> mc.EventSums:
        return self.snapshot.event_totals(None, self.events)

    @property
    def is_too_few(self) -> bool:
        return 0 < self.ours.people < self.fewest

    @cached_property
    def _found(self) -> list[mc.EventSums]:
        return self.snapshot.event_breakdown(self.members, self.events, self.by, top=ROWS + 1)

    @cached_property
    def rows(self) -> list[ActivityRow]:
        shown = [each for each in self._found[:ROWS] if each.people >= self.fewest]
        clauses = [self._with(each.value) for each in shown]
        # One pass serves every row, and is the same for every audience.
        common = self.snapshot.event_breakdown(None, self.events, self.by, top=COMPARED) if shown else []
        known = {_key(each): each.people for each in common}
        return [
            ActivityRow(
                cell_text(each.value) or "Not set",
                clause,
                each,
                known.get(_key(each)) or self.snapshot.count(clause),
            )
            for each, clause in zip(shown, clauses, strict=True)
        ]

    @cached_property
    def others(self) -> ActivityRow | None:
        """The lines with any other value. A person can be here and in a row above."""
        if not self.rows or len(self.rows) == len(self._found):
            return None
        clause = self.events.matching(~mc.Or(tuple(self._test(row.ours.value) for row in self.rows)))
        ours = self.snapshot.event_totals(self.members, clause)
        return (
            ActivityRow("Others", clause, ours, self.snapshot.count(clause))
            if ours.people >= self.fewest
            else None
        )

    @property
    def scale(self) -> float:
        return max(max(row.ours.people / self.size, row.everyone / self.population) for row in self.rows)

    def _with(self, value: object) -> mc.Condition:
        return self.events.matching(self._test(value))

    def _test(self, value: object) -> mc.Query:
        return mc.field(self.by).is_not_set() if value is None else mc.field(self.by).any_of(value)


def _key(sums: mc.EventSums) -> object:
    return mc.fold(sums.value) if isinstance(sums.value, str) else sums.value
