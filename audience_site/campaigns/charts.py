"""Coordinates for the results' and the history's charts. They run from 0 to 100, as a trend's do."""

import math
from dataclasses import dataclass
from datetime import timedelta

from audience_site.campaigns.membership import Day
from audience_site.campaigns.results import Row


class Curves:
    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows
        self.first, self.last = min(rows[0].curve), max(rows[0].curve)
        self.top = _round_up(max(rate for row in rows for rate in row.curve.values()) or 0.01)
        self.middle = self.top / 2

    def lines(self) -> list[tuple[Row, str]]:
        return [(row, " ".join(self._point(*each) for each in row.curve.items())) for row in self._rows]

    def _point(self, day: int, rate: float) -> str:
        return f"{100 * (day - self.first) / (self.last - self.first):.2f},{100 - 100 * rate / self.top:.2f}"


@dataclass(frozen=True)
class Bar:
    day: Day
    x: str
    y: str
    up: str
    down: str


class Bars:
    """Entries rise from the middle, and departures fall from it."""

    FEWEST_SLOTS = 14

    def __init__(self, days: list[Day]) -> None:
        self.top = math.ceil(_round_up(max(max(each.entered, each.left, 1) for each in days)))
        slots = max(len(days), self.FEWEST_SLOTS)
        self.width, self.first = f"{70 / slots:.2f}", days[-1].day - timedelta(slots - 1)
        self.bars = [self._bar(each, 100 * ((each.day - self.first).days + 0.15) / slots) for each in days]

    def _bar(self, day: Day, x: float) -> Bar:
        up, down = (50 * count / self.top for count in (day.entered, day.left))
        return Bar(day, *(f"{each:.2f}" for each in (x, 50 - up, up, down)))


def _round_up(number: float) -> float:
    step: float = 10 ** math.floor(math.log10(number)) / 2.5
    return math.ceil(number / step) * step
