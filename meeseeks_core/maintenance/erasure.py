"""Erasing a person from a dataset: live and dead rows, lists, replaced bundles, caches and Redis's files."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from meeseeks_core.errors import BadInput
from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields.base import text_series
from meeseeks_core.fields.email import bare_addresses
from meeseeks_core.fields.identity import IDENTITY
from meeseeks_core.index import fingerprints
from meeseeks_core.maintenance import inventory
from meeseeks_core.maintenance.erased import Erased
from meeseeks_core.maintenance.inventory import Accounts
from meeseeks_core.maintenance.persistence import rewrite_files
from meeseeks_core.maintenance.traces import Traces
from meeseeks_core.reading.addresses import key_fields
from meeseeks_core.reading.view import View
from meeseeks_core.spec import ID, Spec
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.catalog import Catalog
from meeseeks_core.storage.manifest import Manifest, Piece, StoredList
from meeseeks_core.writing.draft import Draft, Drafting
from meeseeks_core.writing.lists import ListWriter

PATIENCE_SECONDS = 60.0  # for long reads of the old data; after it they fail with SnapshotExpired


@dataclass(frozen=True)
class ErasureReport:
    rows: int  # that held the person, earlier versions included
    lists: tuple[str, ...]  # that still match the person, but no longer spell them out
    unreached: tuple[str, ...]  # servers whose files could not be rewritten, and why


def traces(view: View, person: str | int, known: Iterable[str] = ()) -> list[str]:
    """The ID, then each address that is known or in a stored version of the profile, and is nobody else's."""
    [own_id], found = _id(view, person), list(known)
    for part, rows in _rows_of(view, person):
        found += spellings(view.run(part.frame(key_fields(view.spec), rows)))
    return list(dict.fromkeys([own_id, *_unshared(view, person, found)]))


def spellings(cells: pl.DataFrame) -> list[str]:
    """Of the IDs, emails and phones in these stored cells."""
    columns = (each for own in cells for each in (own.struct.unnest() if own.dtype == pl.Struct else [own]))
    found = [text.strip() for column in columns for text in column.drop_nulls() if not text.startswith("?")]
    bare = bare_addresses(text_series(found)).to_list()  # others know `Ann <a@example.com>` by the address
    return [*found, *bare]


def recognise(found: list[str], spec: Spec) -> Traces:
    """From what `traces` gave."""
    return Traces(found[:1], [each for each in found[1:] if each != found[0]], spec)


def note(view: View, person: str | int, known: Iterable[str]) -> list[str]:
    found = traces(view, person, known)
    Erased.now(recognise(found, view.spec).keys).store(view.handle.catalog, view.manifest.id)
    return found


def erase(db: Drafting, person: str | int, known_traces: Iterable[str]) -> ErasureReport:
    # The lists go with the delete: once the rows are gone, a second try could not learn the addresses.
    with db.drafting(must_exist=True) as draft:
        blanking = Blanking(recognise(note(draft.before, person, known_traces), draft.spec))
        held = list(_rows_of(draft.before, person))
        for part, rows in held:
            draft.kill(part, rows)
        draft.steps.append(partial(blanking.apply, draft))
    with db.drafting(must_exist=True) as draft:
        draft.rewrite([part for part, _ in _rows_of(draft.before, person)])
    return erase_from_lists(db, blanking, sum(len(rows) for _, rows in held))


def erase_from_lists(db: Drafting, blanking: Blanking, rows: int = 0) -> ErasureReport:
    """And from all that is no longer part of the dataset: replaced bundles, caches and files."""
    catalog = db.handle.catalog
    for _ in range(2):  # again if a list that was being frozen turns out to have the person
        _outwait_old_bundles(catalog)
        inventory.sweep(catalog)
        with db.drafting(must_exist=True) as draft:  # last, when no reader can cache old data again
            draft.steps += partial(blanking.apply, draft), _count_erasure
        if not blanking.found_text:
            break
    catalog.read(db.handle.name)
    catalog.forget_replaced()
    unreached = rewrite_files(catalog.shards.membership.servers.values())
    return ErasureReport(rows, tuple(blanking.matching.values()), tuple(unreached))


def _id(view: View, person: str | int) -> pl.Series:
    ids = view.entries(ID, [person])
    if ids.has_nulls():
        raise BadInput("Give the ID of the person to erase.")
    return ids


def _rows_of(view: View, person: str | int) -> Iterator[tuple[PartReader, Positions]]:
    """Dead ones too."""
    wanted = fingerprints.of(IDENTITY.keys(_id(view, person), view.spec))
    for part in view.parts:
        _, rows = view.run(fingerprints.find(view.run(part.ids()), wanted))
        if len(rows):
            yield part, np.sort(rows)


def _unshared(view: View, person: str | int, addresses: list[str]) -> list[str]:
    """A family's phone stays the family's."""
    own = {(part.part.token, row) for part, rows in _rows_of(view, person) for row in rows.tolist()}
    shared = {
        addresses[place]
        for field in key_fields(view.spec)
        for part, rows, places in view.find(field, text_series(addresses))
        for row, place in zip(rows.tolist(), places.tolist(), strict=True)
        if (part.part.token, row) not in own
    }
    others = Traces((), shared, view.spec)
    return [each for each in addresses if not others.is_named_by(each)]


def _count_erasure(manifest: Manifest) -> Manifest:
    return replace(manifest, erasures=manifest.erasures + 1)


class Blanking:
    """Takes a person's ID and addresses out of every list's entries."""

    def __init__(self, person: Traces) -> None:
        self._person = person
        self._clean: set[str] = set()  # the tokens of the pieces that have been searched in vain
        self.matching: dict[str, str] = {}  # the names of the lists that have the person, by ID
        self.found_text = False  # the last time that it was applied

    def apply(self, draft: Draft, manifest: Manifest) -> Manifest:
        blanked = tuple(self._blank(draft.lists, stored) for stored in manifest.lists)
        self.found_text = blanked != manifest.lists
        return replace(manifest, lists=blanked)

    def _blank(self, writer: ListWriter, stored: StoredList) -> StoredList:
        if any(self._spells(writer, piece) for piece in stored.pieces):
            stored = writer.replaced(stored, forgetting(stored, writer.entries(stored.pieces), self._person))
        if (
            not stored.second
            and writer.holds(stored, fingerprints.hash_keys(text_series(self._person.keys))).any()
        ):
            self.matching[stored.id] = stored.name
        return stored

    def _spells(self, writer: ListWriter, piece: Piece) -> bool:
        """An entry that was taken off a list is still spelled out in its pieces."""
        if piece.token not in self._clean and not _own_keys(writer.entries((piece,)), self._person):
            self._clean.add(piece.token)
        return piece.token not in self._clean


def forgetting(stored: StoredList, entries: pl.DataFrame, person: Traces) -> pl.DataFrame:
    """A list still matches them, as it may be what keeps them from being contacted. A log does not."""
    blanked = without_text(entries, person)
    return blanked.drop_nulls("text") if stored.second else blanked


def without_text(entries: pl.DataFrame, person: Traces) -> pl.DataFrame:
    """An entry may have matched only by its text, so it takes the fingerprint of the key that it named."""
    if not (own := _own_keys(entries, person)):
        return entries
    theirs = entries[list(own)].with_columns(text=pl.lit(None, pl.String))
    named = theirs.with_columns(*fingerprints.hash_keys(text_series(list(own.values()))))
    as_saved = theirs.join(fingerprints.hash_keys(text_series(person.keys)), on=["hash", "check"], how="semi")
    return pl.concat([named, as_saved, entries.filter(~pl.int_range(pl.len()).is_in(list(own)))])


def _own_keys(entries: pl.DataFrame, person: Traces) -> dict[int, str]:
    """By the places of the entries that name the person."""
    places = person.candidates(entries["text"])
    found = zip(places, map(person.key_of, entries["text"].gather(places)), strict=True)
    return {place: key for place, key in found if key}


def _outwait_old_bundles(catalog: Catalog) -> None:
    """Until what has been replaced is deleted, and each upload under way, which may be a copy, has ended."""
    first, deadline = Accounts.of(catalog), time.monotonic() + PATIENCE_SECONDS
    old = first.leaving | first.pending.keys()

    def are_gone(now: Accounts) -> bool:
        if time.monotonic() < deadline:
            return not old & (now.leaving | now.pending.keys())
        catalog.collector.collect(despite_pins=True)
        # What is still being renewed by now is another dataset's import.
        return not old & now.leaving and not first.pending.items() & now.pending.items()

    inventory.collect_until(catalog, are_gone)
