"""A set of lines, as a bit for each."""

from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from meeseeks_core import kernels
from meeseeks_core.index.rowsets import words_for
from meeseeks_core.kernels import address_of
from meeseeks_core.storage.arrays import Positions

Bits = NDArray[np.uint64]
Span = tuple[int, int]  # the first number, and the first after the last

_FEW_RANGES = 8  # each takes a pass over 64 codes at once; a table takes one lookup for each code


def none(count: int) -> Bits:
    return np.zeros(words_for(count), np.uint64)


def of_spans(spans: Sequence[Span], count: int) -> Bits:
    """The spans do not overlap."""
    bits = np.zeros(count // 64 + 1, np.uint64)
    for start, end in spans:
        bits[start >> 6 : end >> 6] ^= 2**64 - 1
        bits[start >> 6] ^= (1 << (start & 63)) - 1
        bits[end >> 6] ^= (1 << (end & 63)) - 1
    return bits[: words_for(count)]


def keep_spans(bits: Bits, codes: Positions, spans: Sequence[Span]) -> None:
    """Keeps the lines whose code is in one of these spans, which ascend and fit the codes' type."""
    if len(spans) <= _FEW_RANGES:
        ranges = array("q", [edge for start, end in spans for edge in (start, end - 1)])
        column = address_of(codes), codes.itemsize
        kernels.keep_ranges(address_of(bits), len(codes), *column, ranges.buffer_info()[0], len(spans))
    else:
        inside = np.ravel(spans).searchsorted(codes, "right") % 2
        bits.view(np.uint8)[: -(-len(codes) // 8)] &= np.packbits(inside, bitorder="little")


def keep_codes(bits: Bits, codes: Positions, chosen: Positions, size: int) -> None:
    """Keeps the lines that have one of the chosen codes. No code is over `size`."""
    if len(chosen) <= _FEW_RANGES:
        keep_spans(bits, codes, [(code, code + 1) for code in chosen.tolist()])
    else:
        table = np.zeros(size + 1, np.uint8)
        table[chosen] = 1
        kernels.keep_chosen(
            address_of(bits), len(codes), address_of(codes), codes.itemsize, address_of(table)
        )
