"""A field's commonest values among some people."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from meeseeks_core.common.folding import fold_all
from meeseeks_core.execute import value_counts
from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.base import Context
from meeseeks_core.fields.key import KeyKind
from meeseeks_core.fields.term import TermKind
from meeseeks_core.index import postings, rowsets, vocabulary
from meeseeks_core.index.column import Column
from meeseeks_core.index.programs import Members
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.vocabulary import RankedValues, Vocabulary
from meeseeks_core.storage.tasks import Task, together

# Measured costs in nanoseconds, by which the quicker way to count is chosen.
_INDEXED_VALUE = 150  # in one part
_CACHED_VALUE = 500
_LOOKUP = 0.5
_ROWS_IN_A_LOOKUP = 128  # where both sides are bits

_BITMAP_BYTES = 32 << 20  # bounds the memory that it takes
_FEW_TEXTS = 100


@dataclass(frozen=True)
class TopValues:
    top: int
    containing: str  # folded
    at_least: int


def of_words(column: Column, members: Members, wanted: TopValues) -> Task[list[tuple[Any, int]]]:
    table = (known := vocabulary.load(column.label, column.sections)).table
    table = table.head(_reaching(table.totals, wanted.at_least))
    if wanted.containing:
        table = table.containing(wanted.containing)
    counts = yield from _count(known, table, column, members, wanted)
    leaders = np.flatnonzero(counts >= max(wanted.at_least, _nth_largest(counts, wanted.top)))
    folded, spellings = (_texts_at(each, leaders) for each in (table.folded, table.spellings))
    ranked = zip((-counts[leaders]).tolist(), folded, spellings, strict=True)
    return [(spelling, -count) for count, _, spelling in heapq.nsmallest(wanted.top, ranked)]


def _texts_at(texts: pa.Array, places: NDArray[np.intp]) -> list[str]:
    """Most are among the first few, and Arrow takes as long to gather any as to convert a few hundred."""
    if len(places) and places[-1] < _FEW_TEXTS:
        first = texts[: places[-1] + 1].to_pylist()
        return [first[place] for place in places.tolist()]
    return list(texts.take(places).to_pylist())


def _count(
    known: Vocabulary, table: RankedValues, column: Column, members: Members, wanted: TopValues
) -> Task[NDArray[np.int64]]:
    """How many members have each value, from the commonest down until no other can reach the top."""
    totals, share = table.totals, members.size / column.extent.total
    if share == 1 and not column.has_runs:
        return totals
    gathered = 1 - share if _reads_others(column, members) else share
    reading_cost = sum(value_counts.cost(section, gathered) for section in column.sections)
    counts = np.empty(0, np.int64)
    guess = int(share * _nth_largest(totals[: wanted.top], wanted.top))
    floor = max(wanted.at_least, guess)
    while (contenders := max(_reaching(totals, floor), min(wanted.top, len(totals)))) > len(counts):
        if _intersecting_cost(column, members, totals[len(counts) : contenders]) >= reading_cost:
            return (yield from _count_by_reading(known, table, column, members, wanted.top))
        batch = totals[len(counts) : min(contenders, max(wanted.top, 8 * len(counts)))]
        keys = table.folded.slice(len(counts), _fitting(batch, column.extent.total)).to_pylist()
        found = yield from postings.find(column, keys)
        counts = np.append(counts, members.overlaps(found.between(0, len(keys))))
        if len(counts) >= wanted.top:
            floor = max(wanted.at_least, _nth_largest(counts, wanted.top))
    return counts


def _count_by_reading(
    known: Vocabulary, table: RankedValues, column: Column, members: Members, top: int
) -> Task[NDArray[np.int64]]:
    are_most = _reads_others(column, members)
    by_key = yield from value_counts.count(known, column, members.others() if are_most else members)

    def of_first(values: int) -> NDArray[np.int64]:
        counts = by_key.take(table.keys[:values])
        return table.totals[:values] - counts if are_most else counts

    return of_first(_reaching(table.totals, _nth_largest(of_first(top), top)))


def _reads_others(column: Column, members: Members) -> bool:
    """Whether to take those who are not members from the totals. With runs, those are only upper bounds."""
    return 2 * members.size > column.extent.total and not column.has_runs


def _fitting(totals: NDArray[np.int64], rows: int) -> int:
    """How many of these values' bitmaps to hold at once."""
    sizes = np.where(rowsets.suits_bits(totals, rows), rows // 8, totals * 4)
    return int(sizes.cumsum().searchsorted(_BITMAP_BYTES)) + 1 if sizes.sum() > _BITMAP_BYTES else len(totals)


def _intersecting_cost(column: Column, members: Members, totals: NDArray[np.int64]) -> float:
    rows = column.extent.total
    as_bits = min(rows / _ROWS_IN_A_LOOKUP, members.size)
    lookups = np.where(rowsets.suits_bits(totals, rows), as_bits, totals).sum()
    rest = column.indexed[1]
    finding = len(column.sections) * _INDEXED_VALUE + (len(rest.sections) * _CACHED_VALUE if rest else 0)
    return len(totals) * finding + int(lookups) * _LOOKUP


def _reaching(descending: NDArray[np.int64], floor: int) -> int:
    return len(descending) - int(np.searchsorted(descending[::-1], floor))


def _nth_largest(counts: NDArray[np.int64], n: int) -> int:
    return int(np.partition(counts, -n)[-n]) if len(counts) >= n else 0


def of_cells(
    context: Context, groups: Sequence[tuple[PartReader, RowSet]], wanted: TopValues
) -> Task[list[tuple[Any, int]]]:
    """For kinds that have no dictionary: reads every member's cell."""
    kind = kind_of(context.field)
    cells = pl.concat((yield from together(part.take(context.field, rows.rows()) for part, rows in groups)))
    cells = cells.drop_nulls()
    if isinstance(kind, KeyKind) and wanted.containing:
        cells = cells.filter(kind.contain(cells, [wanted.containing]))
    keys = kind.stored_keys(cells, context.spec) if isinstance(kind, KeyKind) else cells
    counted = pl.DataFrame({"cell": cells, "key": keys}).group_by("key").agg(pl.col("cell").first(), pl.len())
    if isinstance(kind, TermKind):  # spellings of one value add up, under the commonest
        spelled = counted.with_columns(key=fold_all(counted["cell"])).sort(
            "len", "cell", descending=[True, False]
        )
        counted = spelled.group_by("key").agg(pl.col("cell").first(), pl.sum("len"))
        counted = counted.filter(pl.col("key").str.contains(wanted.containing, literal=True))
    best = (
        counted.filter(pl.col("len") >= wanted.at_least)
        .sort("len", "key", descending=[True, False])
        .head(wanted.top)
    )
    return list(zip(kind.to_python(best["cell"], context), best["len"], strict=True))
