"""Testing and adding up the lines of events. Every argument is a 64-bit number, or an address.

`bits` has a bit for each of `count` lines. A column is an address and a width: 1, 2, 4 or 8 bytes for each
line's code, or 0 if every code is 0. `people` has twice each line's row, plus 1 for a purchase.
"""

from typing import Any

import numpy as np
from numba import int64, uint64

from meeseeks_core.kernels.codes import LEAD_SHIFT, PURCHASE
from meeseeks_core.kernels.lanes import code_at, lanes_within
from meeseeks_core.kernels.pointers import (
    compiled,
    count_ones,
    floats,
    has_bit,
    lowest_one,
    set_bit,
    uint8s,
    uint32s,
    uint64s,
    words,
    words_for,
)


def keep_ranges(bits: int, count: int, codes: int, width: int, ranges: int, length: int) -> int:
    """Keeps the lines whose code is in one of `length` ranges, each a least and a greatest code."""
    if length == 1 and width == 1:  # each usual case gets a loop of its own, with these as constants
        _keep_ranges(bits, count, codes, 1, ranges, 1)
    elif length == 1 and width == 2:
        _keep_ranges(bits, count, codes, 2, ranges, 1)
    else:
        _keep_ranges(bits, count, codes, width, ranges, length)
    if count & 63:
        kept = 0
        for line in range(count & -64, count):
            for number in range(length):
                least, greatest = words(ranges)[2 * number], words(ranges)[2 * number + 1]
                kept |= int64(least <= code_at(codes, width, line) <= greatest) << (line & 63)
        words(bits)[count >> 6] &= kept
    return 0


def keep_chosen(bits: int, count: int, codes: int, width: int, chosen: int) -> int:
    """Keeps the lines whose code has a byte of 1 in `chosen`."""
    for place in range(words_for(count)):
        word, kept = words(bits)[place], 0
        while word:
            bit = lowest_one(word)
            kept |= int64(uint8s(chosen)[code_at(codes, width, 64 * place + bit)]) << bit
            word &= word - 1
        words(bits)[place] = kept
    return 0


def find_codes(prints: int, size: int, wanted: int, count: int, out: int) -> int:
    """Writes the codes that have one of the wanted pairs of a hash and a check, and returns how many.

    `prints` has, in the order of the hashes, each hash and then a check above its code.
    """
    found = 0
    for number in range(count):
        hash, check = uint64s(wanted)[2 * number], words(wanted)[2 * number + 1]
        low, high = 0, size
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if uint64s(prints)[2 * middle] < hash else (low, middle)
        while low < size and uint64s(prints)[2 * low] == hash:
            if uint32s(prints)[4 * low + 3] == check:
                uint32s(out)[found] = uint32s(prints)[4 * low + 2]
                found += 1
            low += 1
    return found


def mark_postings(
    offsets: int, codes: int, count: int, places: int, start: int, end: int, people: int, out: int
) -> int:
    """Of these codes' lines from the place `start` up to `end`, sets each one's bit, counting from `start`.

    Given `people`, it sets the bit of each buyer's row instead.
    """
    for number in range(count):
        code = uint32s(codes)[number]
        first, after = int64(uint32s(offsets)[code]), int64(uint32s(offsets)[code + 1])
        first = _first_from(places, first, after, start)
        for item in range(first, _first_from(places, first, after, end)):
            if people:
                _mark_buyer(out, uint32s(people)[item])
            else:
                set_bit(words(out), uint32s(places)[item] - start)
    return 0


def mark_buyers(bits: int, count: int, people: int, out: int) -> int:
    """Sets the bit of each row that has a purchase among the lines."""
    for place in range(words_for(count)):
        word = words(bits)[place]
        while word:
            _mark_buyer(out, uint32s(people)[64 * place + lowest_one(word)])
            word &= word - 1
    return 0


def rank_people(bits: int, count: int, people: int, out: int, size: int, ranks: int) -> int:
    """Sets the bit of each line's row, and writes how many are set before each word, and in all."""
    for place in range(words_for(count)):
        word = words(bits)[place]
        while word:
            set_bit(words(out), uint32s(people)[64 * place + lowest_one(word)] >> 1)
            word &= word - 1
    for place in range(words_for(size)):
        uint32s(ranks)[place + 1] = uint32s(ranks)[place] + count_ones(words(out)[place])
    return 0


def add_by_time(
    bits: int, count: int, people: int, figures: int, out: int, ranks: int, times: int, totals: int
) -> int:
    """Adds the lines to the sums of the rows that `rank_people` set in `out`.

    `figures` is the marks and their width, the amounts' codes and their width, and each code's amount.
    `times` and, if there are amounts, `totals` have room for each of the rows.
    """
    marks, mark_width, codes, width, amounts = _figures(figures)
    counted = -(1 << 62)  # an order's lines lie together, so only the latest needs remembering
    for place in range(words_for(count)):
        word = words(bits)[place]
        while word:
            line = 64 * place + lowest_one(word)
            row, mark = int64(uint32s(people)[line]) >> 1, code_at(marks, mark_width, line)
            slot = uint32s(ranks)[row >> 6] + count_ones(words(out)[row >> 6] & ((1 << (row & 63)) - 1))
            order = _counted(counted, line, mark)
            uint32s(times)[slot] += order != counted
            if width:
                floats(totals)[slot] += floats(amounts)[code_at(codes, width, line)]
            counted = order
            word &= word - 1
    return 0


def judge_sums(rule: int, out: int, size: int, times: int, totals: int) -> int:
    """Of the rows in `out`, keeps those whom the rule makes an exception. `totals` may be 0."""
    slot = 0
    for place in range(words_for(size)):
        word, kept = words(out)[place], 0
        while word:
            total = floats(totals)[slot] if totals else 0.0
            kept |= _is_exception(rule, uint32s(times)[slot], total) << lowest_one(word)
            slot += 1
            word &= word - 1
        words(out)[place] = kept
    return 0


def judge_by_person(bits: int, offsets: int, figures: int, rule: int, out: int, size: int) -> int:
    """Sets the bit of each row whom the rule makes an exception."""
    marks, mark_width, codes, width, amounts = _figures(figures)
    for row in range(size):
        start, end = int64(uint32s(offsets)[row]), int64(uint32s(offsets)[row + 1])
        if mark_width == 1 and width == 0:  # with these as constants, as in `keep_ranges`
            times, total = _sum_lines(bits, start, end, marks, 1, codes, 0, amounts)
        elif mark_width == 1 and width == 2:
            times, total = _sum_lines(bits, start, end, marks, 1, codes, 2, amounts)
        else:
            times, total = _sum_lines(bits, start, end, marks, mark_width, codes, width, amounts)
        words(out)[row >> 6] |= _is_exception(rule, times, total) << (row & 63)
    return 0


def sum_groups(
    bits: int,
    offsets: int,
    rows: int,
    count: int,
    figures: int,
    by: int,
    by_width: int,
    groups: int,
    out: int,
) -> int:
    """Adds up these rows' lines by the group of each one's code.

    A group's sums in `out` are its people, times and total, and then its latest row and order, each plus 1.
    """
    marks, mark_width, codes, width, amounts = _figures(figures)
    for number in range(count):
        row = int64(uint32s(rows)[number])
        for line in range(int64(uint32s(offsets)[row]), int64(uint32s(offsets)[row + 1])):
            if has_bit(words(bits), line):
                sums = out + 40 * int64(uint32s(groups)[code_at(by, by_width, line)])
                floats(sums)[2] += floats(amounts)[code_at(codes, width, line)]
                mark = code_at(marks, mark_width, line)
                if mark & PURCHASE:
                    order = line - (mark >> LEAD_SHIFT)
                    words(sums)[0] += words(sums)[3] != row + 1
                    words(sums)[1] += words(sums)[4] != order + 1
                    words(sums)[3], words(sums)[4] = row + 1, order + 1
    return 0


@compiled
def _keep_ranges(bits: int, count: int, codes: int, width: int, ranges: int, length: int) -> None:
    """In the words that are whole."""
    for place in range(count >> 6):
        word, kept = words(bits)[place], 0
        if word:
            for number in range(length):
                least, greatest = words(ranges)[2 * number], words(ranges)[2 * number + 1]
                kept |= lanes_within(codes + 64 * place * width, width, least, greatest - least)
            words(bits)[place] = word & kept


@compiled
def _sum_lines(
    bits: int, start: int, end: int, marks: int, mark_width: int, codes: int, width: int, amounts: int
) -> Any:
    times, total, counted = 0, 0.0, -1
    while start < end:
        length = min(end - start, 64 - (start & 63))
        word = int64(
            uint64s(bits)[start >> 6] >> uint64(start & 63) << uint64(64 - length) >> uint64(64 - length)
        )
        while word:
            line = start + lowest_one(word)
            order = _counted(counted, line, code_at(marks, mark_width, line))
            times += order != counted
            if width:
                total += floats(amounts)[code_at(codes, width, line)]
            counted = order
            word &= word - 1
        start += length
    return times, total


@compiled
def _counted(latest: int, line: int, mark: int) -> int:
    """The line's order if it is a purchase, or else the latest. A branch would often be mispredicted."""
    return latest ^ (latest ^ (line - (mark >> LEAD_SHIFT))) & -(mark & PURCHASE)


@compiled
def _figures(address: int) -> Any:
    each = words(address)
    return each[0], each[1], each[2], each[3], each[4]


@compiled
def _mark_buyer(out: int, person: int) -> None:
    words(out)[person >> 7] |= (int64(person) & 1) << (person >> 1 & 63)


@compiled
def _first_from(places: int, low: int, high: int, wanted: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if uint32s(places)[middle] < wanted else (low, middle)
    return low


@compiled
def _is_exception(rule: int, times: int, total: float) -> Any:
    """A rule is floats: whether no events pass, two edges of times, how many of totals or -1, and those."""
    each = floats(rule)
    passes = (each[1] <= times) & (times < each[2])
    if each[3] >= 0:
        rounded, low, high = np.rint(total * 1e6) / 1e6, 0, int64(each[3])
        while low < high:
            middle = (low + high) >> 1
            is_past = each[4 + middle] <= rounded
            low, high = middle + 1 if is_past else low, high if is_past else middle
        passes &= low & 1 == 1
    return int64(passes != (each[0] > 0))
