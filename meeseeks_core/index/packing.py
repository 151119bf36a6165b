"""Texts of one length and few characters, such as hex IDs, UUIDs and numbers, at half a byte a character.

That is what lets a process keep ten million IDs in its cache.
"""

from binascii import Error, hexlify, unhexlify
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

from meeseeks_core import kernels
from meeseeks_core.kernels import address_of

Grid = NDArray[np.uint8]  # a row of bytes for each text

_HEX = b"0123456789abcdef"
_SAMPLE = 4096
_FEW = 1000


class Pattern(TypedDict):
    example: list[int]
    varying: list[int]  # the places where texts differ from the example
    alphabet: list[int]


def pack(grid: Grid) -> tuple[Pattern, Grid] | None:
    """`None` if the texts are too few to matter, or do not fit one pattern."""
    if len(grid) < _FEW:
        return None
    sample = grid[:: len(grid) // _SAMPLE + 1]
    if len(np.unique(sample[:, (sample != grid[0]).any(axis=0)])) > len(_HEX):
        return None
    varying = np.flatnonzero((grid != grid[0]).any(axis=0)).tolist()
    varying += varying[:1] * (len(varying) % 2)  # two characters make a byte
    symbols = grid if varying == list(range(grid.shape[1])) else grid.take(varying, axis=1)
    alphabet = np.unique(symbols[:: len(grid) // _SAMPLE + 1]).tolist()
    if not 0 < len(alphabet) <= len(_HEX):
        return None
    table = np.zeros(256, np.uint8)
    table[alphabet] = list(_HEX[: len(alphabet)])
    try:
        packed = unhexlify(symbols.tobytes().translate(table.tobytes()))
    except Error:  # a character that the sample did not have
        return None
    return Pattern(example=grid[0].tolist(), varying=varying, alphabet=alphabet), np.frombuffer(
        packed, np.uint8
    )


def unpack(pattern: Pattern, packed: Grid) -> Grid:
    """The texts, end to end."""
    varying, example = pattern["varying"], pattern["example"]
    symbols = _spell(packed, bytes(pattern["alphabet"]))
    if varying == list(range(len(example))):
        return symbols
    grid = np.tile(np.array(example, np.uint8), (len(symbols) // len(varying), 1))
    for spread, together in _runs(grid, symbols.reshape(-1, len(varying)), varying):
        spread[:] = together
    return grid.ravel()


def _spell(packed: Grid, alphabet: bytes) -> Grid:
    """Four characters at a lookup. That takes half as long as `hexlify`, and lets other threads run."""
    even = np.append(packed, packed[:1]) if len(packed) % 2 else np.ascontiguousarray(packed)
    spelled = np.empty(2 * len(even), np.uint8)
    kernels.spell_quartets(address_of(even), len(even) // 2, _quartets(alphabet), address_of(spelled))
    return spelled[: 2 * len(packed)]


@lru_cache(16)
def _quartets(alphabet: bytes) -> bytes:
    digits = hexlify(np.arange(1 << 16, dtype=np.uint16).data)
    return digits.translate(bytes.maketrans(_HEX[: len(alphabet)], alphabet))


def _runs(
    grid: Grid, symbols: Grid, varying: list[int]
) -> Iterator[tuple[NDArray[np.void], NDArray[np.void]]]:
    """Each run of neighbouring places that vary, in both, as one item a text. That is far quicker to copy."""
    starts = [index for index, place in enumerate(varying) if not index or place != varying[index - 1] + 1]
    for start, end in pairwise([*starts, len(varying)]):
        run, place = np.dtype((np.void, end - start)), varying[start]
        yield grid[:, place : place + run.itemsize].view(run), symbols[:, start:end].view(run)
