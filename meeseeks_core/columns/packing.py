"""Texts of one length and few characters, such as hex IDs, UUIDs and numbers, at half a byte a character.

That is what lets a process keep ten million IDs in its cache.
"""

from binascii import Error, hexlify, unhexlify
from typing import TypedDict

import numpy as np
from numpy.typing import NDArray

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
    alphabet, varying, example = bytes(pattern["alphabet"]), pattern["varying"], pattern["example"]
    digits = hexlify(packed.data)
    if not _HEX.startswith(alphabet):
        digits = digits.translate(bytes.maketrans(_HEX[: len(alphabet)], alphabet))
    symbols = np.frombuffer(digits, np.uint8)
    if varying == list(range(len(example))):
        return symbols
    grid = np.tile(np.array(example, np.uint8), (len(symbols) // len(varying), 1))
    grid[:, varying] = symbols.reshape(-1, len(varying))
    return grid.ravel()
