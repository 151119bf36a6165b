"""All of a section's postings in one flat array, ready for the kernels and fit to be mapped from a file.

It is the number of slots, a hash table with a slot for each value and some to spare, and then the sets.
"""

import numpy as np
from numpy.typing import NDArray

from meeseeks_core import kernels
from meeseeks_core.common.folding import fold_all
from meeseeks_core.index import fingerprints, ragged, rowsets, terms, texts
from meeseeks_core.kernels import BITSET, SLOT_WORDS, address_of
from meeseeks_core.storage.arrays import Array
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task

_ROWS_AT_ONCE = 1 << 16


def build(section: Section) -> Task[NDArray[np.uint8]]:
    """By inverting the rows' own values, which is far quicker than fetching each value's postings."""
    keys, key_of_spelling = texts.encode(fold_all((yield from terms.spellings(section))))
    counts = np.bincount(key_of_spelling, (yield from Array(section, "counts").fetch())).astype(np.int64)
    is_dense, slots = rowsets.suits_bits(counts, section.rows), 3 * len(keys) // 2 + 1
    words = np.where(is_dense, rowsets.words_for(section.rows), (counts + 1) // 2)
    offsets = 8 * (SLOT_WORDS * (1 + slots) + ragged.offsets_of(words))
    index = np.zeros(offsets[-1], np.uint8)
    index.view(np.int64)[0] = slots

    places = np.column_stack([offsets[:-1], np.where(is_dense, BITSET, 0)])
    for start in range(0, section.rows, _ROWS_AT_ONCE):
        rows = np.arange(start, min(start + _ROWS_AT_ONCE, section.rows), dtype=np.uint32)
        codes, lengths = yield from terms.take_codes(section, rows)
        items, owners = key_of_spelling.take(codes).astype(np.uint32), np.repeat(rows, lengths)
        kernels.fill_postings(
            *map(address_of, (items, owners)), len(items), *map(address_of, (places, index))
        )

    hashed = fingerprints.hash_keys(keys)
    entries = np.column_stack([hashed["hash"].to_numpy().view(np.int64), hashed["check"].to_numpy(), places])
    entries = entries[counts > 0]
    kernels.fill_slots(address_of(entries), len(entries), address_of(index))
    return index
