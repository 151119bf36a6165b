"""Reading a list: immutable pieces of added and removed entries, where the latest word on an entry holds."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.index import fingerprints, programs, roaring, rowsets, texts
from meeseeks_core.index.column import Column
from meeseeks_core.index.fingerprints import Fingerprints
from meeseeks_core.index.programs import Extent
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import NOBODY_AT_ALL, Materialized, Selection, all_of, any_of
from meeseeks_core.storage.arrays import Array, Positions
from meeseeks_core.storage.bundles import Bundle, Section
from meeseeks_core.storage.metadata import Key
from meeseeks_core.storage.tasks import Task, together

ENTRIES = "entries"
# The sections whose matches a piece has stored, as a bitmap for each of the signs.
MATCHED = Key[list[str]]("matched")
SIGNS = "+-"
# An entry whose person was erased has no text, and still matches.
SCHEMA = pl.Schema({"hash": pl.UInt64, "check": pl.UInt32, "text": pl.String, "present": pl.Boolean})


def members(pieces: list[Bundle], keyed: Column) -> Task[Selection]:
    """The rows whose keys, in this field, are on the list."""
    by_token = {piece.token: piece for piece in pieces}

    def read(section: Section, tokens: list[str]) -> Task[Sequence[Sequence[RowSet]]]:
        return together(_matches(by_token[token], section) for token in tokens)

    def assemble(pairs: list[Sequence[RowSet]]) -> list[Materialized]:
        return [keyed.holding([pair[sign] for pair in pairs]) for sign in (0, 1)]

    later: list[Selection] = []
    removed_since: Selection = NOBODY_AT_ALL
    for added, removed in reversed((yield from keyed.load(list(by_token), read, _weigh, assemble))):
        later.append(all_of([added, ~removed_since]))
        removed_since = any_of([removed_since, removed]) if removed.size else removed_since
    return any_of(later)


def on_several(lists: list[list[Bundle]], times: int, keyed: Column, extent: Extent) -> Task[Selection]:
    """The rows that are on at least so many of these lists."""
    found = yield from together(members(each, keyed) for each in lists)
    if times == 1:
        return any_of(found)
    tallies = [np.zeros(size, np.min_scalar_type(len(lists))) for size in extent.sizes]
    for each in found:
        for tally, rows in zip(tallies, programs.materialize(each, extent).sets, strict=True):
            tally[rows.rows()] += 1
    return Materialized([rowsets.from_mask(tally >= times) for tally in tallies])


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


def match(keyed: Section, prints: Fingerprints, present: NDArray[np.bool_]) -> Task[tuple[RowSet, RowSet]]:
    """The rows that a piece's entries add, and those that they remove."""
    places, rows = yield from fingerprints.find(keyed, prints)
    return _by_sign(rows, present[places], keyed.rows)


def _matches(piece: Bundle, keyed: Section) -> Task[Sequence[RowSet]]:
    section = yield from piece.section(ENTRIES)
    if keyed.key in (section.metadata.get(MATCHED) or ()):
        blobs = yield from section.fetch([f"{keyed.key}{sign}" for sign in SIGNS])
        return [roaring.unpack(keyed.rows, blob) for blob in blobs]
    if section.rows <= keyed.rows:  # the keys of the shorter are looked for in the longer
        prints = yield from fingerprints.read(section)
        return (yield from match(keyed, prints, (yield from Array(section, "present").whole())))
    rows, entries = yield from fingerprints.find(section, (yield from fingerprints.read(keyed)))
    return _by_sign(rows, (yield from Array(section, "present", keep=True).take(entries)), keyed.rows)


def _by_sign(rows: Positions, added: NDArray[np.bool_], size: int) -> tuple[RowSet, RowSet]:
    return rowsets.from_rows(rows[added], size), rowsets.from_rows(rows[~added], size)


def _weigh(pair: Sequence[RowSet]) -> int:
    return sum(map(rowsets.size_in_bytes, pair))
