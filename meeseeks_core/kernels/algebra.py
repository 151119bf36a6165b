"""Set algebra on a part's rows. Every argument is a 64-bit number, and memory is passed by its address.

Threads run the same kernel, and each takes the next part until none is left. A register is a part's worth
of bits, 120 KB at most, so a whole query's work stays in the core's own cache.
"""

from typing import Any

from meeseeks_core.kernels.codes import BITSET, INSTRUCTION_WORDS, ROWS_FOR_A_CANDIDATE, Instruction
from meeseeks_core.kernels.pointers import (
    compiled,
    count_ones,
    fill,
    has_bit,
    prefetch,
    set_bit,
    take_next,
    uint8s,
    uint32s,
    words,
    words_for,
)

_PAIR = 16  # the bytes of a set's address and length
_FETCHED_BYTES = 1024


def evaluate(program: int, scratch: int) -> int:
    """Runs instructions on each part. `programs.Program` lays out both arguments."""
    header = words(program)
    parts, sizes, registers, width = header[1], words(header[2]), header[3], header[4]
    instructions, outputs, results = header[5], header[6], words(header[7])
    bound = words(scratch)  # where each register's bits are: in its own memory, or in a stored bitset
    memory = scratch + 8 * width * (registers // width + 1)
    candidates, seen = uint32s(memory + 8 * width * registers), memory + 8 * width * (registers + 1)
    is_seen_clear = False
    while True:
        part = take_next(program)
        if part >= parts:
            return 0
        rows, narrowed_by = sizes[part], 0
        for number in range(instructions):
            at = words(program + 8 * (8 + number * INSTRUCTION_WORDS))
            if at[0] == Instruction.NARROW:
                if not is_seen_clear:
                    fill(words(seen), width, 0)
                    is_seen_clear = True
                found = _list_candidates(at[1] + _PAIR * part, at[2], parts, rows, candidates, words(seen))
                if found == 0:
                    break
                if found > 0:  # from here on, a bit stands for a candidate and not for a row
                    rows, narrowed_by = found, at[1]
            elif at[0] == Instruction.LOAD:
                sets, own = at[1] + _PAIR * part, memory + 8 * width * at[3]
                bound[at[3]] = own
                if not narrowed_by:
                    bound[at[3]] = _load(sets, at[2], parts, words_for(rows), own)
                elif narrowed_by == at[1]:
                    fill(words(own), words_for(rows), -1)
                else:
                    _look_up(sets, at[2], parts, candidates, rows, words(own))
            elif at[0] == Instruction.UNITE:
                own = memory + 8 * width * at[5]
                _unite(at, bound, 0, words(own), words_for(rows))
                bound[at[5]] = own
            elif at[0] == Instruction.COUNT:
                united = _count(at, bound, rows)
                results[at[6] * parts + part] = rows - united if at[5] else united
            else:
                bits, length = words(words(outputs)[2 * (at[6] * parts + part)]), words_for(rows)
                _unite(at, bound, -at[5], bits, length)
                bits[length - 1] &= _last_word(rows)
                results[at[6] * parts + part] = _count_both(bits, bits, length)


def count_overlaps(
    counter: int, table: int, sets: int, scope: int, few: int, sizes: int, parts: int, out: int
) -> int:
    """How many rows each set shares with a scope, by set and part.

    `scope` is a table of its bits. `few` is the same or, where there are few of them, its rows.
    """
    while True:
        part = take_next(counter)
        if part >= parts:
            return 0
        bits, listed = words(words(scope)[2 * part]), words(few + _PAIR * part)
        length, last = words_for(words(sizes)[part]), (sets - 1) * parts + part
        for group in range((sets + 3) >> 2):  # memory serves four sets at a time faster than one
            a = 4 * group * parts + part
            places = a, min(a + parts, last), min(a + 2 * parts, last), min(a + 3 * parts, last)
            shortest = longest = words(table)[2 * a + 1]
            for place in places:
                own = words(table)[2 * place + 1]
                shortest, longest = min(shortest, own), max(longest, own)
            if shortest != BITSET:
                _count_four_lists(table, places, bits, shortest, words(out))
            elif longest == BITSET and listed[1] == BITSET and a < last:
                _count_four_bitsets(table, places, bits, length, words(out))
            else:
                for number in range(min(4, sets - 4 * group)):
                    place = a + number * parts
                    words(out)[place] = _overlap(words(table + _PAIR * place), bits, listed, length)


@compiled
def _overlap(pair: Any, bits: Any, listed: Any, length: int) -> Any:
    if pair[1] != BITSET:
        return _count_listed(uint32s(pair[0]), pair[1], bits)
    if listed[1] != BITSET:
        return _count_listed(uint32s(listed[0]), listed[1], words(pair[0]))
    return _count_both(words(pair[0]), bits, length)


@compiled
def _count_four_lists(table: int, places: Any, bits: Any, shortest: int, out: Any) -> None:
    a, b = uint32s(words(table)[2 * places[0]]), uint32s(words(table)[2 * places[1]])
    c, d = uint32s(words(table)[2 * places[2]]), uint32s(words(table)[2 * places[3]])
    w = x = y = z = 0
    for index in range(shortest):
        w, x = w + has_bit(bits, a[index]), x + has_bit(bits, b[index])
        y, z = y + has_bit(bits, c[index]), z + has_bit(bits, d[index])
    for place, count in ((places[0], w), (places[1], x), (places[2], y), (places[3], z)):
        pair = words(table + _PAIR * place)
        out[place] = count + _count_listed(uint32s(pair[0] + 4 * shortest), pair[1] - shortest, bits)


@compiled
def _count_four_bitsets(table: int, places: Any, bits: Any, length: int, out: Any) -> None:
    a, b = words(words(table)[2 * places[0]]), words(words(table)[2 * places[1]])
    c, d = words(words(table)[2 * places[2]]), words(words(table)[2 * places[3]])
    w = x = y = z = 0
    for place in range(length):
        word = bits[place]
        w, x = w + count_ones(a[place] & word), x + count_ones(b[place] & word)
        y, z = y + count_ones(c[place] & word), z + count_ones(d[place] & word)
    out[places[0]], out[places[1]], out[places[2]], out[places[3]] = w, x, y, z


@compiled
def _fetch_start(pair: int) -> None:
    """Of the next set. A list is often over before the processor has learned to read ahead in it."""
    for offset in range(0, min(4 * words(pair)[1], _FETCHED_BYTES), 64):
        prefetch(words(pair)[0] + offset)


@compiled
def _load(sets: int, count: int, parts: int, length: int, own: int) -> int:
    """The address of the union of some sets. A lone bitset is used where it lies."""
    if count == 1 and words(sets)[1] == BITSET:
        return int(words(sets)[0])
    bits, kept, first, second = words(own), 0, 0, 0
    for place in range(count):  # three bitsets at a time, which memory serves faster than one
        pair = words(sets + _PAIR * parts * place)
        if pair[1] != BITSET:
            continue
        if second:
            _add_bitsets(bits, kept, words(first), words(second), words(pair[0]), length)
            kept, first, second = -1, 0, 0
        else:
            first, second = pair[0], first
    if first:
        _add_bitsets(bits, kept, words(first), words(first), words(second if second else first), length)
    elif not kept:
        fill(bits, length, 0)
    for place in range(count):
        pair = words(sets + _PAIR * parts * place)
        _fetch_start(sets + _PAIR * parts * min(place + 1, count - 1))
        _add_listed(uint32s(pair[0]), pair[1], own)
    return own


@compiled
def _add_listed(rows: Any, length: int, bits: int) -> None:
    """A byte at a time, so that a row seldom has to wait for its neighbour's store."""
    for index in range(length):
        uint8s(bits)[rows[index] >> 3] |= 1 << (rows[index] & 7)


@compiled
def _add_bitsets(bits: Any, kept: int, a: Any, b: Any, c: Any, length: int) -> None:
    for place in range(length):
        bits[place] = bits[place] & kept | a[place] | b[place] | c[place]


@compiled
def _operand(register: int, bound: Any) -> tuple[Any, int]:
    """Its bits, and the word that inverts them if it stands for a complement."""
    flip = register >> 63
    return words(bound[register ^ flip]), flip


@compiled
def _unite(at: Any, bound: Any, flip: int, bits: Any, length: int) -> None:
    (a, w), (b, x) = _operand(at[1], bound), _operand(at[2], bound)
    (c, y), (d, z) = _operand(at[3], bound), _operand(at[4], bound)
    for place in range(length):
        bits[place] = (a[place] ^ w | b[place] ^ x | c[place] ^ y | d[place] ^ z) ^ flip


@compiled
def _count(at: Any, bound: Any, rows: int) -> Any:
    (a, w), (b, x) = _operand(at[1], bound), _operand(at[2], bound)
    (c, y), (d, z) = _operand(at[3], bound), _operand(at[4], bound)
    last = words_for(rows) - 1
    total = count_ones((a[last] ^ w | b[last] ^ x | c[last] ^ y | d[last] ^ z) & _last_word(rows))
    for place in range(last):
        total += count_ones(a[place] ^ w | b[place] ^ x | c[place] ^ y | d[place] ^ z)
    return total


@compiled
def _last_word(rows: int) -> int:
    """The bits of it that stand for rows."""
    return ~(-2 << (rows - 1 & 63))


@compiled
def _count_both(some: Any, others: Any, length: int) -> int:
    total = 0
    for place in range(length):
        total += count_ones(some[place] & others[place])
    return total


@compiled
def _count_listed(rows: Any, length: int, bits: Any) -> int:
    total = 0
    for index in range(length):
        total += has_bit(bits, rows[index])
    return total


@compiled
def _list_candidates(sets: int, count: int, parts: int, size: int, candidates: Any, seen: Any) -> int:
    """How many distinct rows these sets have, or -1 if that is too many. `seen` is left clear."""
    total = 0
    for place in range(count):
        length = words(sets + _PAIR * parts * place)[1]
        total += size if length == BITSET else length
    if total > size // ROWS_FOR_A_CANDIDATE:
        return -1
    found = 0
    for place in range(count):
        pair = words(sets + _PAIR * parts * place)
        for index in range(pair[1]):
            row = uint32s(pair[0])[index]
            candidates[found] = row
            found += 1 - has_bit(seen, row)
            set_bit(seen, row)
    for index in range(found):
        seen[candidates[index] >> 6] = 0
    return found


@compiled
def _look_up(sets: int, count: int, parts: int, candidates: Any, found: int, bits: Any) -> None:
    """Sets the bit of each candidate that is in one of these sets, whose rows must ascend."""
    fill(bits, words_for(found), 0)
    for place in range(count):
        pair = words(sets + _PAIR * parts * place)
        address, length = pair[0], pair[1]
        if length == BITSET:
            for index in range(found):
                bits[index >> 6] |= has_bit(words(address), candidates[index]) << (index & 63)
        elif length:
            for index in range(found):
                bits[index >> 6] |= _is_listed(uint32s(address), length, candidates[index]) << (index & 63)


@compiled
def _is_listed(rows: Any, length: int, row: int) -> int:
    start = 0
    while length > 1:
        half = length >> 1
        start += half if rows[start + half] <= row else 0
        length -= half
    return int(rows[start] == row)
