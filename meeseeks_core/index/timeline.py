"""Events in time order, for each value and for all values together, so that a window is a slice.

A long timeline is cut into blocks, of which a window fetches only those that it touches.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.index import ragged
from meeseeks_core.index.dictionaries import Dictionary
from meeseeks_core.index.ranges import Intervals
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.metadata import ArrayKey, Key
from meeseeks_core.storage.tasks import Task

ANY_VALUE = "ANY"  # no folded value is in upper case
_LONG = 1 << 14
_BLOCKS_IN_A_LINE = 8  # each more costs a cached count a little, and saves a fetched one less
_LONGEST_BLOCK = 1 << 16
_ARRAYS_BYTES = 500

_RECORD = Key[list[tuple[str, str]]]("record")  # the name and type of each of an event's columns
_BLOCKS = Key[dict[str, list[tuple[str, int, int]]]]("stretches")  # each one's blob, first second and last


class Occurrences(NamedTuple):
    seconds: Positions  # since the section's first event
    rows: Positions
    amounts: NDArray[np.float64] | None

    def only(self, chosen: NDArray[np.bool_] | slice) -> Occurrences:
        amounts = None if self.amounts is None else self.amounts[chosen]
        return Occurrences(self.seconds[chosen], self.rows[chosen], amounts)


def within(lines: Sequence[Occurrences], window: Intervals) -> list[Occurrences]:
    """The events of each of these timelines that fall in a window."""
    lines = [line for line in lines if len(line.rows)]
    if not lines:
        return []
    # In the arrays' own type, or numpy would convert each whole array to search it.
    dtype = lines[0].seconds.dtype
    latest = 2 ** (8 * dtype.itemsize - (dtype.kind == "i")) - 1
    edges = np.array([min(max(edge, 0), latest) for edge in window.edges], dtype)
    blocks = []
    for line in lines:
        places = line.seconds.searchsorted(edges).tolist()
        blocks += [
            line.only(slice(*cut)) for cut in zip(places[::2], places[1::2], strict=True) if cut[0] < cut[1]
        ]
    return blocks


def merged(blocks: Sequence[Occurrences]) -> Occurrences:
    if not blocks:
        return Occurrences(np.empty(0, np.uint32), np.empty(0, np.uint32), None)
    seconds, rows, amounts = zip(*blocks, strict=True)
    joined = None if amounts[0] is None else np.concatenate(amounts)
    return Occurrences(np.concatenate(seconds), np.concatenate(rows), joined)


def _unpack(section: Section, blob: bytes | memoryview) -> Occurrences:
    records = np.frombuffer(blob, [tuple(column) for column in section.metadata[_RECORD]])
    amounts = records["amount"].copy() if len(section.metadata[_RECORD]) > 2 else None
    return Occurrences(records["second"].copy(), records["row"].copy(), amounts)


def _weigh(line: Occurrences) -> int:
    return _ARRAYS_BYTES + len(line.rows) * (line.seconds.itemsize + (4 if line.amounts is None else 12))


BY_VALUE = Dictionary(
    Key("events"), pack=np.ndarray.tobytes, unpack=_unpack, unpack_rare=_unpack, weigh=_weigh
)


def write(draft: SectionDraft, keys: pl.Series, by_value: pl.DataFrame, by_time: pl.DataFrame) -> None:
    """Both frames have second, row and amount. `by_value` also has key, and is sorted by it first."""
    seconds = "<u4" if by_time["second"][-1] < 2**32 - 1 else "<i8"
    columns = [
        ("second", seconds),
        ("row", "<u4"),
        *([("amount", "<f8")] if ArrayKey("amounts") in draft.metadata else []),
    ]
    draft.metadata[_RECORD] = columns
    counts = np.bincount(by_value["key"].to_numpy(), minlength=len(keys))
    records = _records(by_value, columns)
    is_long, offsets = counts >= _LONG, ragged.offsets_of(counts)
    BY_VALUE.write(draft, keys, np.where(is_long, 0, counts), records[np.repeat(~is_long, counts)])
    draft.metadata[_BLOCKS] = {}
    _write_blocks(draft, ANY_VALUE, _records(by_time, columns))
    for key in np.flatnonzero(is_long).tolist():
        _write_blocks(draft, keys[key], records[offsets[key] : offsets[key + 1]])


def _write_blocks(draft: SectionDraft, key: str, records: NDArray[Any]) -> None:
    length = min(max(len(records) // _BLOCKS_IN_A_LINE + 1, _LONG // _BLOCKS_IN_A_LINE), _LONGEST_BLOCK)
    prefix, blocks = f"stretch{len(draft.metadata[_BLOCKS])}.", []
    for start in range(0, len(records), length):
        block = records[start : start + length]
        draft.add_blob(f"{prefix}{start}", block.tobytes())
        blocks.append((f"{prefix}{start}", int(block["second"][0]), int(block["second"][-1])))
    draft.metadata[_BLOCKS][key] = blocks


def _records(events: pl.DataFrame, columns: list[tuple[str, str]]) -> NDArray[Any]:
    records = np.empty(len(events), columns)
    for name, _ in columns:
        records[name] = events[name].fill_null(0).to_numpy()
    return records


def long_lines(section: Section, keys: Sequence[str], window: Intervals) -> Task[list[Occurrences]]:
    """What this window touches of the timelines that `BY_VALUE` lacks.

    That of `ANY_VALUE` has one event for each person and second.
    """
    blocks = (block for key in keys for block in section.metadata[_BLOCKS].get(key, ()))
    names = [name for name, first, last in blocks if window.cover(first, last) is not False]
    return section.load(names, partial(_unpack, section), _weigh)
