"""The rows that hold each folded value."""

from array import array
from collections.abc import Sequence

from pyroaring import BitMap

from meeseeks_core.columns import bitmaps, pieces
from meeseeks_core.columns.column import Column
from meeseeks_core.columns.flows import LISTED
from meeseeks_core.columns.pieces import Piece
from meeseeks_core.columns.postings import Postings
from meeseeks_core.columns.selections import Held
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task

# From this share of the rows, bits are several times quicker and at most 4 times the size.
WORTH_BITS = 1 / 64


def _unpack(section: Section, blob: memoryview) -> Piece:
    rows = bitmaps.unpack(blob)
    if section.cache.size and WORTH_BITS < len(rows) / section.rows < LISTED:  # it pays only if it is kept
        return rows.flip(0, section.rows), True
    return rows, False


def _unpack_rare(_: Section, rows: bytes) -> Piece:
    return BitMap(array("I", rows), optimize=False) if rows else bitmaps.NOBODY, False


HOLDERS = Postings(
    "holders",
    lambda rows: bitmaps.pack(bitmaps.from_sorted(rows)),
    _unpack,
    _unpack_rare,
    pieces.size_in_bytes,
)


def of(column: Column, keys: Sequence[str]) -> Task[list[Held]]:
    return HOLDERS.read(column, keys, column.joining)
