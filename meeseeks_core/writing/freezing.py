"""Making a list of the people who match now, about a part's worth at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import polars as pl

from meeseeks_core.errors import SnapshotExpired
from meeseeks_core.execute.parts import PartReader
from meeseeks_core.index import rowsets
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.query import QueryLike
from meeseeks_core.reading.rows import MembersByPart
from meeseeks_core.reading.view import Handle, View
from meeseeks_core.spec import ID
from meeseeks_core.storage.catalog import Version
from meeseeks_core.storage.manifest import Manifest, Piece
from meeseeks_core.storage.tasks import together
from meeseeks_core.writing import building, lists
from meeseeks_core.writing.draft import Progress
from meeseeks_core.writing.lists import ListReport, ListWriter
from meeseeks_core.writing.specifying import clean_name


def freeze(
    handle: Handle,
    name: str,
    query: QueryLike,
    progress: Progress | None,
    before_commit: Callable[[str], None] | None,
) -> ListReport:
    catalog, name = handle.catalog, clean_name(name, "list")
    with View(handle, catalog.existing(handle.name)).pinned() as view, catalog.uploads() as uploads:
        lists.require_unused(view.manifest, name)
        size, pieces = view.select(query).size, pieces_of(view, ListWriter(view, uploads), query, progress)
        frozen = replace(lists.new_list(name, ID), size=size, pieces=pieces)
        if before_commit:
            before_commit(frozen.id)

        def apply(version: Version) -> Manifest:
            require_same_people(now := version.manifest, view.manifest)
            lists.require_unused(now, name)
            return lists.with_list(now, frozen)

        catalog.commit(handle.name, apply)
    catalog.collector.keep_collecting()
    return ListReport(read=size, matched=size, unknown=0, duplicates=0, changed=size, size=size)


def pieces_of(
    view: View, writer: ListWriter, query: QueryLike, progress: Progress | None = None
) -> tuple[Piece, ...]:
    pieces = list[Piece]()
    for batch in _batches(view.members(query)):
        ids = pl.concat(view.run(together(part.take(ID, rows.rows()) for part, rows in batch)))
        entries = lists.distinct(lists.hashed_entries(ids, ID, view.spec, present=True))
        pieces.append(writer.upload_piece(entries, ID.id, _matches(view, dict(batch))))
        if progress:
            progress(sum(piece.rows for piece in pieces), view.select(query).size)
    return tuple(pieces)


def require_same_people(now: Manifest, then: Manifest) -> None:
    """IDs that were read then may since have been erased, or be keyed otherwise."""
    if (now.id, now.erasures, now.spec.id_kind) != (then.id, then.erasures, then.spec.id_kind):
        raise SnapshotExpired("The people changed while the list was being made. Start it again.")


def _batches(members: MembersByPart) -> Iterator[MembersByPart]:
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
