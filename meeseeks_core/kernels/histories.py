"""Going through each person's events in order: for computed values, and for sequences.

Every argument is a 64-bit number, or an address. A history is the address of a `codes.History`.
`rows` are `count` rows that ascend, or 0 for all the first `count`.
"""

from typing import Any

import numpy as np
from numba import int64, uint64

from meeseeks_core.kernels.codes import DAY_SECONDS, KEYED, LEAD_SHIFT, PURCHASE, History, Sum
from meeseeks_core.kernels.lanes import code_at
from meeseeks_core.kernels.pointers import (
    compiled,
    floats,
    has_bit,
    int32s,
    prefetch,
    set_bit,
    uint8s,
    uint32s,
    words,
    words_for,
)

_AHEAD = 8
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
    """Writes each one's `Sum`, or infinity if it is not set, and sets the bits of those with a purchase.

    The figures' amounts are in millionths.
    """
    own, codes, width, amounts = _opened(history), words(figures)[2], words(figures)[3], words(figures)[4]
    for number in range(count):
        start, end = _lines_of(own.offsets, _row(rows, number))
        times, total, counted, largest, of_order = 0, 0.0, -1, -np.inf, 0.0
        for line in range(start, end):
            passes, mark = _passes(own, line), _mark(own, line)
            order, amount = line - (mark >> LEAD_SHIFT), floats(amounts)[code_at(codes, width, line)] * passes
            times += passes & mark & PURCHASE & (order != counted)
            counted = order if passes & mark & PURCHASE else counted
            total, of_order = total + amount, amount if order == line else of_order + amount
            is_whole = line + 1 == end or _mark(own, line + 1) >> LEAD_SHIFT == 0
            largest = max(largest, of_order if is_whole & (order == counted) else -np.inf)
        floats(out)[number] = _sum(function, times, largest if function == Sum.LARGEST else total)
        words(found)[number >> 6] |= int64(times > 0) << (number & 63)
    return 0


def add_up_all(
    function: int, history: int, figures: int, unit: int, scratch: int, count: int, out: int, found: int
) -> int:
    """As `add_up` for every row, but not for the largest. Amounts have 32 bits, and count `unit` millionths.

    `scratch` is clear, with two words for each line of any 64 people, and two more.
    """
    own, codes, width, amounts = _opened(history), words(figures)[2], words(figures)[3], words(figures)[4]
    outputs = scratch, count, out, found
    is_usual = own.mark_width == 1 and own.stamp_width == 4 and (width == 2 or function == Sum.COUNT)
    if own.bits or own.tested or not is_usual:
        _add_up_all(function, own, (codes, width, amounts, unit), outputs)
        return 0
    # Given as constants, the function and the usual widths are compiled into the loop.
    usual = History(
        0, own.offsets, own.marks, 1, own.stamps, 4, 0, 0, 0, 0, 0, 0, own.least, own.span, 0, 0, 0, 0, 0
    )
    if function == Sum.COUNT:
        _add_up_all(Sum.COUNT.value, usual, (codes, 0, amounts, unit), outputs)
    elif function == Sum.TOTAL:
        _add_up_all(Sum.TOTAL.value, usual, (codes, 2, amounts, unit), outputs)
    else:
        _add_up_all(Sum.AVERAGE.value, usual, (codes, 2, amounts, unit), outputs)
    return 0


def find_ends(is_last: int, history: int, second: int, rows: int, count: int, out: int, found: int) -> int:
    """Writes the moment of each one's first or last purchase, for those who have one, and sets their bits."""
    own = _opened(history)
    for number in range(count):
        start, end = _recent_lines(own, _row(rows, number))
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
        start, end = _recent_lines(own, _row(rows, number))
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


def follow(
    earlier: int, later: int, gap: int, latest: int, rows: int, count: int, out: int, kept: int
) -> int:
    """Writes the rows with a line up to `gap` seconds after an earlier one of its key. Returns how many.

    Given `kept`, it sets the bits of those lines there.
    `latest` is clear, with two words for each key: its latest person, from 1, and their latest second.
    """
    before, after, found = _opened(earlier), _opened(later), 0
    for number in range(count):
        row, follows = _row(rows, number), False
        _fetch_ahead(before, rows, count, number)
        _fetch_ahead(after, rows, count, number)
        passed, last = _recent_lines(before, row)
        start, end = _recent_lines(after, row)
        for line in range(start, end):
            if not _counts(after, line):
                continue
            second, key = _second(after, line), _key(after, line)
            while passed < last and _second(before, passed) < second:
                if _counts(before, passed) and _key(before, passed) >= 0:
                    entry = words(latest + 16 * _key(before, passed))
                    entry[0], entry[1] = number + 1, _second(before, passed)
                passed += 1
            entry = words(latest + 16 * max(key, 0))
            if key >= 0 and entry[0] == number + 1 and second - entry[1] <= gap:
                follows = True
                if not kept:
                    break
                set_bit(words(kept), line)
        uint32s(out)[found] = row
        found += follows
    return found


def find_unfollowed(
    earlier: int, later: int, gap: int, now: int, entries: int, marks: int, rows: int, count: int, out: int
) -> int:
    """Writes the rows with an earlier line whose gap ran out before `now` with no later one of its key in it.

    Returns how many. `entries` is clear, with six words for each key. `marks` has a byte for each earlier
    line of one person.
    """
    before, after, found = _opened(earlier), _opened(later), 0
    for number in range(count):
        row = _row(rows, number)
        _fetch_ahead(before, rows, count, number)
        _fetch_ahead(after, rows, count, number)
        start, _ = _lines_of(before.offsets, row)
        if _mark_unfollowed(before, after, row, gap, now, entries, marks - start) and _is_any_alone(
            before, after, row, entries + 16, marks - start
        ):
            uint32s(out)[found] = row
            found += 1
    return found


@compiled
def _mark_unfollowed(
    before: History, after: History, row: int, gap: int, now: int, entries: int, kept: int
) -> Any:
    """Marks the earlier lines with no later one that begins after them in time, and says how many there are.

    A key's entry is its latest row, from 1, and that row's earliest second so far, going backwards.
    """
    start, end = _recent_lines(before, row)
    (first, passed), count = _recent_lines(after, row), 0
    for line in range(end - 1, start - 1, -1):
        uint8s(kept)[line] = 0
        if not _counts(before, line):
            continue
        second, key = _second(before, line), _key(before, line)
        while passed > first and _second(after, passed - 1) > second:
            passed -= 1
            if _counts(after, passed) and _key(after, passed) >= 0:
                entry = words(entries + 48 * _key(after, passed))
                entry[0], entry[1] = row + 1, _second(after, passed)
        entry, deadline = words(entries + 48 * max(key, 0)), _last_second(before, line) + gap
        if deadline < now and not (key >= 0 and entry[0] == row + 1 and entry[1] <= deadline):
            uint8s(kept)[line] = 1
            count += 1
    return count


@compiled
def _is_any_alone(before: History, after: History, row: int, entries: int, kept: int) -> bool:
    """Whether a marked line has no other of its key that begins no later and may yet be at its time.

    A key's entry is its latest row, from 1, the last second that its lines may be at, the event or order
    which that belongs to, and the last second of any other.
    """
    start, end = _recent_lines(before, row)
    passed, last = _recent_lines(after, row)
    for line in range(start, end):
        if not uint8s(kept)[line]:
            continue
        second, key = _second(before, line), _key(before, line)
        while passed < last and _second(after, passed) <= second:
            if _counts(after, passed) and _key(after, passed) >= 0:
                entry = words(entries + 48 * _key(after, passed))
                _extend(entry, row + 1, _last_second(after, passed), _owner(after, passed))
            passed += 1
        entry = words(entries + 48 * max(key, 0))
        is_own = before.section == after.section and entry[2] == _owner(before, line)
        if not (key >= 0 and entry[0] == row + 1 and (entry[3] if is_own else entry[1]) >= second):
            return True
    return False


@compiled
def _add_up_all(function: int, own: History, figures: Any, outputs: Any) -> None:
    """A loop for each person would mispredict its end, so running sums go through 64 people at once."""
    (codes, width, amounts, unit), (scratch, count, out, found) = figures, outputs
    for word in range(words_for(count)):
        people, offsets = min(64, count - 64 * word), uint32s(own.offsets + 256 * word)
        sums = scratch - 16 * int64(offsets[0])  # of the lines before each line
        total = times = is_counted = 0
        for line in range(int64(offsets[0]), int64(offsets[people])):
            passes, mark = _passes(own, line), _mark(own, line)
            total += int64(int32s(amounts)[code_at(codes, width, line)]) & -passes
            # A total needs only whether there are any times, so it may count an order twice.
            was_counted = is_counted if mark >> LEAD_SHIFT and function != Sum.TOTAL else 0
            is_counted = was_counted | passes & mark & PURCHASE
            times += is_counted - was_counted
            words(sums)[2 * line + 2], words(sums)[2 * line + 3] = total, times
        total = times = buyers = 0
        for person in range(people):
            until = words(sums + 16 * int64(offsets[person + 1]))
            own_total, own_times, total, times = until[0] - total, until[1] - times, until[0], until[1]
            floats(out)[64 * word + person] = _sum(function, own_times, float(own_total * unit))
            buyers |= int64(own_times > 0) << person
        words(found)[word] = buyers


@compiled
def _sum(function: int, times: int, millionths: float) -> Any:
    """Amounts are in whole millionths, which spares most of the dividing."""
    if function == Sum.COUNT:
        return float(times)
    whole = np.rint(millionths)
    if function == Sum.AVERAGE:
        whole = np.rint(whole / times)
    return whole + 0.0 if (times > 0) | (function == Sum.TOTAL) else np.inf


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
        each[12],
        each[13],
        each[14],
        each[15],
        each[16],
        each[17],
        each[18],
    )


@compiled
def _row(rows: int, number: int) -> Any:
    return int64(uint32s(rows)[number]) if rows else number


@compiled
def _lines_of(offsets: int, row: int) -> Any:
    return int64(uint32s(offsets)[row]), int64(uint32s(offsets)[row + 1])


@compiled
def _recent_lines(history: History, row: int) -> Any:
    """Less those before the window. Most windows are recent, so it looks from the end."""
    start, end = _lines_of(history.offsets, row)
    first = end if history.least else start
    while first > start and _stamp(history, first - 1) >= history.least:
        first -= 1
    return first, end


@compiled
def _mark(history: History, line: int) -> Any:
    return code_at(history.marks, history.mark_width, line)


@compiled
def _counts(history: History, line: int) -> Any:
    return _passes(history, line) and (not history.has_refunds or _mark(history, line) & PURCHASE)


@compiled
def _passes(history: History, line: int) -> Any:
    is_inside = int64(uint64(_stamp(history, line) - history.least) < uint64(history.span))
    if history.tested:
        return is_inside & int64(code_at(history.tested, history.tested_width, line) == history.wanted)
    return is_inside & has_bit(words(history.bits), line) if history.bits else is_inside


@compiled
def _fetch_ahead(history: History, rows: int, count: int, number: int) -> None:
    """Rows lie far apart, so each would otherwise wait for memory twice."""
    prefetch(history.offsets + 4 * _row(rows, min(number + 2 * _AHEAD, count - 1)))
    start, end = _lines_of(history.offsets, _row(rows, min(number + _AHEAD, count - 1)))
    for line in (end - 1 if history.least else start, end - 1):
        prefetch(history.stamps + line * history.stamp_width)
        prefetch(history.tested + line * history.tested_width)
        prefetch(history.codes + line * history.code_width)
        prefetch(history.marks + line * history.mark_width * history.has_refunds)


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
    return second + DAY_SECONDS - 1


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
