"""A column of text, as UTF-8 end to end. Empty text is null."""

import numpy as np
import polars as pl
import pyarrow as pa

from meeseeks_core.columns import packing, ragged
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task


def write(draft: SectionDraft, name: str, texts: pl.Series) -> None:
    array = texts.to_arrow()
    array = array.fill_null("") if array.null_count else array
    _, ends, buffer = array.buffers()
    offsets = np.frombuffer(ends, np.int64, len(array) + 1, 8 * array.offset)
    data, lengths = np.frombuffer(buffer or b"", np.uint8)[offsets[0] : offsets[-1]], np.diff(offsets)
    if (
        len(data)
        and lengths.min() == lengths.max()
        and (packed := packing.pack(data.reshape(len(texts), -1)))
    ):
        draft.facts[f"{name}.pattern"], data = packed
        lengths = np.full(len(texts), len(data) // len(texts))
    ragged.write(draft, f"{name}.ends", lengths)
    draft.add_array(name, data)


def take(section: Section, name: str, rows: Positions, *, keep: bool = False) -> Task[pl.Series]:
    data, lengths = yield from ragged.take(section, name, f"{name}.ends", rows, keep=keep)
    if pattern := section.facts.get(f"{name}.pattern"):
        data, lengths = packing.unpack(pattern, data), np.broadcast_to(len(pattern["example"]), len(rows))
    present = None if lengths.all() else pa.py_buffer(np.packbits(lengths > 0, bitorder="little"))
    buffers = [present, pa.py_buffer(ragged.offsets_of(lengths)), pa.py_buffer(data)]
    return pl.Series(pa.Array.from_buffers(pa.large_string(), len(rows), buffers))


def encode(texts: pl.Series) -> tuple[pl.Series, Positions]:
    """The distinct texts, and each text's place among them. There must be no nulls."""
    seed = 0
    while True:
        # Coding the hashes and checking the result takes half as long as coding the text.
        coded = texts.hash(seed).to_arrow().dictionary_encode()
        codes = coded.indices.to_numpy().view(np.uint32)
        # Codes are given out in order, so each first appears where the running maximum steps up.
        firsts = np.maximum.accumulate(codes).searchsorted(np.arange(len(coded.dictionary), dtype=np.uint32))
        distinct = texts[firsts]
        if len(distinct) == len(texts) or (distinct[codes] == texts).all():
            return distinct, codes
        seed += 1
