"""Stored events that a file brings again, but that would not be replaced, since it is read in another way."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.fields import moments
from meeseeks_core.fields.events.replacing import identities
from meeseeks_core.kernels import DAY_SECONDS
from meeseeks_core.spec import EVENT_PARTS

_TWO_DAYS = 2 * DAY_SECONDS * moments.SECOND


class Side(NamedTuple):
    """Some people's stored lines, or the file's."""

    lines: pl.DataFrame
    rows: NDArray[np.uint32]

    def compared(self) -> pl.DataFrame:
        return identities(self.lines.select(EVENT_PARTS)).with_columns(self.lines["amount"], row=self.rows)


class Reading(NamedTuple):
    """How an import made events of a file's columns."""

    time: str  # a heading
    date_order: str
    key: str | None
    others: str  # the headings of the value and the properties


def shifted(old: Side, new: Side, former_zones: Sequence[str], zone: str) -> NDArray[np.bool_]:
    """The stored lines with no key whose clock time, under a former time zone, is that of a new line."""
    found = np.zeros(len(old.rows), bool)
    for former in former_zones:
        found |= are_among(_by_the_clock(old, former), _by_the_clock(new, zone))
    found &= (old.lines["key"].is_null() & (old.lines["time"] % 2 == 0)).to_numpy()
    return found


def remapped(
    old: Side, new: Side, earlier: Sequence[Reading], reading: Reading, headings: Sequence[str]
) -> NDArray[np.bool_]:
    """The stored lines that a new one matches in what a change of mapping leaves as it was."""
    kept: list[tuple[str, ...]] = []
    if any(each[2:] != reading[2:] for each in earlier):
        kept.append(("time",))
    if not earlier and _has_properties(new) and not _has_properties(old):
        kept.append(("time", "value"))
    if not earlier and new.lines["amount"].count() and (new.lines["time"] % 2 == 0).all():
        kept.append(("time", "amount"))
    if any(each.time in headings and each[:2] != reading[:2] for each in earlier):
        kept.append(("value", "amount"))
    found = np.zeros(len(old.rows), bool)
    for parts in kept:
        found |= are_among(old.compared().select("row", *parts), new.compared().select("row", *parts))
    if reading.key and all(each.key in (None, reading.key) for each in earlier):
        found &= old.lines["key"].is_null().to_numpy()  # the keys already tell these orders apart
    return found


def are_most_stored(found: NDArray[np.bool_], old: Side, new: Side) -> bool:
    """Of the lines stored for the file's people and dates. A few will look alike by chance."""
    first, last = new.lines.select(first=pl.min("time"), last=pl.max("time")).row(0)
    nearby = old.lines["time"].is_between(first - _TWO_DAYS, last + _TWO_DAYS).to_numpy() | found
    return 2 * int(found.sum()) > int(nearby.sum())


def are_among(rows: pl.DataFrame, others: pl.DataFrame) -> NDArray[np.bool_]:
    found = np.zeros(len(rows), bool)
    found[
        rows.with_row_index("place").join(others, rows.columns, "semi", nulls_equal=True)["place"].to_numpy()
    ] = True
    return found


def _by_the_clock(side: Side, zone: str) -> pl.DataFrame:
    instants = (side.lines["time"] // 2).cast(pl.Datetime("us", "UTC"))
    clock = instants.dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return side.compared().select("row", "value", time=clock)


def _has_properties(side: Side) -> bool:
    return any(column.count() for column in side.lines.drop(EVENT_PARTS))
