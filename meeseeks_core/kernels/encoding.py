"""Numbering the distinct texts of an Arrow array of string views.

A view is two words. The first holds the text's length and its first four bytes. The second holds the next
eight or, if that is not all, the number of a buffer and an offset in it.
"""

from typing import Any

from numba import int64, uint64

from meeseeks_core.kernels.pointers import compiled, prefetch, uint32s, words

_LONGEST_INLINE = 12
_AHEAD = 32
_ODD = 0x5851F42D4C957F2D


def encode_texts(views: int, count: int, buffers: int, table: int, start: int, codes: int) -> int:
    """Writes the code of each text, which is the item `start` and on, and stops early if the table is full.

    `table` is a seed, the number of texts met, the most allowed, the bits of a slot's number, the address of
    the clear slots, and room for each text met: its view, with its address if it is long, and its item.
    """
    own, out = words(table), uint32s(codes + 4 * start)
    seed, met, most, bits, slots, known = own[0], own[1], own[2], own[3], uint32s(own[4]), words(own[5])
    for item in range(-_AHEAD, count):
        # Memory is asked for a text's slot, and then for the text in that slot, well before they are needed.
        if item + _AHEAD < count:
            out[item + _AHEAD] = _first_slot(_view(views, buffers, item + _AHEAD), seed, bits)
            prefetch(own[4] + 4 * int64(out[item + _AHEAD]))
        if item < 0:
            continue
        prefetch(own[5] + 24 * (int64(slots[out[min(item + _AHEAD // 2, count - 1)]]) - 1))
        (head, rest), slot = _view(views, buffers, item), int64(out[item])
        while slots[slot] and not _is_same(known, 3 * (int64(slots[slot]) - 1), head, rest):
            slot = slot + 1 & (1 << bits) - 1
        if not slots[slot]:
            if met == most:
                own[1] = most + 1
                return 0
            known[3 * met], known[3 * met + 1], known[3 * met + 2] = head, rest, start + item
            met += 1
            slots[slot] = met
        out[item] = slots[slot] - 1
    own[1] = met
    return 0


def count_codes(codes: int, count: int, counts: int) -> int:
    for item in range(count):
        words(counts)[uint32s(codes)[item]] += 1
    return 0


@compiled
def _view(views: int, buffers: int, item: int) -> tuple[int, int]:
    """With its address in the second word, if the text is long."""
    head, rest = words(views)[2 * item], words(views)[2 * item + 1]
    is_long = head & 0xFFFFFFFF > _LONGEST_INLINE
    return head, words(buffers)[rest & 0xFFFFFFFF] + (rest >> 32) if is_long else rest


@compiled
def _first_slot(view: tuple[int, int], seed: int, bits: int) -> Any:
    (head, rest), length = view, view[0] & 0xFFFFFFFF
    mixed = _mix(seed, head)
    if length > _LONGEST_INLINE:
        for word in range((length + 7) >> 3):
            mixed = _mix(mixed, _word(rest, length, word))
    else:
        mixed = _mix(mixed, rest)
    return uint64(mixed * _ODD) >> uint64(64 - bits)


@compiled
def _mix(mixed: int, word: int) -> Any:
    product = uint64((mixed ^ word) * _ODD)
    return int64(product ^ product >> uint64(29))


@compiled
def _word(text: int, length: int, number: int) -> Any:
    """The last overlaps the one before it, so that nothing past the text is read."""
    return words(text + min(8 * number, length - 8))[0]


@compiled
def _is_same(known: Any, at: int, head: int, rest: int) -> Any:
    length = head & 0xFFFFFFFF
    if known[at] != head or length <= _LONGEST_INLINE:
        return (known[at] == head) & (known[at + 1] == rest)
    differences = 0
    for word in range((length + 7) >> 3):
        differences |= _word(known[at + 1], length, word) ^ _word(rest, length, word)
    return differences == 0
