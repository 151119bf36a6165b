"""An audience beside everyone, field by field, laid out for drawing."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial

import meeseeks_core as mc
from audience_site.datasets.meanings import is_money
from audience_site.insights.cards import Card
from audience_site.platform import limits
from audience_site.platform.cells import day_text, money_text, number_text
from audience_site.platform.templatetags.ui import people, percent

VALUES = 6
BINS = 8
RARE = 0.0001  # a field whose commonest value is held by no greater share is a code, such as a voucher's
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
    is_rest: bool = False  # it is not drawn, since it would dwarf the others

    @property
    def summary(self) -> str:
        return (
            f"{self.label}: {people(self.count)}, {percent(self.share)} (everyone: {percent(self.baseline)})"
        )


@dataclass(frozen=True)
class Chart:
    card: Card
    bars: Sequence[Bar]

    @property
    def scale(self) -> float:
        """The share that a bar of full length stands for."""
        return max(max(bar.share, bar.baseline) for bar in self.bars if not bar.is_rest)


class AudienceProfile:
    """An audience beside everyone, or beside another audience. The queries are expanded."""

    def __init__(
        self, snapshot: mc.Snapshot, cards: list[Card], query: mc.Query, against: mc.Query | None = None
    ) -> None:
        self.snapshot, self.query, self.against = snapshot, query, against
        self.cards = of_first_fields([each for each in cards if not each.is_hidden], limits.CHARTED_FIELDS)
        self.size, self.others = snapshot.count_many([query, against])
        self.defining = _fields_in(snapshot.spec, query) | _fields_in(snapshot.spec, against)
        self.codes: list[Card] = []  # those that `charts` left out, since their values are nearly unique
        # Counting the common values is most of the work, so the charts and `distinctive` share it.
        self.common = snapshot.contrast(
            query, [each.field.name for each in self.cards if each.shape == "values"], against=against
        )

    def distinctive(self) -> list[mc.Lift]:
        """Apart from the defining fields, which could only repeat the definition."""
        defining = {field.name for field in self.defining}
        ahead = (each for each in self.common if each.beyond_chance and each.lift >= LEAST_LIFT)
        return _varied([each for each in ahead if each.field not in defining])

    def charts(self, fields: int, currency: str = "") -> list[Chart]:
        """The defining fields come last, unless pinned: they hold the fewest surprises."""
        cards = of_first_fields(self.cards, fields) if self.size else []
        cards.sort(key=lambda card: card.place != "pinned" and card.field in self.defining)
        drawn = (
            Chart(
                card, self._values(card) if card.shape == "values" else self._histogram(card.field, currency)
            )
            for card in cards
        )
        return [chart for chart in drawn if any(bar.count for bar in chart.bars)]

    def _values(self, card: Card) -> list[Bar]:
        field, subject = card.field, mc.field(card.field.name)
        common = [(each.value, each.count) for each in self.common if each.field == field.name]
        found = sorted(common, key=lambda pair: -pair[1])[:VALUES]
        # A personal field is often nearly unique, and its rare values then say nothing.
        is_partial = len(found) < VALUES and field.personal
        if len(found) < VALUES and not field.personal:
            found = self.snapshot.breakdown(self.query, field.name, top=VALUES)
        bars = self._bars([(value, subject.any_of(value), n, "") for value, n in _in_reading_order(found)])
        if bars and not card.place and field not in self.defining and self._are_codes(bars):
            self.codes.append(card)
            return []
        return bars + self._others(field, bars) if bars and (is_partial or len(bars) == VALUES) else bars

    def _are_codes(self, commonest: list[Bar]) -> bool:
        holders = max(round(bar.baseline * self.others) for bar in commonest)
        return len(commonest) == VALUES and holders <= max(self.others * RARE, min(3, self.others / 50))

    def _others(self, field: mc.Field, shown: list[Bar]) -> list[Bar]:
        """Those who have a value, but none of the ones shown."""
        subject = mc.field(field.name)
        clause = subject.is_set() & subject.none_of([bar.label for bar in shown])
        label = "Only others" if mc.kind_of(field).several else "Others"
        [count] = self.snapshot.count_many([clause], within=self.query)
        return (
            [replace(bar, is_rest=True) for bar in self._bars([(label, clause, count, "")])] if count else []
        )

    def _histogram(self, field: mc.Field, currency: str) -> list[Bar]:
        bins = self.snapshot.histogram(self.query, field.name, bins=BINS)
        spell = partial(_money_edge, currency=currency) if is_money(field) else number_text
        ticks = _ticks([each.low for each in bins], spell)
        return self._bars(
            [
                (_span(each, spell), each.clause, each.count, tick)
                for each, tick in zip(bins, ticks, strict=True)
            ]
        )

    def _bars(self, found: list[tuple[str, mc.Query, int, str]]) -> list[Bar]:
        totals = self.snapshot.count_many([clause for _, clause, _, _ in found], within=self.against)
        return [
            Bar(label, clause, count, count / self.size, total / self.others, tick)
            for (label, clause, count, tick), total in zip(found, totals, strict=True)
        ]


def of_first_fields(cards: list[Card], fields: int) -> list[Card]:
    first = list(dict.fromkeys(card.field.id for card in cards))[:fields]
    return [card for card in cards if card.field.id in first]


def _money_edge(amount: float, currency: str) -> str:
    return money_text(amount, currency, cents=amount != int(amount))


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


def _span(span: mc.Bin, spell: Callable[[float], str]) -> str:
    low, high = span.low, span.high
    if isinstance(low, date):
        if not isinstance(high, date):
            return f"{day_text(low)} or later"
        last = date.fromordinal(high.toordinal() - 1)
        return day_text(low) if low == last else f"{day_text(low)} to {day_text(last)}"
    if isinstance(high, date):
        return f"before {day_text(high)}"
    if high is None:
        return f"{spell(low or 0)} or more"
    return f"under {spell(high)}" if low is None else f"{spell(low)} to under {spell(high)}"


def _ticks(edges: list[float | date | None], spell: Callable[[float], str]) -> list[str]:
    """About four labels, as short as the edges allow."""
    known = [edge for edge in edges if edge is not None]
    days = [edge for edge in known if isinstance(edge, date)]
    shown = set(known[:: math.ceil(len(known) / 4) or 1])
    monthly = all(day.day == 1 for day in days)
    yearly = monthly and all(day.month == 1 for day in days if day in shown)

    def short(edge: float | date) -> str:
        if not isinstance(edge, date):
            return spell(edge)
        return str(edge.year) if yearly else f"{edge:%b %Y}" if monthly else f"{edge.day} {edge:%b}"

    return [short(edge) if edge is not None and edge in shown else "" for edge in edges]
