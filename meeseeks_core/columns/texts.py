"""A column of text, as UTF-8 end to end. Empty text is null."""

import numpy as np
import polars as pl
import pyarrow as pa

from meeseeks_core.columns import packing, ragged
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task


def write(draft: SectionDraft, name: str, texts: pl.Series) -> None:
    lengths = texts.str.len_bytes().fill_null(0).to_numpy()
    data = np.frombuffer(texts.str.join("").cast(pl.Binary).item(), np.uint8)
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
        distinct = texts.gather(
            np.searchsorted(np.maximum.accumulate(codes), np.arange(len(coded.dictionary)))
        )
        if (distinct.gather(codes) == texts).all():
            return distinct, codes
        seed += 1
