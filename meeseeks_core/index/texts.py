"""A column of text, as UTF-8 end to end. Empty text is null."""

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from meeseeks_core.index import packing, ragged
from meeseeks_core.storage.arrays import Positions, blocks
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.metadata import Key
from meeseeks_core.storage.tasks import Task

_PatternKey = Key[packing.Pattern]
_TABLE_BITS = 20
_FREE = 2**32 - 1


def end_to_end(texts: pl.Series) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """Their bytes, and the offsets of each and of the end."""
    array = texts.to_arrow()
    array = array.fill_null("") if array.null_count else array
    _, ends, buffer = array.buffers()
    offsets = np.frombuffer(ends, np.int64, len(array) + 1, 8 * array.offset)
    return np.frombuffer(buffer or b"", np.uint8)[offsets[0] : offsets[-1]], offsets - offsets[0]


def write(draft: SectionDraft, name: str, texts: pl.Series) -> None:
    data, offsets = end_to_end(texts)
    lengths = np.diff(offsets)
    if (
        len(data)
        and lengths.min() == lengths.max()
        and (packed := packing.pack(data.reshape(len(texts), -1)))
    ):
        draft.metadata[_PatternKey(f"{name}.pattern")], data = packed
        lengths = np.full(len(texts), len(data) // len(texts))
    ragged.write(draft, f"{name}.ends", lengths)
    draft.add_array(name, data)


def take(section: Section, name: str, rows: Positions, *, keep: bool = False) -> Task[pl.Series]:
    data, lengths = yield from ragged.take(section, name, f"{name}.ends", rows, keep=keep)
    if pattern := section.metadata.get(_PatternKey(f"{name}.pattern")):
        data, width = packing.unpack(pattern, data), len(pattern["example"])
        present, offsets = None, np.arange(0, len(data) + 1, width)
    else:
        present = None if lengths.all() else pa.py_buffer(np.packbits(lengths > 0, bitorder="little"))
        offsets = ragged.offsets_of(lengths)
    buffers = [present, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pl.Series(pa.Array.from_buffers(pa.large_string(), len(rows), buffers))


def may_start_with(texts: pl.Series, characters: str) -> bool:
    """`False` if no text starts with one of these. First bytes are far quicker to read than to search."""
    array = texts.to_arrow(compat_level=pl.CompatLevel.newest())
    views = np.frombuffer(array.buffers()[1] or b"", np.uint8).reshape(-1, 16)  # a length, then the start
    initials = views[array.offset : array.offset + len(array), 4].tobytes()
    return any(initial in initials for initial in {each.encode()[0] for each in characters})


def encode(texts: pl.Series) -> tuple[pl.Series, Positions]:
    """The distinct texts in order of appearance, and each text's place among them. None may be null."""
    if len(texts) < 2:
        return texts, np.zeros(len(texts), np.uint32)
    distinct, firsts, codes = _encode(texts, seed=0)
    if (firsts[1:] > firsts[:-1]).all():
        return distinct, codes
    order = np.argsort(firsts, kind="stable")
    places = np.empty(len(order), np.uint32)
    places[order] = np.arange(len(order))
    for block in blocks(len(codes)):
        codes[block] = places.take(codes[block])
    return distinct[order], codes


def _encode(texts: pl.Series, seed: int) -> tuple[pl.Series, Positions, NDArray[np.uint32]]:
    """Also where each distinct text first appears. Arrow's and polars' hash tables take twice as long.

    A slot of the table belongs to the first text that hashes to it. The others get a table of their own.
    """
    bits = min(max(len(texts).bit_length() + 3, 16), _TABLE_BITS + 2 * seed)
    table, codes = np.full(1 << bits, _FREE, np.uint32), np.empty(len(texts), np.uint32)
    distinct, firsts, ousted, places = texts.clear(), [np.empty(0, np.int64)], [], []
    for block in blocks(len(texts)):
        some = texts[block].rechunk()
        slots = (some.hash(seed).to_numpy() >> 64 - bits).view(np.int64)
        codes[block], new = _claim(table, slots, len(distinct))
        if len(new):
            distinct = distinct.append(some[new]).rechunk()
            firsts.append(block.start + new)
        if len(new) < len(some) and (differs := (distinct[codes[block]] != some).to_numpy()).any():
            others = np.flatnonzero(differs)
            ousted.append(some[others])
            places.append(block.start + others)
    if ousted:
        more, more_firsts, more_codes = _encode(pl.concat(ousted), seed + 1)
        codes[where := np.concatenate(places)] = more_codes + len(distinct)
        distinct = distinct.append(more).rechunk()
        firsts.append(where[more_firsts])
    return distinct, np.concatenate(firsts), codes


def _claim(table: NDArray[np.uint32], slots: Positions, next_code: int) -> tuple[Positions, Positions]:
    """The code in each of these slots, and the items that were first to a free one and gave it its code."""
    codes = table.take(slots)
    claimants = np.flatnonzero(codes == _FREE)
    wanted = slots[claimants]
    np.minimum.at(table, wanted, claimants.astype(np.uint32))
    winners = claimants[table.take(wanted) == claimants]
    table[slots[winners]] = np.arange(next_code, next_code + len(winners))
    codes[claimants] = table.take(wanted)
    return codes, winners
