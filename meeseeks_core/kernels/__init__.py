"""The loops that must be compiled, as functions to call. `compiling` lists their source modules."""

from meeseeks_core.kernels.codes import (
    BITSET,
    BLOCK_ROOM,
    DAY_SECONDS,
    KEYED,
    LEAD_SHIFT,
    OPERANDS,
    OWN_TIME,
    PURCHASE,
    ROWS_FOR_A_CANDIDATE,
    SLACK,
    SLOT_WORDS,
    History,
    Instruction,
    RowCodes,
    Sum,
)
from meeseeks_core.kernels.loading import Kernel, KernelTable, address_of, load
from meeseeks_core.kernels.threads import in_parallel, on_every_core

add_by_time = Kernel("add_by_time")
count_codes = Kernel("count_codes")
count_overlaps = Kernel("count_overlaps")
count_values = Kernel("count_values")
encode_texts = Kernel("encode_texts")
evaluate = Kernel("evaluate")
fill_postings = Kernel("fill_postings")
judge_by_person = Kernel("judge_by_person")
judge_sums = Kernel("judge_sums")
keep_chosen = Kernel("keep_chosen")
keep_ranges = Kernel("keep_ranges")
keep_ranks = Kernel("keep_ranks")
mark_buyers = Kernel("mark_buyers")
mark_postings = Kernel("mark_postings")
mark_rows = Kernel("mark_rows")
rank_people = Kernel("rank_people")
spell_quartets = Kernel("spell_quartets")
splice = Kernel("splice")
sum_after_entry = Kernel("sum_after_entry")
sum_groups = Kernel("sum_groups")

add_up = Kernel("add_up")
count_keys = Kernel("count_keys")
find_ends = Kernel("find_ends")
add_up_all = Kernel("add_up_all")
find_unfollowed = Kernel("find_unfollowed")
follow = Kernel("follow")
mark_lines = Kernel("mark_lines")

# These take less time than giving up the interpreter's lock and waiting to get it back.
decode_roaring = Kernel("decode_roaring", is_brief=True)
fill_slots = Kernel("fill_slots", is_brief=True)
find_codes = Kernel("find_codes", is_brief=True)
find_postings = Kernel("find_postings", is_brief=True)
list_rows = Kernel("list_rows", is_brief=True)

__all__ = [
    "BITSET",
    "BLOCK_ROOM",
    "DAY_SECONDS",
    "KEYED",
    "LEAD_SHIFT",
    "OPERANDS",
    "OWN_TIME",
    "PURCHASE",
    "ROWS_FOR_A_CANDIDATE",
    "SLACK",
    "SLOT_WORDS",
    "History",
    "Instruction",
    "KernelTable",
    "RowCodes",
    "Sum",
    "address_of",
    "in_parallel",
    "load",
    "on_every_core",
]
