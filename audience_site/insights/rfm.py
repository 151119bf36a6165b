"""Customers by how lately and how often they bought, with what each group has spent."""

from dataclasses import dataclass

import meeseeks_core as mc

RECENCY = ((None, 30), (30, 90), (90, 180), (180, 365), (365, None))  # more than, and at most, days ago
FREQUENCY = ((10, None), (5, 9), (3, 4), (2, 2), (1, 1))


@dataclass(frozen=True)
class Cell:
    label: str
    clause: mc.Query
    sums: mc.EventSums


@dataclass(frozen=True)
class Grid:
    columns: list[str]
    rows: list[tuple[str, list[Cell]]]

    @property
    def cells(self) -> list[Cell]:
        return [cell for _, cells in self.rows for cell in cells]

    @property
    def people(self) -> int:
        return sum(cell.sums.people for cell in self.cells)

    @property
    def total(self) -> float:
        return sum(cell.sums.total for cell in self.cells)

    @property
    def fullest(self) -> int:
        return max(cell.sums.people for cell in self.cells)


def grid(snapshot: mc.Snapshot, orders: mc.Condition) -> Grid:
    columns = [_recency(orders, *band) for band in RECENCY]

    def cell(often: str, frequency: mc.Query, lately: str, recency: mc.Query) -> Cell:
        clause = recency & frequency
        return Cell(f"{often}, {lately.lower()}", clause, snapshot.event_totals(clause, orders))

    rows = [_frequency(orders, *band) for band in FREQUENCY]
    return Grid(
        [label for label, _ in columns], [(row[0], [cell(*row, *each) for each in columns]) for row in rows]
    )


def _recency(orders: mc.Condition, over: int | None, within: int | None) -> tuple[str, mc.Query]:
    last = mc.computed("last", orders)
    if over is None:
        return f"In the last {within} days", last.within(within or 0)
    if within is None:
        return f"Over {over} days ago", last.older_than(over)
    return f"{over + 1} to {within} days ago", last.older_than(over) & last.within(within)


def _frequency(orders: mc.Condition, least: int, most: int | None) -> tuple[str, mc.Query]:
    count = mc.computed("count", orders)
    if most is None:
        return f"{least} times or more", count >= least
    if least == most:
        return {1: "Once", 2: "Twice"}[least], count == least
    return f"{least} to {most} times", count.between(least, most)
