"""An audience beside everyone, field by field, laid out for drawing."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

import meeseeks_core as mc
from audience_site.datasets.summary import has_choices
from audience_site.platform import limits
from audience_site.platform.cells import day_text, number_text
from audience_site.platform.templatetags.ui import people, percent

VALUES = 6
BINS = 13
DISTINCTIVE = 6
LEAST_LIFT = 1.2


@dataclass(frozen=True)
class Bar:
    label: str
    clause: mc.Query
    count: int
    share: float
    baseline: float
    tick: str = ""  # in a histogram, what to write under the bar's left edge

    @property
    def summary(self) -> str:
        return (
            f"{self.label}: {people(self.count)}, {percent(self.share)} (everyone: {percent(self.baseline)})"
        )


@dataclass(frozen=True)
class Chart:
    title: str
    shape: str  # "values" or "histogram"
    bars: Sequence[Bar]

    @property
    def scale(self) -> float:
        """The share that a bar of full length stands for."""
        return max(max(bar.share, bar.baseline) for bar in self.bars)


def is_charted(field: mc.Field) -> bool:
    return has_choices(field) or mc.kind_of(field).ordered


class AudienceProfile:
    """An audience beside everyone, or beside another audience. The queries are expanded."""

    def __init__(
        self, snapshot: mc.Snapshot, fields: list[mc.Field], query: mc.Query, against: mc.Query | None = None
    ) -> None:
        self.snapshot, self.query, self.against = snapshot, query, against
        self.fields = fields[: limits.CHARTED_FIELDS]
        self.size, self.others = snapshot.count_many([query, against])
        self.defining = _fields_in(snapshot.spec, query) | _fields_in(snapshot.spec, against)
        # Counting the common values is most of the work, so the charts and `distinctive` share it.
        self.common = snapshot.contrast(
            query, [each.name for each in self.fields if has_choices(each)], against=against
        )

    def distinctive(self) -> list[mc.Lift]:
        """Apart from the defining fields, which could only repeat the definition."""
        defining = {field.name for field in self.defining}
        ahead = (each for each in self.common if each.beyond_chance and each.lift >= LEAST_LIFT)
        return _varied([each for each in ahead if each.field not in defining])

    def charts(self, fields: int) -> list[Chart]:
        """The defining fields come last: they hold the fewest surprises."""
        chosen = sorted(self.fields[:fields], key=self.defining.__contains__) if self.size else []
        drawn = (chart for field in chosen for chart in self._charts_of(field))
        return [chart for chart in drawn if any(bar.count for bar in chart.bars)]

    def _charts_of(self, field: mc.Field) -> Iterable[Chart]:
        if has_choices(field):
            yield Chart(field.name, "values", self._values(field))
        if mc.kind_of(field).ordered:
            title = f"{field.name}: last time" if mc.kind_of(field).timed else field.name
            yield Chart(title, "histogram", self._histogram(field))

    def _values(self, field: mc.Field) -> list[Bar]:
        common = [(each.value, each.count) for each in self.common if each.field == field.name]
        found = sorted(common, key=lambda pair: -pair[1])[:VALUES]
        # A personal field is often nearly unique, and its rare values then say nothing.
        if len(found) < VALUES and not field.personal:
            found = self.snapshot.breakdown(self.query, field.name, top=VALUES)
        subject = mc.field(field.name)
        return self._bars([(value, subject.any_of(value), n, "") for value, n in _in_reading_order(found)])

    def _histogram(self, field: mc.Field) -> list[Bar]:
        bins = self.snapshot.histogram(self.query, field.name, bins=BINS)
        ticks = _ticks([each.low for each in bins])
        return self._bars(
            [(_span(each), each.clause, each.count, tick) for each, tick in zip(bins, ticks, strict=True)]
        )

    def _bars(self, found: list[tuple[str, mc.Query, int, str]]) -> list[Bar]:
        totals = self.snapshot.count_many([clause for _, clause, _, _ in found], within=self.against)
        return [
            Bar(label, clause, count, count / self.size, total / self.others, tick)
            for (label, clause, count, tick), total in zip(found, totals, strict=True)
        ]


def _fields_in(spec: mc.Spec, query: mc.Query | None) -> set[mc.Field]:
    active = None if query is None else query.active()
    clauses = () if active is None else active.walk()
    return {spec.field(clause.field) for clause in clauses if isinstance(clause, mc.Condition)}


def _varied(lifts: list[mc.Lift]) -> list[mc.Lift]:
    """Each field's best comes before any field's second best, so that one field cannot fill the list."""
    ranks: defaultdict[str, Iterator[int]] = defaultdict(itertools.count)
    turns = sorted(range(len(lifts)), key=lambda place: next(ranks[lifts[place].field]))
    return [lifts[place] for place in sorted(turns[:DISTINCTIVE])]


def _in_reading_order(values: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """Bands such as 18-24 go from low to high. Anything else stays commonest first."""
    starts = {value: re.match(r"[0-9]{1,15}", value) for value, _ in values}
    numbers = {value: int(start[0]) for value, start in starts.items() if start}
    return sorted(values, key=lambda pair: numbers[pair[0]]) if len(numbers) == len(values) else values


def _span(span: mc.Bin) -> str:
    low, high = span.low, span.high
    if isinstance(low, date):
        if not isinstance(high, date):
            return f"{day_text(low)} or later"
        last = date.fromordinal(high.toordinal() - 1)
        return day_text(low) if low == last else f"{day_text(low)} to {day_text(last)}"
    if isinstance(high, date):
        return f"before {day_text(high)}"
    if high is None:
        return f"{number_text(low or 0)} or more"
    return f"under {number_text(high)}" if low is None else f"{number_text(low)} to under {number_text(high)}"


def _ticks(edges: list[float | date | None]) -> list[str]:
    """About four labels, as short as the edges allow."""
    known = [edge for edge in edges if edge is not None]
    days = [edge for edge in known if isinstance(edge, date)]
    shown = set(known[:: math.ceil(len(known) / 4) or 1])
    monthly = all(day.day == 1 for day in days)
    yearly = monthly and all(day.month == 1 for day in days if day in shown)

    def short(edge: float | date) -> str:
        if not isinstance(edge, date):
            return number_text(edge)
        return str(edge.year) if yearly else f"{edge:%b %Y}" if monthly else f"{edge.day} {edge:%b}"

    return [short(edge) if edge is not None and edge in shown else "" for edge in edges]
