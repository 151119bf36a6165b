"""Sizes by day, as the coordinates of a line."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

from audience_site.platform.templatetags.ui import percent


@dataclass(frozen=True)
class Point:
    day: date
    size: int
    x: str
    y: str


class Trend:
    """Coordinates run from 0 to 100. The scale starts at zero, so a small change looks small."""

    def __init__(self, sizes: dict[date, int]) -> None:
        self.sizes = sizes
        self.first, self.last = min(sizes), max(sizes)
        self.top = _round_above(max(sizes.values()))
        self.has_history = len(sizes) > 1

    @cached_property
    def points(self) -> list[Point]:
        days = (self.last - self.first).days or 1
        return [
            Point(
                day, size, f"{100 * (day - self.first).days / days:.1f}", f"{100 - 100 * size / self.top:.1f}"
            )
            for day, size in sorted(self.sizes.items())
        ]

    def line(self) -> str:
        return " ".join(f"{point.x},{point.y}" for point in self.points)

    def middle(self) -> int:
        return self.top // 2

    def change(self) -> str:
        before, now = self.sizes[self.first], self.sizes[self.last]
        if before == now:
            return "no change"
        return ("+" if now > before else "−") + (percent(abs(now - before), before) if before else f"{now:,}")


def _round_above(size: int) -> int:
    step = max(2, 10 ** (len(str(size)) - 1))
    return (size // step + 1) * int(step)
