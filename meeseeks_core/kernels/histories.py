"""Going through each person's events in order: for computed values, and for sequences.

Every argument is a 64-bit number, or an address. A history is the address of a `codes.History`.
`rows` are `count` rows that ascend, or 0 for all the first `count`.
"""

from typing import Any

import numpy as np
from numba import int64

from meeseeks_core.kernels.codes import KEYED, LEAD_SHIFT, PURCHASE, History, Sum
from meeseeks_core.kernels.lanes import code_at
from meeseeks_core.kernels.pointers import compiled, floats, has_bit, set_bit, uint32s, words

_DAY = 86_400
_NEVER = 1 << 60


def mark_lines(offsets: int, rows: int, count: int, bits: int) -> int:
    """Sets the bits of these rows' lines."""
    for number in range(count):
        line, end = _lines_of(offsets, _row(rows, number))
        while line < end:
            length = min(end - line, 64 - (line & 63))
            words(bits)[line >> 6] |= ((2 << (length - 1)) - 1) << (line & 63)
            line += length
    return 0


def add_up(function: int, history: int, figures: int, rows: int, count: int, out: int, found: int) -> int:
    """Writes each one's `Sum`, or infinity if it is not set, and sets the bits of those with a purchase."""
    own, codes, width, amounts = _opened(history), words(figures)[2], words(figures)[3], words(figures)[4]
    for number in range(count):
        start, end = _lines_of(own.offsets, _row(rows, number))
        times, total, counted = 0, 0.0, -1
        for line in range(start, end):
            passes, mark = has_bit(words(own.bits), line), _mark(own, line)
            order = line - (mark >> LEAD_SHIFT) if passes & mark & PURCHASE else counted
            times += order != counted
            total += floats(amounts)[code_at(codes, width, line)] * passes
            counted = order
        value = _rounded(total) if function != Sum.COUNT else times
        if function == Sum.AVERAGE:
            value = _rounded(value / times) if times else np.inf
        floats(out)[number] = value
        words(found)[number >> 6] |= int64(times > 0) << (number & 63)
    return 0


def find_largest(history: int, figures: int, rows: int, count: int, out: int, found: int) -> int:
    """Writes the largest total of each one's times, or infinity, and sets the bits of those with a time."""
    own, codes, width, amounts = _opened(history), words(figures)[2], words(figures)[3], words(figures)[4]
    for number in range(count):
        start, end = _lines_of(own.offsets, _row(rows, number))
        largest, total, is_time = -np.inf, 0.0, 0
        for line in range(end - 1, start - 1, -1):  # backwards, since the mark shows an order's first line
            passes, mark = has_bit(words(own.bits), line), _mark(own, line)
            total += floats(amounts)[code_at(codes, width, line)] * passes
            is_time |= passes & mark & PURCHASE
            goes_on = int64(mark >> LEAD_SHIFT > 0)
            largest = max(largest, total if is_time > goes_on else -np.inf)
            total, is_time = total * goes_on, is_time & goes_on
        floats(out)[number] = _rounded(largest) if largest > -np.inf else np.inf
        words(found)[number >> 6] |= int64(largest > -np.inf) << (number & 63)
    return 0


def find_ends(is_last: int, history: int, second: int, rows: int, count: int, out: int, found: int) -> int:
    """Writes the moment of each one's first or last purchase, for those who have one, and sets their bits."""
    own = _opened(history)
    for number in range(count):
        start, end = _lines_of(own.offsets, _row(rows, number))
        chosen = -1
        for step in range(end - start):
            line = end - 1 - step if is_last else start + step
            if _counts(own, line):
                stamp = _stamp(own, line)
                if chosen >= 0 and stamp >> 1 != chosen >> 1:
                    break
                # A bare day and its midnight may lie in either order.
                chosen = stamp if chosen < 0 else max(chosen, stamp) if is_last else min(chosen, stamp)
        if chosen >= 0:
            words(out)[number] = (own.origin + (chosen >> 1)) * second + (chosen & 1)
            set_bit(words(found), number)
    return 0


def count_keys(
    is_commonest: int, history: int, tallies: int, rows: int, count: int, out: int, found: int
) -> int:
    """Writes how many keys each one's purchases have, or else the code of the commonest or infinity.

    `tallies` is clear, with two words for each key: its latest person, from 1, and how many lines they have.
    """
    own = _opened(history)
    for number in range(count):
        start, end = _lines_of(own.offsets, _row(rows, number))
        distinct, best, best_rank = 0, np.inf, (0, 0, 0)
        for line in range(start, end):
            if _counts(own, line):
                set_bit(words(found), number)
                key = _key(own, line)
                if key >= 0:
                    tally = words(tallies + 16 * key)
                    is_new = tally[0] != number + 1
                    distinct += is_new
                    tally[0], tally[1] = number + 1, 1 if is_new else tally[1] + 1
                    if is_commonest and (tally[1], _second(own, line), -key) > best_rank:
                        best_rank = tally[1], _second(own, line), -key
                        best = code_at(own.codes, own.code_width, line)
        floats(out)[number] = best if is_commonest else distinct
    return 0


def follow(earlier: int, later: int, gap: int, latest: int, rows: int, count: int, out: int) -> int:
    """Keeps the later lines that come up to `gap` seconds after an earlier one of their key. Sets their rows.

    `latest` is clear, with two words for each key: its latest person, from 1, and their latest second.
    """
    before, after = _opened(earlier), _opened(later)
    for number in range(count):
        row = _row(rows, number)
        passed, last = _lines_of(before.offsets, row)
        start, end = _lines_of(after.offsets, row)
        for line in range(start, end):
            if not has_bit(words(after.bits), line):
                continue
            second, key = _second(after, line), _key(after, line)
            while passed < last and _second(before, passed) < second:
                if _counts(before, passed) and _key(before, passed) >= 0:
                    entry = words(latest + 16 * _key(before, passed))
                    entry[0], entry[1] = number + 1, _second(before, passed)
                passed += 1
            entry = words(latest + 16 * max(key, 0))
            if key >= 0 and entry[0] == number + 1 and second - entry[1] <= gap and _counts(after, line):
                set_bit(words(out), row)
            else:
                _clear_bit(after.bits, line)
    return 0


def drop_accompanied(earlier: int, later: int, is_same_field: int, reach: int, rows: int, count: int) -> int:
    """Drops the earlier lines that one of their key may be at or after, although it begins no later.

    `reach` is clear, with four words for each key: its latest person, from 1, the last second that their
    lines may be at, the event or order that it belongs to, and the last second of any other.
    """
    before, after = _opened(earlier), _opened(later)
    for number in range(count):
        row = _row(rows, number)
        start, end = _lines_of(before.offsets, row)
        passed, last = _lines_of(after.offsets, row)
        for line in range(start, end):
            if not _counts(before, line):
                continue
            second, key = _second(before, line), _key(before, line)
            while passed < last and _second(after, passed) <= second:
                if _counts(after, passed) and _key(after, passed) >= 0:
                    entry = words(reach + 32 * _key(after, passed))
                    _extend(entry, number + 1, _last_second(after, passed), _owner(after, passed))
                passed += 1
            entry = words(reach + 32 * max(key, 0))
            is_own = is_same_field and entry[2] == _owner(before, line)
            if key >= 0 and entry[0] == number + 1 and (entry[3] if is_own else entry[1]) >= second:
                _clear_bit(before.bits, line)
    return 0


def find_unfollowed(
    earlier: int, later: int, gap: int, now: int, earliest: int, rows: int, count: int, out: int
) -> int:
    """Sets the rows with an earlier line whose gap ran out before `now` with no later one of its key in it.

    `earliest` is clear, with two words for each key: its latest person, from 1, and their earliest second.
    """
    before, after = _opened(earlier), _opened(later)
    for number in range(count):
        row = _row(rows, number)
        start, end = _lines_of(before.offsets, row)
        first, passed = _lines_of(after.offsets, row)
        for line in range(end - 1, start - 1, -1):
            if not _counts(before, line):
                continue
            second, key = _second(before, line), _key(before, line)
            while passed > first and _second(after, passed - 1) > second:
                passed -= 1
                if _counts(after, passed) and _key(after, passed) >= 0:
                    entry = words(earliest + 16 * _key(after, passed))
                    entry[0], entry[1] = number + 1, _second(after, passed)
            entry, deadline = words(earliest + 16 * max(key, 0)), _last_second(before, line) + gap
            if deadline < now and not (key >= 0 and entry[0] == number + 1 and entry[1] <= deadline):
                set_bit(words(out), row)
                break
    return 0


@compiled
def _opened(address: int) -> Any:
    each = words(address)
    return History(
        each[0],
        each[1],
        each[2],
        each[3],
        each[4],
        each[5],
        each[6],
        each[7],
        each[8],
        each[9],
        each[10],
        each[11],
    )


@compiled
def _row(rows: int, number: int) -> Any:
    return int64(uint32s(rows)[number]) if rows else number


@compiled
def _lines_of(offsets: int, row: int) -> Any:
    return int64(uint32s(offsets)[row]), int64(uint32s(offsets)[row + 1])


@compiled
def _mark(history: History, line: int) -> Any:
    return code_at(history.marks, history.mark_width, line)


@compiled
def _counts(history: History, line: int) -> Any:
    return has_bit(words(history.bits), line) and _mark(history, line) & PURCHASE


@compiled
def _stamp(history: History, line: int) -> Any:
    return code_at(history.stamps, history.stamp_width, line)


@compiled
def _second(history: History, line: int) -> Any:
    return history.origin + (_stamp(history, line) >> 1)


@compiled
def _last_second(history: History, line: int) -> Any:
    """That the line may be at: a bare day may be any time in it."""
    second, odd_days = _second(history, line), words(history.odd_days)
    if not _stamp(history, line) & 1:
        return second
    low, high = 0, history.odd_day_count
    while low < high:
        middle = (low + high) >> 1
        if odd_days[2 * middle] == second:
            return odd_days[2 * middle + 1] - 1
        low, high = (middle + 1, high) if odd_days[2 * middle] < second else (low, middle)
    return second + _DAY - 1


@compiled
def _key(history: History, line: int) -> Any:
    """Below 0 if the line has none."""
    return words(history.keys)[code_at(history.codes, history.code_width, line)]


@compiled
def _owner(history: History, line: int) -> Any:
    """The first line of its order or, if it has no key, itself."""
    mark = _mark(history, line)
    return line - (mark >> LEAD_SHIFT) if mark & KEYED else line


@compiled
def _extend(entry: Any, person: int, second: int, owner: int) -> None:
    if entry[0] != person:
        entry[0], entry[1], entry[2], entry[3] = person, second, owner, -_NEVER
    elif owner != entry[2]:
        entry[2], entry[3] = owner if second > entry[1] else entry[2], max(entry[3], min(second, entry[1]))
        entry[1] = max(second, entry[1])


@compiled
def _clear_bit(bits: int, line: int) -> None:
    words(bits)[line >> 6] &= ~(1 << (line & 63))


@compiled
def _rounded(amount: float) -> Any:
    """To six decimals, and never the negative zero. A huge amount has none, and could overflow."""
    return (np.rint(amount * 1e6) / 1e6 if abs(amount) < 2.0**53 else amount) + 0.0
