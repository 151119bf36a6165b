"""Making and finding sets of rows. Every argument is a 64-bit number, or an address."""

from typing import Any

from numba import int64, uint64

from meeseeks_core.kernels.codes import BITSET, SLOT_WORDS
from meeseeks_core.kernels.pointers import (
    compiled,
    list_bits,
    prefetch,
    set_bit,
    uint8s,
    uint16s,
    uint32s,
    words,
)

_AHEAD = 24

# From the Roaring format's specification.
_COOKIE_WITH_RUNS = 12347
_FEWEST_WITH_OFFSETS = 4
_LARGEST_ARRAY_CONTAINER = 4096
_CONTAINER_WORDS = 1024


def decode_roaring(blob: int, out: int, length: int, size: int) -> int:
    """Writes a stored Roaring bitmap as `length` rows, or into a clear bitset of `size` rows."""
    has_runs = uint16s(blob)[0] == _COOKIE_WITH_RUNS
    containers = int64(uint16s(blob)[1]) + 1 if has_runs else int64(uint32s(blob)[1])
    headers = blob + 4 + (containers + 7) // 8 if has_runs else blob + 8
    at = headers + containers * (4 if has_runs and containers < _FEWEST_WITH_OFFSETS else 8)
    written = 0
    for number in range(containers):
        first, count = int64(_short(headers, 2 * number)) << 16, _short(headers, 2 * number + 1) + 1
        if has_runs and uint8s(blob + 4)[number >> 3] >> (number & 7) & 1:
            for run in range(_short(at, 0)):
                start = first + _short(at, 1 + 2 * run)
                for row in range(start, start + _short(at, 2 + 2 * run) + 1):
                    written = _put(out, length, written, row)
            at += 2 + 4 * _short(at, 0)
        elif count <= _LARGEST_ARRAY_CONTAINER:
            for index in range(count):
                written = _put(out, length, written, first + _short(at, index))
            at += 2 * count
        else:
            if length == BITSET:
                for place in range(min(8 * _CONTAINER_WORDS, (size - first + 7) >> 3)):
                    uint8s(out + (first >> 3))[place] = uint8s(at)[place]
            else:
                for row in range(64 * _CONTAINER_WORDS):
                    if uint8s(at)[row >> 3] >> (row & 7) & 1:
                        written = _put(out, length, written, first + row)
            at += 8 * _CONTAINER_WORDS
    return 0


def list_rows(bits: int, length: int, out: int) -> int:
    """Writes the rows of a bitset of `length` words. `out` has room for `SLACK` more."""
    return int(list_bits(bits, 0, length, out))


def mark_rows(rows: int, count: int, bits: int) -> int:
    for index in range(count):
        set_bit(words(bits), uint32s(rows)[index])
    return 0


def fill_postings(keys: int, rows: int, items: int, places: int, out: int) -> int:
    """Adds each item's row to the set of its key. Rows ascend, from one call to the next too.

    `places` has for each key the offset of its set in `out`, and how many rows it has so far or `BITSET`.
    """
    for item in range(items):
        prefetch(places + 16 * int64(uint32s(keys)[min(item + 2 * _AHEAD, items - 1)]))
        soon = words(places + 16 * int64(uint32s(keys)[min(item + _AHEAD, items - 1)]))
        prefetch(out + soon[0] + 4 * soon[1] - 4)
        place, row = words(places + 16 * int64(uint32s(keys)[item])), uint32s(rows)[item]
        if place[1] == BITSET:
            set_bit(words(out + place[0]), row)
        elif place[1] == 0 or uint32s(out + place[0])[place[1] - 1] != row:
            uint32s(out + place[0])[place[1]] = row
            place[1] += 1
    return 0


def fill_slots(entries: int, count: int, index: int) -> int:
    """Puts entries in the clear hash table of an index, which starts with its number of slots."""
    for number in range(count):
        entry = words(entries + 8 * SLOT_WORDS * number)
        slot = _slot_of(index, entry[0], entry[1])
        for word in range(SLOT_WORDS):
            slot[word] = entry[word]
    return 0


def find_postings(
    keys: int, count: int, indexes: int, sizes: int, parts: int, table: int, totals: int
) -> int:
    """Fills a table with the set of each key, a hash and a check, in each part that has an index.

    It adds the set's length to the key's total, or the part's size if it is a bitset.
    """
    for part in range(parts):
        index = words(indexes)[part]
        if index:
            for key in range(count):
                slot = _slot_of(index, words(keys)[2 * key], words(keys)[2 * key + 1])
                pair = words(table + 16 * (key * parts + part))
                pair[0], pair[1] = index + slot[2], slot[3]
                words(totals)[key] += words(sizes)[part] if slot[3] == BITSET else slot[3]
    return 0


@compiled
def _short(address: int, index: int) -> Any:
    """Byte by byte, since Roaring's numbers may lie at odd addresses."""
    return int64(uint8s(address)[2 * index]) | int64(uint8s(address)[2 * index + 1]) << 8


@compiled
def _put(out: int, length: int, written: int, row: int) -> int:
    if length == BITSET:
        set_bit(words(out), row)
    else:
        uint32s(out)[written] = row
    return written + 1


@compiled
def _slot_of(index: int, hash: int, check: int) -> Any:
    """The key's slot, or the empty one that it would take. Some slot is always empty."""
    slots = words(index)[0]
    number = int64(uint64(hash) % uint64(slots))
    while True:
        slot = words(index + 8 * SLOT_WORDS * (1 + number))
        if slot[3] == 0 or (slot[0] == hash and slot[1] == check):
            return slot
        number = number + 1 if number + 1 < slots else 0
