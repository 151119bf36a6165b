"""Loading an archive onto any shards, without undoing the erasures and opt-outs that came after it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, reduce
from itertools import count
from pathlib import Path

import polars as pl

from meeseeks_core.errors import BadInput, DataDamaged
from meeseeks_core.execute import lists
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.base import Context
from meeseeks_core.fields.email import email_keys
from meeseeks_core.fields.identity import IDENTITY
from meeseeks_core.index import fingerprints
from meeseeks_core.maintenance import archive, erasure
from meeseeks_core.maintenance.archive import Saved
from meeseeks_core.maintenance.backup import Counter, source_of
from meeseeks_core.maintenance.erased import Erased
from meeseeks_core.maintenance.traces import Traces
from meeseeks_core.reading.addresses import key_fields
from meeseeks_core.reading.view import View
from meeseeks_core.spec import ID
from meeseeks_core.storage.catalog import Catalog, Version
from meeseeks_core.storage.manifest import Manifest, StoredList
from meeseeks_core.writing import upgrading
from meeseeks_core.writing.building import fullness, weigh
from meeseeks_core.writing.draft import Draft, Progress
from meeseeks_core.writing.lists import hashed_entries, new_list, with_list


class WouldOverwrite(BadInput):
    """A restore met datasets, and was not told to replace them."""


class Loaded:
    """One dataset of a backup. It is on the shards, but not yet in force."""

    def __init__(self, saved: Saved, draft: Draft, replaces: str | None, erased: Erased) -> None:
        self.name, self.id = saved.name, saved.manifest.id
        self.replaces = replaces  # the name of the present dataset that has its ID, or else its name
        self.is_continued = False  # whether that one has its ID, and so knows all that has happened since
        self._draft, self._manifest = draft, saved.manifest
        self._catalog = draft.before.handle.catalog
        self._erased = erased  # since the backup
        self._ids: list[str] = []
        self._addresses: list[str] = []
        self._kept: dict[str, str] = {}  # for each present list to keep, the restored one
        draft.spec = saved.manifest.spec

    @cached_property
    def erased(self) -> Traces:
        """The people in the backup who have been erased since. They are left out of it."""
        return Traces(self._ids, self._addresses, self._draft.spec)

    def keep_list(self, list_id: str) -> str:
        """Carries a present list's entries over, as they are at the swap. Returns the restored list's ID."""
        present = self._catalog.existing(self.replaces or "").manifest.list(list_id)
        restored = self._manifest.find_list(present.id) or self._manifest.find_list(present.name)
        if restored is None:
            is_there = any(each.id == present.match_on for each in key_fields(self._draft.spec))
            restored = StoredList(present.id, present.name, present.match_on if is_there else ID.id)
            self._manifest = with_list(self._manifest, restored)
        self._kept[present.id] = restored.id
        return restored.id

    def keep_log(self, log: str, restored_as: str) -> None:
        """Puts a present log's records in the place of the backup's, as far back as they go."""
        present = self._catalog.existing(self.replaces or "")
        records = [
            self._joined(replace(each, name=restored_as, pieces=()), self._entries(present, each))
            for each in present.manifest.records(log)
        ]
        old = [x for x in self._manifest.records(restored_as) if records and x.second >= records[0].second]
        manifest = replace(self._manifest, lists=tuple(x for x in self._manifest.lists if x not in old))
        self._manifest = reduce(with_list, records, manifest)

    def add_list(self, name: str, ids: pl.Series) -> str:
        """Returns its ID. Its name is numbered if it is taken."""
        names = (name if number == 1 else f"{name} {number}" for number in count(1))
        stored = new_list(next(each for each in names if not self._manifest.find_list(each)), ID)
        entries = hashed_entries(ids, ID, self._draft.spec, present=True)
        self._manifest = with_list(self._manifest, self._draft.lists.replaced(stored, entries))
        return stored.id

    def load(self, saved: Saved, reader: archive.Reader, counter: Counter) -> None:
        self._load_profiles(saved, reader, counter)
        if self._erased:
            for name in saved.lists.values():
                self._note_erased_entries(reader.table(name))
        self._manifest = replace(self._manifest, parts=tuple(each.part for each in self._draft.parts()))
        for stored in saved.manifest.lists:
            entries = reader.table(saved.lists[stored.id]).with_columns(present=True)
            blanked = erasure.forgetting(stored, entries, self.erased)
            self._manifest = with_list(self._manifest, self._draft.lists.replaced(stored, blanked))

    def final(self, present: Version | None) -> Manifest:
        manifest = self._manifest
        for old, new in self._kept.items():
            if present and (stored := present.manifest.find_list(old)):
                with suppress(DataDamaged):  # which may be why the backup is wanted
                    entries = self._entries(present, stored)
                    # Its previous version too, or putting that back would undo them.
                    for each in filter(None, [manifest.list(new), manifest.previous(manifest.list(new))]):
                        manifest = with_list(manifest, self._joined(each, entries))
        return manifest

    def _load_profiles(self, saved: Saved, reader: archive.Reader, counter: Counter) -> None:
        waiting: list[pl.DataFrame] = []
        full = 0.0
        for name in saved.profiles:
            cells = self._stored(reader.table(name))
            counter.add(len(cells))
            if not len(cells := self._without_erased(cells)):
                continue
            share = fullness(len(cells), weigh(cells))
            if waiting and full + share > 1.000001:
                self._draft.add(pl.concat(waiting))
                waiting, full = [], 0
            waiting.append(cells)
            full += share
        if waiting:
            self._draft.add(pl.concat(waiting))

    def _stored(self, table: pl.DataFrame) -> pl.DataFrame:
        cells, spec = {}, self._draft.spec
        for field in archive.columns(spec):
            if field is ID and upgrading.is_due(self._manifest):  # read again, two IDs could become one
                cells[field.id] = table[field.name]
                continue
            context = Context(field, spec, self._draft.today)
            cells[field.id], problems = kind_of(field).read(table[field.name], context)
            for problem in problems.values():
                raise BadInput(f'The backup\'s field "{field.name}" cannot be restored. {problem}')
        return pl.DataFrame(cells)

    def _without_erased(self, cells: pl.DataFrame) -> pl.DataFrame:
        if not self._erased:
            return cells
        clean = cells.with_columns(IDENTITY.clean(cells[ID.id], self._draft.spec))
        is_erased = self._erased.match_cells(clean, self._draft.spec).is_not_null()
        theirs = clean.filter(is_erased).select(each.id for each in key_fields(self._draft.spec))
        self._ids.extend(theirs[ID.id])
        self._addresses += erasure.spellings(theirs.drop(ID.id))
        return cells.filter(~is_erased)

    def _note_erased_entries(self, entries: pl.DataFrame) -> None:
        """A list may name someone who has no profile."""
        texts = entries["text"].drop_nulls()
        self._ids.extend(texts.filter(self._erased.match([texts]).is_not_null()))
        self._addresses.extend(texts.filter(self._erased.match([email_keys(texts)]).is_not_null()))
        by_key = entries.drop_nulls().join(self._erased.table, on=["hash", "check"], how="semi")
        is_respelled = by_key["hash"] != fingerprints.hash_keys(by_key["text"])["hash"]  # as a phone is
        self._addresses.extend(by_key["text"].filter(is_respelled))

    def _entries(self, present: Version, stored: StoredList) -> pl.DataFrame:
        with View(source_of(self._catalog, self.replaces or ""), present).pinned() as view:
            return view.run(lists.entries(present.bundles_of(stored.pieces))).filter("present")

    def _joined(self, stored: StoredList, more: pl.DataFrame) -> StoredList:
        spec, writer = self._draft.spec, self._draft.lists
        readable = hashed_entries(more["text"].drop_nulls(), spec.field(stored.match_on), spec, present=True)
        blank = more.filter(pl.col("text").is_null())
        return writer.replaced(stored, pl.concat([blank, writer.entries(stored.pieces), readable]))


class Restoration(dict[str, bytes]):
    """A backup's attachments, by name."""

    datasets: list[Loaded]


@contextmanager
def restoring(catalog: Catalog, path: Path, overwrite: bool, progress: Progress) -> Iterator[Restoration]:
    with archive.reading(path) as reader, ExitStack() as stack:
        present = _present(catalog, overwrite)
        names = sorted({*present, *(each.name for each in reader.datasets)})
        leases = {name: stack.enter_context(catalog.lease(name)) for name in names}
        counter = Counter(sum(each.people for each in reader.datasets), progress)
        stack.callback(catalog.collector.keep_collecting)
        restoration = Restoration(reader.attachments)
        restoration.datasets = []
        for saved in reader.datasets:
            # Under a name that no dataset has, so that it starts empty. It is never committed.
            draft = stack.enter_context(Draft(source_of(catalog, ""), leases[saved.name]))
            restoration.datasets.append(_load(saved, reader, draft, present, counter))
        _present(catalog, overwrite)
        yield restoration
        for name in names:
            catalog.discard_if_damaged(name)
        while not catalog.swap(_changes(catalog, names, restoration.datasets), list(leases.values())):
            pass


def _load(
    saved: Saved, reader: archive.Reader, draft: Draft, present: dict[str, str], counter: Counter
) -> Loaded:
    catalog, own_id = draft.before.handle.catalog, saved.manifest.id
    by_id = {key: name for name, key in present.items()}
    replaces = by_id.get(own_id) or (saved.name if saved.name in present else None)
    then = reader.erased(own_id)
    now = Erased.read(catalog, own_id) | Erased.read(catalog, present[replaces] if replaces else own_id)
    loaded = Loaded(saved, draft, replaces, now - then)
    loaded.is_continued = own_id in by_id
    loaded.load(saved, reader, counter)
    (now | then).store(catalog, own_id)
    return loaded


def _changes(
    catalog: Catalog, names: list[str], datasets: list[Loaded]
) -> dict[str, tuple[Version, Manifest | None]]:
    """Lists need no lease, so the swap fails and this is asked again if one has changed meanwhile."""
    present = {name: catalog.read(name) for name in names}
    restored = {each.name: each.final(present.get(each.replaces or "")) for each in datasets}
    return {name: (version, restored.get(name)) for name, version in present.items()}


def _present(catalog: Catalog, overwrite: bool) -> dict[str, str]:
    datasets = catalog.datasets()
    if datasets and not overwrite:
        raise WouldOverwrite(f"Restoring would replace the datasets that are here: {', '.join(datasets)}.")
    return datasets
