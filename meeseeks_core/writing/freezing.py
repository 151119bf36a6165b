"""Making a list of the people who match now, about a part's worth at a time."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from meeseeks_core.errors import SnapshotExpired
from meeseeks_core.execute.parts import PartReader
from meeseeks_core.index import rowsets
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.query import QueryLike
from meeseeks_core.reading.rows import Members
from meeseeks_core.reading.view import Handle, View
from meeseeks_core.spec import ID
from meeseeks_core.storage.catalog import Version
from meeseeks_core.storage.manifest import Manifest, Piece
from meeseeks_core.storage.tasks import together
from meeseeks_core.writing import building, lists
from meeseeks_core.writing.draft import Progress
from meeseeks_core.writing.lists import ListReport, ListWriter
from meeseeks_core.writing.specifying import clean_name


def freeze(handle: Handle, name: str, query: QueryLike, progress: Progress | None) -> ListReport:
    catalog, name = handle.catalog, clean_name(name, "list")
    with View(handle, catalog.existing(handle.name)).pinned() as view, catalog.uploads() as uploads:
        lists.require_unused(view.manifest, name)
        writer, size, pieces = ListWriter(view, uploads), view.select(query).size, list[Piece]()
        for batch in _batches(view.members(query)):
            ids = pl.concat(view.run(together(part.take(ID, rows.rows()) for part, rows in batch)))
            entries = lists.distinct(lists.hashed_entries(ids, ID, view.spec, present=True))
            pieces.append(writer.upload_piece(entries, ID.id, _matches(view, dict(batch))))
            if progress:
                progress(sum(piece.rows for piece in pieces), size)
        frozen = replace(lists.new_list(name, ID), size=size, pieces=tuple(pieces))

        def apply(version: Version) -> Manifest:
            now, then = version.manifest, view.manifest
            is_rekeyed = lists.keying(frozen, now.spec) != lists.keying(frozen, then.spec)
            if is_rekeyed or (now.id, now.erasures) != (then.id, then.erasures):
                raise SnapshotExpired("The people changed while the list was being made. Start it again.")
            lists.require_unused(now, name)
            return lists.with_list(now, frozen)

        catalog.commit(handle.name, apply)
    catalog.collector.keep_collecting()
    return ListReport(read=size, matched=size, unknown=0, duplicates=0, changed=size, size=size)


def _batches(members: Members) -> Iterator[Members]:
    batch: list[tuple[PartReader, RowSet]] = []
    filled = 0.0
    for reader, rows in members:
        share = building.fullness_of(reader.part, len(rows))
        if batch and filled + share > 1:
            yield batch
            batch, filled = [], 0
        if rows:
            batch.append((reader, rows))
            filled += share
    if batch:
        yield batch


def _matches(view: View, batch: dict[PartReader, RowSet]) -> lists.Matches:
    """No search is needed: any other row with one of these IDs is dead, and stays so."""
    sections = view.run(view.sections(ID))
    return {
        section.key: (batch.get(part, rowsets.NOBODY), rowsets.NOBODY)
        for part, section in zip(view.parts, sections, strict=True)
    }
