"""A column of text, as UTF-8 end to end. Empty text is null."""

import secrets
from array import array
from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from meeseeks_core import kernels
from meeseeks_core.common.folding import fold_all
from meeseeks_core.index import packing, ragged
from meeseeks_core.kernels import address_of
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.metadata import Key
from meeseeks_core.storage.tasks import Task

_PatternKey = Key[packing.Pattern]
_TABLE_BITS = 17  # at first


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


def folded(section: Section, name: str, size: int) -> Task[pl.Series]:
    """The first so many of a dictionary."""
    key = section.key, "folded", name
    known: pl.Series | None = section.cache.get(key)
    if known is None:
        known = fold_all((yield from take(section, name, np.arange(size))))
        section.cache.put(key, known, int(known.estimated_size()) + 16 * len(known))
    return known


def may_start_with(texts: pl.Series, characters: str) -> bool:
    """`False` if no text starts with one of these. First bytes are far quicker to read than to search."""
    arrow = texts.to_arrow(compat_level=pl.CompatLevel.newest())
    views = np.frombuffer(arrow.buffers()[1] or b"", np.uint8).reshape(-1, 16)  # a length, then the start
    initials = views[arrow.offset : arrow.offset + len(arrow), 4].tobytes()
    return any(initial in initials for initial in {each.encode()[0] for each in characters})


def encode(texts: pl.Series) -> tuple[pl.Series, Positions]:
    """The distinct texts in order of appearance, and each text's place among them. None may be null."""
    if len(texts) < 2:
        return texts, np.zeros(len(texts), np.uint32)
    arrays = [each.to_arrow(compat_level=pl.CompatLevel.newest()) for each in texts.get_chunks() if len(each)]
    codes, bits = np.empty(len(texts), np.uint32), min(len(texts).bit_length() + 1, _TABLE_BITS)
    while (firsts := _encode(arrays, bits, codes)) is None:
        bits = min(bits + 2, len(texts).bit_length() + 1)
    return texts if len(firsts) == len(texts) else texts.gather(firsts), codes


def _encode(arrays: Sequence[pa.Array], bits: int, codes: NDArray[np.uint32]) -> Positions | None:
    """Where each distinct text first appears. `None` if they are too many for a table of this size."""
    most = min(1 << bits - 1, len(codes))
    slots, known, start = np.zeros(1 << bits, np.uint32), np.empty((most, 3), np.int64), 0
    table = np.array([secrets.randbits(63), 0, most, bits, address_of(slots), address_of(known)])
    for each in arrays:
        _, views, *buffers = each.buffers()
        addresses = array("q", [buffer.address for buffer in buffers]).tobytes()
        own = views.address + 16 * each.offset, len(each), addresses
        kernels.encode_texts(*own, address_of(table), start, address_of(codes))
        if table[1] > most:
            return None
        start += len(each)
    return known[: table[1], 2].copy()
