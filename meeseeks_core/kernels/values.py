"""Reading a column at the rows of a set. Every argument is a 64-bit number, or an address.

The rows are listed a block at a time, so that memory can be asked for a row's value well before it is needed.
"""

from typing import Any

from numba import int64

from meeseeks_core.kernels.codes import BITSET, BLOCK_ROOM, LISTED_WORDS, PURCHASE, ROW_CODES_WORDS
from meeseeks_core.kernels.lanes import code_at
from meeseeks_core.kernels.pointers import (
    compiled,
    list_bits,
    prefetch,
    take_next,
    uint16s,
    uint32s,
    uint64s,
    words,
    words_for,
)

_AHEAD = 24  # rows


def keep_ranks(people: int, length: int, size: int, hashes: int, mixing: int, out: int, ranks: int) -> int:
    """Writes how many of a set's rows rank from a first rank to a last, then those rows, and their ranks.

    `mixing` is the mask and factor that make a hash a rank, the first rank and the last. Both outputs have
    room for the whole set, and `SLACK` more.
    """
    mask, factor, first, last = uint64s(mixing)[0], uint64s(mixing)[1], uint64s(mixing)[2], uint64s(mixing)[3]
    kept = 0
    for block in range(_blocks(length, size)):
        rows, count = _rows_in(block, people, length, size, out + 4 * (1 + kept))
        for index in range(count):
            prefetch(hashes + 8 * _ahead(rows, index, count, 2 * _AHEAD))
            rank = (uint64s(hashes)[rows[index]] ^ mask) * factor
            uint32s(out)[1 + kept], uint64s(ranks)[kept] = rows[index], rank
            kept += rank - first <= last - first
    uint32s(out)[0] = kept
    return 0


def spell_quartets(packed: int, count: int, quartets: int, out: int) -> int:
    """Writes the four characters that each two bytes stand for."""
    for index in range(count):
        uint32s(out)[index] = uint32s(quartets)[uint16s(packed)[index]]
    return 0


def count_values(
    counter: int, parts: int, sizes: int, sets: int, columns: int, keys: int, counts: int, scratch: int
) -> int:
    """For each part's set, adds 1 to the count of each key that a row has.

    Each part has `RowCodes`, and the address of its codes' keys or 0. `scratch` has `BLOCK_ROOM` rows,
    and after them a clear word for each key if any column has marks.
    """
    while True:
        part = take_next(counter)
        if part >= parts:
            return 0
        people, length, size = words(sets)[2 * part], words(sets)[2 * part + 1], words(sizes)[part]
        column, own = words(columns + 8 * ROW_CODES_WORDS * part), words(keys)[part]
        for block in range(_blocks(length, size) if own else 0):
            rows, count = _rows_in(block, people, length, size, scratch)
            listed = rows, count, column, uint32s(own), uint32s(counts)
            if column[6]:
                _count_bought(listed, words(scratch + 4 * BLOCK_ROOM), part + 1 << 32)
            elif column[3] == 0 and column[5] == 1:
                if column[1] == 1:  # each usual width gets a loop of its own, with that as a constant
                    _count_one_each(listed, 1)
                else:
                    _count_one_each(listed, column[1])
            elif column[1] == 2:
                _count_several(listed, 2)
            elif column[1] == 4:
                _count_several(listed, 4)
            else:
                _count_several(listed, column[1])


@compiled
def _blocks(length: int, size: int) -> int:
    return -(-words_for(size) // LISTED_WORDS) if length == BITSET else 1


@compiled
def _rows_in(block: int, people: int, length: int, size: int, room: int) -> tuple[Any, int]:
    if length != BITSET:
        return uint32s(people), length
    start = block * LISTED_WORDS
    return uint32s(room), list_bits(people, start, min(start + LISTED_WORDS, words_for(size)), room)


@compiled
def _ahead(rows: Any, index: int, count: int, distance: int) -> Any:
    return int64(rows[min(index + distance, count - 1)])


@compiled
def _start_of(column: Any, row: int) -> Any:
    """Where the row's codes begin."""
    return code_at(column[3], column[4], row) + row * column[5]


@compiled
def _count_one_each(listed: Any, width: int) -> None:
    rows, count, column, keys, counts = listed
    codes, known = column[0], column[2]
    for index in range(count):
        prefetch(codes + width * _ahead(rows, index, count, 2 * _AHEAD))
        code = code_at(codes, width, rows[index])
        if code < known:
            counts[keys[code]] += 1


@compiled
def _count_several(listed: Any, width: int) -> None:
    rows, count, column, keys, counts = listed
    codes = column[0]
    for index in range(count):
        prefetch(column[3] + column[4] * _ahead(rows, index, count, _AHEAD))
        soon = codes + width * _start_of(column, _ahead(rows, index, count, _AHEAD // 2))
        prefetch(soon)
        prefetch(soon + 64)
        row = int64(rows[index])
        for item in range(_start_of(column, row), _start_of(column, row + 1)):
            counts[keys[code_at(codes, width, item)]] += 1


@compiled
def _count_bought(listed: Any, latest: Any, first_person: int) -> None:
    """A person may have bought a value many times, so each key's latest buyer is remembered."""
    rows, count, column, keys, counts = listed
    codes, width, known, marks, mark_width = column[0], column[1], column[2], column[6], column[7]
    for index in range(count):
        soon = _start_of(column, _ahead(rows, index, count, _AHEAD // 2))
        prefetch(codes + width * soon)
        prefetch(marks + mark_width * soon)
        row = int64(rows[index])
        for item in range(_start_of(column, row), _start_of(column, row + 1)):
            code = code_at(codes, width, item)
            if code < known and code_at(marks, mark_width, item) & PURCHASE:
                counts[keys[code]] += latest[keys[code]] != first_person + row
                latest[keys[code]] = first_person + row
