"""Erasing a person from a dataset: live and dead rows, lists, replaced bundles, caches and Redis's files."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from meeseeks_core.columns import fingerprints, texts
from meeseeks_core.errors import BadInput
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.base import text_series
from meeseeks_core.fields.email import bare_addresses
from meeseeks_core.fields.identity import IDENTITY
from meeseeks_core.fields.keyed import Keyed
from meeseeks_core.keeping import inventory
from meeseeks_core.keeping.inventory import Accounts
from meeseeks_core.keeping.persistence import rewrite_files
from meeseeks_core.reading import lists
from meeseeks_core.reading.parts import PartReader
from meeseeks_core.reading.view import View
from meeseeks_core.spec import ID, Spec
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.catalog import Catalog
from meeseeks_core.storage.manifest import Manifest, StoredList
from meeseeks_core.writing.draft import Draft
from meeseeks_core.writing.lists import ListWriter, hashed_entries

if TYPE_CHECKING:
    from meeseeks_core.database import Database

PATIENCE_SECONDS = 60.0  # for long reads of the old data; after it they fail with SnapshotExpired


@dataclass(frozen=True)
class ErasureReport:
    rows: int  # that held the person, earlier versions included
    lists: tuple[str, ...]  # that still match the person, but no longer spell them out
    unreached: tuple[str, ...]  # servers whose files could not be rewritten, and why


def traces(view: View, person: str | int) -> list[str]:
    """The ID, and every email address and phone number in any stored version of the profile."""
    found = _id(view, person).to_list()
    keyed = [field for field in view.spec.stored_fields if isinstance(kind_of(field), Keyed)]
    for part, rows in _rows_of(view, person):
        for cells in view.run(part.frame(keyed, rows)):
            for column in cells.struct.unnest() if cells.dtype == pl.Struct else [cells]:
                found += [text.strip() for text in column.drop_nulls() if not text.startswith("?")]
    bare = bare_addresses(text_series(found)).to_list()  # others know `Ann <a@example.com>` by the address
    return list(dict.fromkeys([*found, *bare]))


def erase(db: Database, person: str | int, known_traces: Iterable[str]) -> ErasureReport:
    # The lists go with the delete: once the rows are gone, a second try could not learn the addresses.
    with db.drafting(must_exist=True) as draft:
        blanking = _Blanking(text_series([*traces(draft.before, person), *known_traces]))
        held = list(_rows_of(draft.before, person))
        for part, rows in held:
            draft.kill(part, rows)
        draft.steps.append(partial(blanking.apply, draft))
    with db.drafting(must_exist=True) as draft:
        draft.rewrite([part for part, _ in _rows_of(draft.before, person)])
    catalog = db.source.catalog
    for _ in range(2):  # again if a list that was being frozen turns out to have the person
        _outwait_old_bundles(catalog)
        inventory.sweep(catalog)
        with db.drafting(must_exist=True) as draft:  # last, when no reader can cache old data again
            draft.steps += partial(blanking.apply, draft), _count_erasure
        if not blanking.found_text:
            break
    catalog.read(db.name)
    unreached = rewrite_files(catalog.shards.membership.servers.values())
    return ErasureReport(
        sum(len(rows) for _, rows in held), tuple(blanking.matching.values()), tuple(unreached)
    )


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


def _count_erasure(manifest: Manifest) -> Manifest:
    return replace(manifest, erasures=manifest.erasures + 1)


class _Blanking:
    """Takes a person's ID and addresses out of every list's entries."""

    def __init__(self, traces: pl.Series) -> None:
        self._traces = traces
        self.matching: dict[str, str] = {}  # the names of the lists that have the person, by ID
        self.found_text = False  # the last time that it was applied

    def apply(self, draft: Draft, manifest: Manifest) -> Manifest:
        blanked = tuple(self._blank(draft, stored, manifest.spec) for stored in manifest.lists)
        self.found_text = blanked != manifest.lists
        return replace(manifest, lists=blanked)

    def _blank(self, draft: Draft, stored: StoredList, spec: Spec) -> StoredList:
        theirs = _fingerprints(stored, spec, self._traces)
        if draft.lists.holds(stored, theirs).any():
            self.matching[stored.id] = stored.name
        return _without_text(draft.lists, stored, theirs) if _spells(draft, stored, theirs) else stored


def _fingerprints(stored: StoredList, spec: Spec, traces: pl.Series) -> pl.DataFrame:
    return hashed_entries(traces, spec.field(stored.match_on), spec, present=True).select("hash", "check")


def _spells(draft: Draft, stored: StoredList, theirs: pl.DataFrame) -> bool:
    """An entry that was taken off a list is still spelled out in its pieces."""
    run, wanted = draft.before.run, fingerprints.sort(theirs)
    for piece in draft.lists.bundles(stored.pieces):
        section = run(piece.section(lists.ENTRIES))
        entries = np.unique(run(fingerprints.find(section, wanted))[1])
        if len(entries) and run(texts.take(section, "text", entries)).count():
            return True
    return False


def _without_text(writer: ListWriter, stored: StoredList, theirs: pl.DataFrame) -> StoredList:
    marked = writer.entries(stored.pieces).join(
        theirs.unique().with_columns(is_theirs=True), on=["hash", "check"], how="left"
    )
    text = pl.when(pl.col("is_theirs").is_null()).then("text")
    return writer.replaced(stored, marked.with_columns(text=text).drop("is_theirs"))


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
