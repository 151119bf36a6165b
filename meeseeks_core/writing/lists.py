"""Changing a list. It needs no lease, so an opt-out never waits behind an import."""

import secrets
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.errors import BadInput
from meeseeks_core.execute import lists
from meeseeks_core.fields import key_kind_of
from meeseeks_core.index import fingerprints, roaring, texts
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.reading.view import Handle, View
from meeseeks_core.spec import ID, Field, Spec
from meeseeks_core.storage.bundles import Bundle, BundleDraft, SectionDraft
from meeseeks_core.storage.catalog import Version
from meeseeks_core.storage.collection import Uploads
from meeseeks_core.storage.manifest import PREVIOUS, Manifest, Piece, StoredList
from meeseeks_core.writing import building
from meeseeks_core.writing.batches import one_column
from meeseeks_core.writing.specifying import clean_name

Action = Literal["replace", "add", "remove"]
Matches = dict[str, tuple[RowSet, RowSet]]  # by section, the rows that a piece adds and removes

LONG = 1000  # a piece of this many entries stores its matches
_MERGE_RATIO = 4  # a piece joins the one before it unless that is this many times larger


@dataclass(frozen=True)
class ListReport:
    read: int
    matched: int  # entries that are someone in the dataset now
    unknown: int
    duplicates: int
    changed: int  # entries that joined or left the list
    size: int


class ListWriter:
    def __init__(self, view: View, uploads: Uploads) -> None:
        self._view = view
        self._uploads = uploads

    def bundles(self, pieces: tuple[Piece, ...]) -> list[Bundle]:
        return [self._view.handle.catalog.bundle(piece.shard, piece.token) for piece in pieces]

    def entries(self, pieces: tuple[Piece, ...]) -> pl.DataFrame:
        return self._view.run(lists.entries(self.bundles(pieces)))

    def holds(self, stored: StoredList, entries: pl.DataFrame) -> NDArray[np.bool_]:
        return self._view.run(lists.holds(self.bundles(stored.pieces), fingerprints.sort(entries)))

    def replaced(self, stored: StoredList, entries: pl.DataFrame) -> StoredList:
        entries = distinct(entries.filter("present"))
        return replace(stored, size=len(entries), pieces=self._upload(entries, stored.match_on))

    def changed(self, stored: StoredList, changes: pl.DataFrame) -> StoredList:
        """Every one of the changes must be a real one."""
        pieces, rows = list(stored.pieces), len(changes)
        while pieces and pieces[-1].rows < _MERGE_RATIO * rows:
            rows += pieces.pop().rows
        merged = distinct(pl.concat([changes, self.entries(stored.pieces[len(pieces) :])]))
        if not pieces:
            return self.replaced(stored, merged)
        size = stored.size + 2 * int(changes["present"].sum()) - len(changes)
        return replace(stored, size=size, pieces=(*pieces, *self._upload(merged, stored.match_on)))

    def rekeyed(self, stored: StoredList, spec: Spec, *others: StoredList) -> StoredList:
        """Its entries, and those of any others, read afresh. Erased entries stay as they are."""
        entries = pl.concat(self.entries(each.pieces) for each in (stored, *others)).filter("present")
        readable = hashed_entries(
            entries["text"].drop_nulls(), spec.field(stored.match_on), spec, present=True
        )
        return self.replaced(stored, pl.concat([entries.filter(pl.col("text").is_null()), readable]))

    def rematched(self, piece: Piece, match_on: str) -> Piece:
        return self.upload_piece(self.entries((piece,)), match_on)

    def upload_piece(self, entries: pl.DataFrame, match_on: str, matches: Matches | None = None) -> Piece:
        """The entries are in the order of their hashes. A long piece stores its matches, for all to use."""
        draft, present = SectionDraft(lists.ENTRIES, len(entries)), entries["present"].to_numpy()
        hashes, checks = entries["hash"].to_numpy(), entries["check"].to_numpy()
        prints = fingerprints.Fingerprints(hashes, checks, np.arange(len(entries)))
        fingerprints.write(draft, prints)
        if len(entries) >= LONG and (field := self._view.spec.find(match_on)):
            matches = matches or self._search(field, prints, present)
            draft.metadata[lists.MATCHED] = list(matches)
            for key, pair in matches.items():
                for sign, rows in zip(lists.SIGNS, pair, strict=True):
                    draft.add_blob(f"{key}{sign}", roaring.pack_rows(rows.rows()))
        texts.write(draft, "text", entries["text"])
        draft.add_array("present", present)
        shard, token = self._uploads.add(BundleDraft([draft]))
        return Piece(token, shard, len(entries))

    def _upload(self, entries: pl.DataFrame, match_on: str) -> tuple[Piece, ...]:
        slices = building.cut(entries, lambda _, weight: weight / building.PART_WEIGHT)
        return tuple(self.upload_piece(each, match_on) for each, _ in slices)

    def _search(self, field: Field, prints: fingerprints.Fingerprints, present: NDArray[np.bool_]) -> Matches:
        run = self._view.run
        return {each.key: run(lists.match(each, prints, present)) for each in run(self._view.sections(field))}


def hashed_entries(entries: pl.Series, field: Field, spec: Spec, *, present: bool) -> pl.DataFrame:
    hashed = fingerprints.hash_keys(key_kind_of(field).list_keys(entries, spec))
    return hashed.with_columns(text=entries, present=pl.lit(present))


def distinct(entries: pl.DataFrame) -> pl.DataFrame:
    """The first of each entry, in the order of their hashes."""
    prints = fingerprints.sort(entries)
    if (prints.rows[1:] < prints.rows[:-1]).any():
        entries = entries[prints.rows]
    return (
        entries.unique(["hash", "check"], keep="first", maintain_order=True) if prints.may_repeat else entries
    )


def keying(stored: StoredList, spec: Spec) -> tuple[str, str | None]:
    """Everything that the fingerprints of a list's entries depend on."""
    kind = spec.field(stored.match_on).kind
    return kind, {"id": spec.id_kind, "phone": spec.country}.get(kind)


def new_list(name: str, match_on: Field) -> StoredList:
    return StoredList(f"l{secrets.token_hex(6)}", name, match_on.id)


def require_unused(manifest: Manifest, name: str) -> None:
    if manifest.find_list(name):
        raise BadInput(f'There is already a list "{name}".')


def with_list(manifest: Manifest, stored: StoredList) -> Manifest:
    by_id = {each.id: each for each in manifest.lists} | {stored.id: stored}
    return replace(manifest, lists=tuple(by_id.values()))


def with_previous(manifest: Manifest, stored: StoredList, old: StoredList | None) -> Manifest:
    kept = replace(manifest, lists=tuple(each for each in manifest.lists if each.id != stored.id + PREVIOUS))
    name = f"{stored.name} (previous version)"
    return with_list(kept, replace(old, id=stored.id + PREVIOUS, name=name)) if old else kept


class ListEdit:
    """One change, which can be applied again to a newer manifest."""

    def __init__(
        self, name: str, action: Action, entries: pl.Series, match_on: Field, *, keep_previous: bool = False
    ) -> None:
        self._keep_previous = keep_previous
        self._name = clean_name(name, "list")
        self._action = action
        self._texts = entries.drop_nulls()
        self._match_on = match_on
        self._basis: object = None

    def apply(
        self, manifest: Manifest, writer: ListWriter, *, must_exist: bool, dry_run: bool = False
    ) -> Manifest:
        found = manifest.list(self._name) if must_exist else manifest.find_list(self._name)
        stored = found or new_list(self._name, self._match_on)
        if self._action != "replace" and stored.match_on != self._match_on.id:
            matched = manifest.spec.field(stored.match_on).name
            raise BadInput(f'The list "{stored.name}" matches on "{matched}", not "{self._match_on.name}".')
        stored = replace(stored, match_on=self._match_on.id)
        previous = manifest.previous(stored)
        basis = (found, previous, *(keying(each, manifest.spec) for each in (stored, previous) if each))
        if basis != self._basis:  # a long edit must not start again for every unrelated write
            self._work_out(stored, manifest.spec, writer, dry_run)
            self._previous = None if dry_run else self._kept(found, previous, manifest.spec, writer)
            self._basis = basis
        return with_previous(with_list(manifest, self._result), stored, self._previous)

    def _kept(
        self, found: StoredList | None, previous: StoredList | None, spec: Spec, writer: ListWriter
    ) -> StoredList | None:
        """The previous version takes every later addition and removal, so putting it back undoes none."""
        if self._action == "replace":
            return (found if self._changed else previous) if self._keep_previous else None
        if previous is None:
            return None
        adding = self._action == "add"
        entries = distinct(hashed_entries(self._texts, spec.field(previous.match_on), spec, present=adding))
        changes = entries.filter(writer.holds(previous, entries) != adding)
        return writer.changed(previous, changes) if len(changes) else previous

    def match(self, view: View) -> None:
        is_matched = np.zeros(len(self._entries), bool)
        for _, _, places in view.find(view.spec.field(self._match_on.id), self._entries["text"]):
            is_matched[places] = True
        self._matched = int(is_matched.sum())

    def report(self) -> ListReport:
        read, unique, matched = len(self._texts), len(self._entries), self._matched
        return ListReport(read, matched, unique - matched, read - unique, self._changed, self._result.size)

    def _work_out(self, stored: StoredList, spec: Spec, writer: ListWriter, dry_run: bool) -> None:
        adding = self._action != "remove"
        entries = hashed_entries(self._texts, spec.field(stored.match_on), spec, present=adding)
        self._entries = distinct(entries)
        changes = self._entries.filter(writer.holds(stored, self._entries) != adding)
        self._changed = len(changes)
        if dry_run:
            self._result = replace(stored, size=stored.size + (len(changes) if adding else -len(changes)))
        elif self._action == "replace":
            self._changed += stored.size - (len(self._entries) - len(changes))
            self._result = writer.replaced(stored, self._entries)
        else:
            self._result = writer.changed(stored, changes) if len(changes) else stored


def _field_of_list(manifest: Manifest, name: str, action: Action, match_on: str | None) -> Field:
    """Unless told, a new or replaced list matches on the ID, and any other as it did."""
    found = None if action == "replace" else manifest.find_list(clean_name(name, "list"))
    field = manifest.spec.field(match_on or (found.match_on if found else ID.id))
    key_kind_of(field)
    return field


def edit(
    handle: Handle,
    name: str,
    action: Action,
    entries: object,
    match_on: str | None,
    *,
    dry_run: bool = False,
    keep_previous: bool = False,
) -> ListReport:
    catalog = handle.catalog
    with View(handle, catalog.read(handle.name)).pinned() as view, catalog.uploads() as uploads:
        field = _field_of_list(view.manifest, name, action, match_on)
        change, writer = (
            ListEdit(
                name, action, view.entries(field, one_column(entries)), field, keep_previous=keep_previous
            ),
            ListWriter(view, uploads),
        )

        def apply(version: Version) -> Manifest:
            return change.apply(version.manifest, writer, must_exist=action == "remove", dry_run=dry_run)

        apply(view.version)
        change.match(view)  # before the commit: an error after it would hide that the list has changed
        if not dry_run:
            catalog.commit(handle.name, apply)
    catalog.collector.keep_collecting()
    return change.report()


def put_back(handle: Handle, name: str, *, keep_current: bool) -> None:
    catalog = handle.catalog
    with View(handle, catalog.read(handle.name)).pinned() as view, catalog.uploads() as uploads:

        def apply(version: Version) -> Manifest:
            manifest = version.manifest
            stored = manifest.list(name)
            if (previous := manifest.previous(stored)) is None:
                raise BadInput(f'The list "{stored.name}" has no previous version.')
            if keep_current:
                both = ListWriter(view, uploads).rekeyed(stored, manifest.spec, previous)
                return with_previous(with_list(manifest, both), stored, None)
            back = replace(previous, id=stored.id, name=stored.name)
            return with_previous(with_list(manifest, back), stored, stored)

        catalog.commit(handle.name, apply)
    catalog.collector.keep_collecting()


def renamed(manifest: Manifest, name: str, new_name: str) -> Manifest:
    stored, new_name = manifest.list(name), clean_name(new_name, "list")
    if manifest.find_list(new_name) != stored:
        require_unused(manifest, new_name)
    stored = replace(stored, name=new_name)
    return with_previous(with_list(manifest, stored), stored, manifest.previous(stored))


def dropped(manifest: Manifest, name: str) -> Manifest:
    stored = manifest.list(name)
    rest = replace(manifest, lists=tuple(each for each in manifest.lists if each != stored))
    return with_previous(rest, stored, None)
