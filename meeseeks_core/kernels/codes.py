"""The numbers that the kernels and their callers agree on.

A set of a part's rows is passed as an address and a length: that many 32-bit rows or, if the length is
`BITSET`, a bit for each of the part's rows. A table is such pairs: for each of some sets, one for each part.
A register is numbered from 0, and `~register` stands for its complement.
"""

from enum import IntEnum
from typing import NamedTuple

BITSET = -1
DAY_SECONDS = 86_400
INSTRUCTION_WORDS = 7  # its code and six arguments
OPERANDS = 4  # the registers that one instruction unites
ROWS_FOR_A_CANDIDATE = 256  # looking up more of a part's rows takes longer than going through its bits
SLOT_WORDS = 4  # of a hash table of postings: a key's hash, its check, its offset and its length
SLACK = 4  # how far past its end a list of rows may be written
LISTED_WORDS = 512  # of a bitset, whose rows are listed at once
BLOCK_ROOM = 64 * LISTED_WORDS + SLACK

# The mark of an event's line: three flags, and above them how many lines of its order are before it.
PURCHASE = 1  # it is no refund, and refunds have not undone its order
KEYED = 2
OWN_TIME = 4  # its time is not its order's
LEAD_SHIFT = 3


class Instruction(IntEnum):
    NARROW = 0  # table, sets: only the rows in these sets can be counted
    LOAD = 1  # table, sets, register: the union of the sets
    UNITE = 2  # four registers, register: their union
    COUNT = 3  # four registers, whether to invert, result: the size of their union
    STORE = 4  # the same, and the bits are written to the part's place in the table of outputs


class RowCodes(NamedTuple):
    """A section's codes by row. A column is an address, and the width of its numbers in bytes."""

    codes: int = 0
    code_width: int = 0
    known: int = 0  # a code from here on stands for no value
    offsets: int = 0  # where each row's codes begin,
    offset_width: int = 0
    each: int = 0  # or else how many every row has
    marks: int = 0  # of events, whose purchases alone count
    mark_width: int = 0


ROW_CODES_WORDS = len(RowCodes._fields)


class Sum(IntEnum):
    COUNT = 0
    TOTAL = 1
    AVERAGE = 2
    LARGEST = 3


class History(NamedTuple):
    """Some lines of a section. A column is an address, and the width of its codes in bytes."""

    bits: int  # a bit for each line, or 0 for all
    offsets: int  # where each row's lines begin
    marks: int
    mark_width: int
    stamps: int
    stamp_width: int
    codes: int  # of the property that keys come from
    code_width: int
    keys: int  # of each code
    origin: int  # the second from which stamps count
    odd_days: int  # the first second of each day that is not 24 hours long, and the first after it
    odd_day_count: int
    least: int  # of the stamps that count
    span: int  # how many stamps from there on do
    section: int  # equal for two histories of one field
    tested: int  # a column, in place of the bits, or 0
    tested_width: int
    wanted: int  # the code that a line must have in it
    has_refunds: int  # or 0 if every line is a purchase, which spares reading the marks
