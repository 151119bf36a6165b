"""The rows that hold each folded value."""

from array import array
from collections.abc import Sequence

from pyroaring import BitMap

from meeseeks_core.columns import bitmaps
from meeseeks_core.columns.column import Column
from meeseeks_core.columns.postings import Postings
from meeseeks_core.columns.selections import Held
from meeseeks_core.storage.tasks import Task

HOLDERS = Postings(
    "holders",
    pack=lambda rows: bitmaps.pack(bitmaps.from_sorted(rows)),
    unpack=lambda _, blob: bitmaps.unpack(blob),
    unpack_rare=lambda _, rows: BitMap(array("I", rows), optimize=False) if rows else bitmaps.NOBODY,
    weigh=bitmaps.size_in_bytes,
)


def of(column: Column, keys: Sequence[str]) -> Task[list[Held]]:
    return HOLDERS.read(column, keys, column.holding)
