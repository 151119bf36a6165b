"""Counting every value of a field at once, by reading the values of some people."""

from array import array
from collections.abc import Sequence
from functools import reduce
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core import kernels
from meeseeks_core.index import ragged, terms
from meeseeks_core.index.column import Column
from meeseeks_core.index.programs import Members
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.vocabulary import Vocabulary
from meeseeks_core.kernels import BLOCK_ROOM, RowCodes, address_of
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task, in_turns

# Measured costs in nanoseconds, of a section that is in the cache folder and of one that is fetched.
_MAPPED, _MAPPED_ROW, _MAPPED_ITEM = 15_000, 5, 1
_FETCHED, _FETCHED_ROW, _FETCHED_ITEM = 60_000, 1_500, 8
_ITEMS_IN_A_READ = 32  # of memory

_ROWS_FOR_A_THREAD = 10_000
# These bound the memory that fetching takes.
_PIECE_ROWS = 2048
_PIECES_AT_ONCE = 16


def cost(section: Section, share: float) -> float:
    """Of reading this share of its rows, in nanoseconds."""
    rows, items = share * section.rows, terms.count_items(section)
    if section.bundle.mapped:
        return _MAPPED + min(rows, items / _ITEMS_IN_A_READ) * _MAPPED_ROW + share * items * _MAPPED_ITEM
    finding = _FETCHED if terms.has_one_each(section) else min(rows * _FETCHED_ROW, items * 4)
    return finding + share * items * _FETCHED_ITEM


def count(known: Vocabulary, column: Column, members: Members) -> Task[NDArray[np.int64]]:
    """How many members have each of the vocabulary's keys."""
    at_hand = [terms.values_at_hand(section) if section else None for section in column.slots]
    counts = _count_at_hand(known, column, members, [each[0] if each else RowCodes() for each in at_hand])
    pieces = (
        _add_fetched(counts, section, keys, rows)
        for section, people, is_counted in zip(column.slots, members.sets, at_hand, strict=True)
        if section and people and not is_counted
        for keys in [known.keys_of(section)]
        for rows in _pieces(section, people)
    )
    yield from in_turns(pieces, _PIECES_AT_ONCE)
    return counts


def _count_at_hand(
    known: Vocabulary, column: Column, members: Members, values: Sequence[RowCodes]
) -> NDArray[np.int64]:
    slots, size = zip(column.slots, values, strict=True), len(known.words.keys)
    keys = [known.keys_of(section) if section and own.codes else None for section, own in slots]
    addresses = array("q", [0 if each is None else address_of(each) for each in keys]).tobytes()
    table, counter, partials = array("q", chain(*values)).tobytes(), array("q", [0]), []
    inputs = column.extent.parts, column.extent.address, members.listed().address, table, addresses

    def work() -> None:
        counts = np.zeros(size, np.uint32)
        scratch = np.empty(BLOCK_ROOM + 2 * size * any(each.marks for each in values), np.uint32)
        scratch[BLOCK_ROOM:] = 0
        kernels.count_values(counter.buffer_info()[0], *inputs, address_of(counts), address_of(scratch))
        partials.append(counts)

    kernels.on_every_core(work, min(column.extent.parts, members.size // _ROWS_FOR_A_THREAD + 1))
    return np.asarray(reduce(np.add, partials), np.int64)


def _add_fetched(
    counts: NDArray[np.int64], section: Section, key_of_code: NDArray[np.uint32], rows: NDArray[np.uint32]
) -> Task[None]:
    codes, lengths = yield from terms.take_codes(section, rows, keep=True)
    keys = key_of_code.take(codes)
    if section.metadata[terms.REPEATS]:
        pairs = pl.Series(ragged.owners(lengths).astype(np.uint64) << 32 | keys).unique()
        keys = pairs.to_numpy().astype(np.uint32)
    np.add.at(counts, keys, 1)


def _pieces(section: Section, members: RowSet) -> list[NDArray[np.uint32]]:
    rows = members.rows()
    return [rows] if terms.has_one_each(section) else np.array_split(rows, len(rows) // _PIECE_ROWS + 1)
