"""Some of a section's lines, as the kernels that go through each person's events take them."""

from __future__ import annotations

from array import array
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core import kernels
from meeseeks_core.common.forking import require_polars
from meeseeks_core.fields import moments
from meeseeks_core.fields.events.lines import Figures, Lines
from meeseeks_core.fields.events.sieve import ALWAYS, HasText, Sieve
from meeseeks_core.index import linesets
from meeseeks_core.index.linesets import Bits, Span
from meeseeks_core.kernels import DAY_SECONDS, PURCHASE, KernelTable, address_of
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task, together

Rows = NDArray[np.uint32]

MILLION = 1e6

_NO_CODES = np.empty(0, np.uint8)
_NO_DAYS = np.empty((0, 2), np.int64)


class Keys(NamedTuple):
    """Numbers from 0 that are equal just where lines' values are, in whatever spelling. -1 is not set."""

    codes: NDArray[Any]  # of each line
    of_code: NDArray[np.int64]
    size: int


ALL_ALIKE = Keys(_NO_CODES, np.zeros(1, np.int64), 1)
NONE_SET = Keys(_NO_CODES, np.full(1, -1), 1)


class Chosen(NamedTuple):
    """Some of a section's lines. Kernels test one span of time and one code for less than bits cost."""

    lines: Lines
    bits: Bits | None = None  # `None` is all
    seconds: Span = (0, 2**61)  # from the origin
    codes: NDArray[Any] = _NO_CODES  # in place of the bits
    wanted: int = 0

    @staticmethod
    def of(sieve: Sieve, lines: Lines, rows: Rows | None) -> Task[Chosen]:
        """Given rows, it is right only for their lines."""
        spans = lines.seconds_in(sieve.window) or [(0, 0)]
        if len(spans) == 1 and not sieve.tests:
            return Chosen(lines, None, spans[0])
        match sieve.tests:
            case [HasText() as test] if len(spans) == 1 and (coding := lines.coding(test.name)):
                if len(wanted := (yield from test.codes_in(lines.section, coding))) == 1:
                    return Chosen(lines, None, spans[0], (yield from lines.codes(coding)), int(wanted[0]))
        if rows is None:
            bits = linesets.of_spans([(0, lines.count)], lines.count)
        else:
            bits, offsets = linesets.none(lines.count), (yield from lines.offsets())
            kernels.mark_lines(address_of(offsets), address_of(rows), len(rows), address_of(bits))
        yield from (sieve if len(spans) > 1 else Sieve(sieve.tests, ALWAYS)).keep(lines, bits)
        return Chosen(lines, bits, (spans[0][0], spans[-1][1]))

    def history(self, keys: Keys = ALL_ALIKE, zone: str | None = None) -> Task[KernelTable]:
        """With a zone, it knows where bare days end."""
        lines, bits, (start, end), codes, wanted = self
        offsets, marks = (yield from lines.offsets()), (yield from lines.marks())
        stamps = yield from lines.stamps()
        days = _NO_DAYS if zone is None else _odd_days(lines, stamps, ZoneInfo(zone))
        in_every_mark = _kept(
            lines.section, "in every mark", lambda: np.bitwise_and.reduce(marks, keepdims=True)
        )
        table = kernels.History(
            0 if bits is None else address_of(bits),
            address_of(offsets),
            *_column(marks),
            *_column(stamps),
            *_column(keys.codes),
            address_of(keys.of_code),
            lines.origin,
            address_of(days) if len(days) else 0,
            len(days),
            2 * start,
            2 * (end - start),
            id(lines.section),
            *_column(codes),
            wanted,
            not in_every_mark[0] & PURCHASE,
        )
        return KernelTable(array("q", table), (self, offsets, marks, stamps, keys, days))


def most_lines(lines: Lines, people: int = 1) -> Task[int]:
    """That any group has, if the rows are taken so many at a time."""
    offsets = yield from lines.offsets()

    def find() -> NDArray[Any]:
        return np.asarray(np.diff(offsets[::people], append=offsets[-1]).max(keepdims=True))

    return int(_kept(lines.section, ("most lines", people), find)[0])


def scaled_figures(lines: Lines, *, with_amounts: bool, in_units: bool) -> Task[tuple[Figures, int]]:
    """And how many millionths their unit is. With 0, the amounts are floats that count millionths."""
    figures = yield from lines.figures(with_amounts=with_amounts)
    if not (with_amounts and (coding := lines.coding("amount"))):
        return figures, int(in_units)
    amounts = yield from coding.numbers(lines.section)
    scale, key = partial(_scaled, amounts, lines.count, in_units), (lines.section.key, "scaled", in_units)
    scaled, unit = lines.section.cache.remembered(key, scale, lambda _: amounts.nbytes)
    figures.numbers[-1] = address_of(scaled)
    return Figures(figures.numbers, (figures, scaled)), unit


def _scaled(amounts: NDArray[np.float64], lines: int, in_units: bool) -> tuple[NDArray[Any], int]:
    """Whole numbers of 32 bits are the quickest to look up. A unit such as the cent usually gives them."""
    millionths = amounts * MILLION
    whole = millionths.round()
    if not (np.allclose(millionths, whole, 1e-15, 0) and (largest := np.abs(whole).max()) * lines < 2**62):
        return millionths, 0
    unit = int(np.gcd.reduce(whole.astype(np.int64))) or 1
    if in_units and largest < unit << 31:
        return (whole.astype(np.int64) // unit).astype(np.int32), unit
    return whole, 0


def keys_of(lines: Lines, name: str, like: tuple[Lines, str] | None = None) -> Task[Keys]:
    """Of the value or a property. They ascend as its values do, or as those of the property `like` do."""
    other, other_name = like or (lines, name)
    coding, known = lines.coding(name), other.coding(other_name)
    if coding is None or known is None:
        return NONE_SET
    require_polars()
    own, theirs = yield from together([_values(lines, name), _values(other, other_name)])
    label = "keys", name, other.section.key, other_name
    of_code = _kept(lines.section, label, lambda: _places(own, theirs.unique().sort()))
    return Keys((yield from lines.codes(coding)), of_code, known.size + 1)


def _values(lines: Lines, name: str) -> Task[pl.Series]:
    coding = lines.coding(name)
    assert coding
    if coding.is_text:
        return (yield from coding.folded(lines.section))
    return pl.Series((yield from coding.numbers(lines.section))[:-1])


def _places(values: pl.Series, among: pl.Series) -> NDArray[np.int64]:
    """With one more, for the code of a line that has no value."""
    places = values.replace_strict(among, np.arange(len(among)), default=-1, return_dtype=pl.Int64)
    return np.append(places.to_numpy(), -1).astype(np.int64)


def _odd_days(lines: Lines, stamps: NDArray[Any], zone: ZoneInfo) -> NDArray[np.int64]:
    """The first second of each bare day that is not 24 hours long, and the first after it."""

    def find() -> NDArray[np.int64]:
        starts = (np.unique(stamps[stamps & 1 == 1]) >> 1).astype(np.int64) + lines.origin
        days = (moments.day_of(start * moments.SECOND + 1, zone) for start in starts.tolist())
        ends = np.array([moments.start_of(day, zone, later_by=1) // moments.SECOND for day in days], np.int64)
        return np.column_stack([starts, ends]).compress(ends - starts != DAY_SECONDS, axis=0)

    return _kept(lines.section, ("odd days", zone.key), find) if moments.has_days(lines.section) else _NO_DAYS


def _kept(section: Section, name: object, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    return section.cache.remembered((section.key, name), make, lambda made: made.nbytes)


def _column(codes: NDArray[Any]) -> tuple[int, int]:
    return (address_of(codes), codes.itemsize) if len(codes) else (0, 0)
