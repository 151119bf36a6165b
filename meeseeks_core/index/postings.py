"""The rows that have each folded value.

They are stored a value at a time, and fetched and cached that way. A part in the machine's cache folder has
an index of them all instead (`postings_index`), where a kernel finds any value with no round trip.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from meeseeks_core import kernels
from meeseeks_core.index import fingerprints, roaring, rowsets
from meeseeks_core.index.column import Column
from meeseeks_core.index.dictionaries import Dictionary
from meeseeks_core.index.selections import Materialized, Sets
from meeseeks_core.storage.metadata import Key
from meeseeks_core.storage.tasks import Task

POSTINGS = Dictionary(
    Key("holders"),
    roaring.pack_rows,
    lambda section, blob: roaring.unpack(section.rows, blob),
    lambda _, rows: rowsets.listing(np.frombuffer(rows, np.uint32)),
)


class Postings(NamedTuple):
    """A table with the rows of each of some values."""

    table: array[int]
    reaches: array[int]
    memory: object

    def between(self, start: int, end: int) -> Sets:
        address = self.table.buffer_info()[0] + 8 * start * len(self.table) // (len(self.reaches) or 1)
        return Sets(address, end - start, sum(self.reaches[start:end]), self)


def find(column: Column, keys: Sequence[str]) -> Task[Postings]:
    (indexes, rest), extent = column.indexed, column.extent
    fetched: list[Materialized] = []
    if rest:
        fetched = yield from POSTINGS.read(rest, keys)
        table = array("q", b"".join([each.table for each in fetched]))
        reaches = array("q", [int(each.reach) for each in fetched])
    else:
        table, reaches = array("q", bytes(16 * len(keys) * extent.parts)), array("q", bytes(8 * len(keys)))
    if any(indexes):
        prints = fingerprints.in_pairs(keys)
        wanted, among, out, totals = [each.buffer_info()[0] for each in (prints, indexes, table, reaches)]
        kernels.find_postings(wanted, len(keys), among, extent.address, extent.parts, out, totals)
    return Postings(table, reaches, (fetched, column))
