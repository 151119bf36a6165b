"""Three numbers in the room of two, for arrays too wide for 16 bits that need far fewer than 32.

Row numbers and the codes of a large dictionary are such. Each page is packed by itself: its first two
thirds take the low bits of its words, and its last third is spread over their high bits.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from meeseeks_core.storage.checksums import PAGE

_BITS = 21
_WORDS = PAGE // 4
_THIRD = _WORDS // 2
PER_PAGE = 3 * _THIRD


def suit(array: NDArray[Any]) -> bool:
    return array.dtype == np.uint32 and int(array.max(initial=0)) < 1 << _BITS


def pack(numbers: NDArray[np.uint32]) -> NDArray[np.uint32]:
    pages = np.zeros((-(-len(numbers) // PER_PAGE), PER_PAGE), np.uint32)
    pages.reshape(-1)[: len(numbers)] = numbers
    words = np.empty((len(pages), _WORDS), np.uint32)
    words[:, :_THIRD], words[:, _THIRD:] = pages[:, _WORDS:], pages[:, _WORDS:] >> 32 - _BITS
    words <<= _BITS
    words |= pages[:, :_WORDS]
    return words.reshape(-1)


def unpack(words: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """From a row of words for each page."""
    pages = np.empty((len(words), PER_PAGE), np.uint32)
    np.bitwise_and(words, (1 << _BITS) - 1, out=pages[:, :_WORDS])
    low, high = words[:, :_THIRD] >> _BITS, words[:, _THIRD:] >> _BITS
    high <<= 32 - _BITS
    np.bitwise_or(low, high, out=pages[:, _WORDS:])
    return pages.reshape(-1)
