"""The loops that must be compiled, as functions to call. `loops` and `algebra` have their source."""

from meeseeks_core.kernels.codes import BITSET, OPERANDS, ROWS_FOR_A_CANDIDATE, SLOT_WORDS, Instruction
from meeseeks_core.kernels.loading import Kernel, address_of, load
from meeseeks_core.kernels.threads import in_parallel, on_every_core

count_overlaps = Kernel("count_overlaps")
evaluate = Kernel("evaluate")
fill_postings = Kernel("fill_postings")
keep_ranks = Kernel("keep_ranks")

# These take less time than giving up the interpreter's lock and waiting to get it back.
decode_roaring = Kernel("decode_roaring", is_brief=True)
fill_slots = Kernel("fill_slots", is_brief=True)
find_postings = Kernel("find_postings", is_brief=True)
list_rows = Kernel("list_rows", is_brief=True)

__all__ = [
    "BITSET",
    "OPERANDS",
    "ROWS_FOR_A_CANDIDATE",
    "SLOT_WORDS",
    "Instruction",
    "address_of",
    "in_parallel",
    "load",
    "on_every_core",
]
