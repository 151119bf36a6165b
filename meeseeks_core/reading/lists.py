"""Reading a list: immutable pieces of added and removed entries, where the latest word on an entry holds."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pyroaring import BitMap

from meeseeks_core.columns import bitmaps, fingerprints, texts
from meeseeks_core.columns.column import Column
from meeseeks_core.columns.fingerprints import Fingerprints
from meeseeks_core.columns.selections import Held, Selection, all_of, any_of
from meeseeks_core.storage.arrays import Array, Positions
from meeseeks_core.storage.bundles import Bundle, Section
from meeseeks_core.storage.tasks import Task, together

ENTRIES = "entries"
MATCHED = "matched"  # the sections whose matches a piece has stored, as a bitmap for each of the signs
SIGNS = "+-"
# An entry whose person was erased has no text, and still matches.
SCHEMA = pl.Schema({"hash": pl.UInt64, "check": pl.UInt32, "text": pl.String, "present": pl.Boolean})


def members(pieces: list[Bundle], keyed: Column) -> Task[Selection]:
    """The rows whose keys, in this field, are on the list."""
    by_token = {piece.token: piece for piece in pieces}

    def read(section: Section, tokens: list[str]) -> Task[Sequence[Sequence[BitMap]]]:
        return together(_matches(by_token[token], section) for token in tokens)

    def assemble(pairs: list[Sequence[BitMap]]) -> list[Held]:
        return [keyed.holding([pair[sign] for pair in pairs]) for sign in (0, 1)]

    result: Selection = ~keyed.extent.everyone()
    for place, (added, removed) in enumerate((yield from keyed.load(list(by_token), read, _weigh, assemble))):
        result = any_of([all_of([result, ~removed]) if removed.size else result, added]) if place else added
    return result


def holds(pieces: list[Bundle], wanted: Fingerprints) -> Task[NDArray[np.bool_]]:
    result = np.zeros(len(wanted), bool)
    for piece in pieces:
        section = yield from piece.section(ENTRIES)
        places, entries = yield from fingerprints.find(section, wanted)
        result[places] = yield from Array(section, "present").take(entries)
    return result


def entries(pieces: list[Bundle]) -> Task[pl.DataFrame]:
    """The latest word on each entry that these pieces mention."""
    frames = yield from together(map(_entries, pieces))
    merged = pl.concat([SCHEMA.to_frame(), *frames])
    return merged.unique(["hash", "check"], keep="last", maintain_order=True) if len(frames) > 1 else merged


def _entries(piece: Bundle) -> Task[pl.DataFrame]:
    section = yield from piece.section(ENTRIES)
    prints = yield from fingerprints.read(section)
    text = yield from texts.take(section, "text", np.arange(section.rows))
    present = yield from Array(section, "present").whole()
    return pl.DataFrame([prints.hashes, prints.checks, text, present], SCHEMA, orient="col")


def match(keyed: Section, prints: Fingerprints, present: NDArray[np.bool_]) -> Task[tuple[BitMap, BitMap]]:
    """The rows that a piece's entries add, and those that they remove."""
    places, rows = yield from fingerprints.find(keyed, prints)
    return _by_sign(rows, present[places], keyed.rows)


def _matches(piece: Bundle, keyed: Section) -> Task[Sequence[BitMap]]:
    section = yield from piece.section(ENTRIES)
    if keyed.key in section.facts.get(MATCHED, ()):
        return (yield from bitmaps.fetch(section, [f"{keyed.key}{sign}" for sign in SIGNS]))
    if section.rows <= keyed.rows:  # the keys of the shorter are looked for in the longer
        prints = yield from fingerprints.read(section)
        return (yield from match(keyed, prints, (yield from Array(section, "present").whole())))
    rows, entries = yield from fingerprints.find(section, (yield from fingerprints.read(keyed)))
    return _by_sign(rows, (yield from Array(section, "present", keep=True).take(entries)), keyed.rows)


def _by_sign(rows: Positions, added: NDArray[np.bool_], size: int) -> tuple[BitMap, BitMap]:
    return bitmaps.from_rows(rows[added], size), bitmaps.from_rows(rows[~added], size)


def _weigh(pair: Sequence[BitMap]) -> int:
    return sum(map(bitmaps.size_in_bytes, pair))
