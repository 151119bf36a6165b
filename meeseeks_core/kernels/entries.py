"""What people did in the days after each one's entry. Every argument is a 64-bit number, or an address."""

from numba import int64

from meeseeks_core.kernels.codes import DAY_SECONDS, PURCHASE
from meeseeks_core.kernels.lanes import code_at
from meeseeks_core.kernels.pointers import floats, uint32s, words


def sum_after_entry(
    lines: int, count: int, columns: int, figures: int, days: int, rows: int, firsts: int, totals: int
) -> int:
    """Writes how many people have one of these lines in their days, and then each one's row.

    It also writes the day of their first purchase, or `days` with only refunds, and their total. `columns` is
    the rows' offsets, the stamps and their width, each row's record and its width, and each record's second.
    """
    own, sums = words(columns), words(figures)
    offsets, entered, row, latest, people = uint32s(own[0]), words(own[5]), 0, -1, 0
    for number in range(count):
        line = int64(uint32s(lines)[number])
        while offsets[row + 1] <= line:
            row += 1
        stamp = code_at(own[1], own[2], line)
        since = (stamp >> 1) - entered[code_at(own[3], own[4], row)]
        lasts = (stamp & 1) * (DAY_SECONDS - 1)  # a bare day lasts until its end
        if since + lasts < 0 or since > days * DAY_SECONDS:
            continue
        if row != latest:
            uint32s(rows)[people + 1], words(firsts)[people], floats(totals)[people] = row, days, 0.0
            people, latest = people + 1, row
        floats(totals)[people - 1] += floats(sums[4])[code_at(sums[2], sums[3], line)]
        if code_at(sums[0], sums[1], line) & PURCHASE:
            words(firsts)[people - 1] = min(words(firsts)[people - 1], max(since, 0) // DAY_SECONDS, days - 1)
    uint32s(rows)[0] = people
    return 0
