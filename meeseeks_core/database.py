"""One dataset: the object that `connect` returns."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import date, datetime
from importlib.util import find_spec
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from meeseeks_core.common.arguments import allow, require
from meeseeks_core.common.forking import require_polars
from meeseeks_core.common.scalars import as_seed, as_texts
from meeseeks_core.errors import BadInput, StorageError, UnknownDataset
from meeseeks_core.maintenance import erasure
from meeseeks_core.maintenance.traces import Traces
from meeseeks_core.query import QueryLike, as_query
from meeseeks_core.reading import warming
from meeseeks_core.reading.newest import NewestReads, retrying
from meeseeks_core.reading.snapshot import Snapshot
from meeseeks_core.reading.view import Handle, View
from meeseeks_core.scoring.report import ScoreReport
from meeseeks_core.spec import Field, IdKind, Spec
from meeseeks_core.storage.catalog import Version
from meeseeks_core.storage.lease import WAIT_SECONDS, Busy, Lease
from meeseeks_core.storage.manifest import Manifest
from meeseeks_core.writing import (
    compaction,
    events,
    freezing,
    gathering,
    lists,
    logs,
    rematching,
    reshaping,
    specifying,
    upgrading,
)
from meeseeks_core.writing.batches import Profiles, one_column
from meeseeks_core.writing.draft import Draft, Progress
from meeseeks_core.writing.lists import ListReport
from meeseeks_core.writing.objects import IndexFn
from meeseeks_core.writing.retention import Clock
from meeseeks_core.writing.transaction import Entries, Transaction

if TYPE_CHECKING:
    import polars as pl

    from meeseeks_core.sources.importing.report import ImportReport

log = logging.getLogger(__name__)


class Database(NewestReads):
    """Safe to share between threads."""

    def __init__(self, handle: Handle, index_fn: IndexFn | None = None) -> None:
        self.name = handle.name
        self.handle = handle
        self.on_close: Callable[[], None] = lambda: None
        self._catalog = handle.catalog
        self._index_fn = index_fn
        self._declared_id_kind: IdKind | None = None  # it overrides what an import would infer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.on_close()

    # Reading. The reads themselves are inherited.

    def snapshot(self) -> Snapshot:
        """For several reads that must agree. Use it in a `with` block."""
        return Snapshot(self.handle, self._upgraded())

    @property
    def spec(self) -> Spec:
        return self._existing().manifest.spec

    # Writing people

    @contextmanager
    def transaction(self, *, dry_run: bool = False, lease: Lease | None = None) -> Iterator[Transaction]:
        """One all-or-nothing write. It creates the dataset if need be."""
        allow(Lease, lease=lease)
        with (
            self.drafting(dry_run=dry_run, lease=lease) as draft,
            Snapshot(self.handle, draft.before.version) as before,
        ):
            transaction = Transaction(draft, before, self._index_fn)
            yield transaction
            transaction.tally()

    def index(self, profile: Any) -> None:
        self.index_many([profile])

    def index_many(self, profiles: Profiles) -> None:
        with self.transaction() as transaction:
            transaction.replace(profiles)

    def update(self, profile: Mapping[str, Any]) -> None:
        self.update_many([profile])

    def update_many(self, profiles: Profiles) -> None:
        with self.transaction() as transaction:
            transaction.update(profiles)

    def unindex(self, id: str | int) -> bool:
        return bool(self.unindex_many([id]))

    def unindex_many(self, ids: Entries) -> int:
        with self.transaction() as transaction:
            if transaction.is_new:
                raise UnknownDataset(self.name, self._catalog.datasets())
            return transaction.delete(ids)

    def remove_events(self, field: str, first: date = date.min, last: date = date.max) -> int:
        """Everyone's, from the first day to the last. Returns how many lines went."""
        with self.transaction() as transaction:
            return transaction.remove_events(field, first, last)

    def traces(self, id: str | int) -> list[str]:
        """The ID, and each email and phone in any stored version of the profile that is nobody else's."""
        with self._viewing() as view:
            return erasure.traces(view, id)

    def note_erasure(self, id: str | int, *, traces: Iterable[str] = ()) -> list[str]:
        """The step of `erase` that needs no lease: no backlog or backup can now bring the person back."""
        with self._viewing() as view:
            return erasure.note(view, id, as_texts(traces))

    def erase_from_lists(self, people: Traces) -> erasure.ErasureReport:
        """The last step of `erase`, for people who have no profile."""
        require(Traces, people=people)
        return erasure.erase_from_lists(self, erasure.Blanking(people))

    def erase(self, id: str | int, *, traces: Iterable[str] = ()) -> erasure.ErasureReport:
        """Deletes a person, and returns once no shard holds them in memory or on disk."""
        require(Iterable, traces=traces)
        return erasure.erase(self, id, as_texts(traces))

    def import_file(self, path: str | PathLike[str], **options: Any) -> ImportReport:
        from meeseeks_core.sources.importing.running import import_file  # here, as it is slow to load

        options.setdefault("id_kind", self._declared_id_kind)
        return import_file(self, path, **options)

    # Lists

    def save_list(
        self, name: str, entries: Entries, *, match_on: str | None = None, keep_previous: bool = False
    ) -> ListReport:
        return lists.edit(self.handle, name, "replace", entries, match_on, keep_previous=keep_previous)

    def put_back_list(self, name: str, *, keep_current: bool = False) -> None:
        """Swaps it with its previous version, or with `keep_current` joins the two."""
        lists.put_back(self.handle, name, keep_current=keep_current)

    def add_to_list(self, name: str, entries: Entries, *, match_on: str | None = None) -> ListReport:
        return lists.edit(self.handle, name, "add", entries, match_on)

    def remove_from_list(self, name: str, entries: Entries, *, dry_run: bool = False) -> ListReport:
        return lists.edit(self.handle, name, "remove", entries, None, dry_run=dry_run)

    def freeze_list(
        self,
        name: str,
        query: QueryLike,
        *,
        progress: Progress | None = None,
        before_commit: Callable[[str], None] | None = None,
    ) -> ListReport:
        """`before_commit` is given the list's permanent ID while nobody can use the list yet."""
        allow(Callable, progress=progress, before_commit=before_commit)
        require_polars()
        return retrying(lambda: freezing.freeze(self.handle, name, query, progress, before_commit))

    def gather_into_list(self, name: str, events: QueryLike) -> None:
        """From now on, a write that gives someone such an event also adds them to the list."""
        self._change(lambda manifest: gathering.declared(manifest, name, as_query(events)))

    def rename_list(self, name: str, new_name: str) -> None:
        self._change(lambda manifest: lists.renamed(manifest, name, new_name))

    def drop_list(self, name: str) -> None:
        self._change(lambda manifest: lists.dropped(manifest, name))

    # Logs

    def record(self, log: str, query: QueryLike, *, at: datetime | None = None) -> int:
        """Adds a record of the people who match now, if any do. Returns how many."""
        require_polars()
        return retrying(lambda: logs.record(self.handle, log, query, at))

    def record_ids(self, log: str, ids: Entries, *, key: str = "", at: datetime | None = None) -> int:
        """Calls with one key add to one record, so they are safe to repeat. Returns how many were new."""
        column = one_column(ids)
        return retrying(lambda: logs.record_ids(self.handle, log, key, column, at))

    def track(self, name: str, query: QueryLike, *, at: datetime | None = None) -> tuple[int, int]:
        """Records who has entered and who has left since the last call, and returns how many."""
        require_polars()
        return retrying(lambda: logs.track(self.handle, name, query, at))

    def merge_records(self, log: str, before: date) -> None:
        """Leaves each earlier day as few records as keep everyone's number of times on it."""
        retrying(lambda: logs.merge_days(self.handle, log, before))

    def drop_records(self, log: str, before: date = date.max) -> None:
        retrying(lambda: logs.drop(self.handle, log, before))

    # The spec

    def declare(
        self,
        fields: specifying.Definitions | None,
        id_kind: IdKind | None = None,
        time_zone: str | None = None,
        country: str | None = None,
    ) -> None:
        """Makes the dataset exist with these fields and settings. If it does, nothing is written."""
        version = self._catalog.read(self.name)
        stored, self._declared_id_kind = version.manifest.spec, id_kind or self._declared_id_kind
        wanted = specifying.with_settings(
            specifying.with_fields(stored, fields or {}), id_kind, time_zone, country
        )
        if version.head and wanted == stored and (stored.keeps_objects or not self._index_fn):
            return
        with self.transaction() as transaction:
            transaction.configure(id_kind, time_zone, country)
            transaction.add_fields(fields or {})
            if self._index_fn:
                transaction.keep_objects()

    def add_fields(self, fields: specifying.Definitions) -> None:
        self.declare(fields)

    def add_score(
        self,
        name: str,
        *,
        like: QueryLike,
        among: QueryLike = None,
        ignore: Iterable[str] = (),
        seed: int = 0,
        progress: Progress | None = None,
    ) -> ScoreReport:
        """Learns what sets `like` apart from the rest of `among`, and writes a number field for everyone."""
        require(str, name=name)
        require(Iterable, ignore=ignore)
        allow(Callable, progress=progress)
        require_polars()
        if not find_spec("sklearn"):
            raise BadInput(
                'Scores need the "scores" extra. In the folder of Meeseeks, run: pip install ".[scores]"'
            )
        from meeseeks_core.scoring.running import add_score  # here, as its libraries are slow to load

        groups, progress = (as_query(like), as_query(among)), progress or (lambda done, total: None)
        with self._viewing() as view:
            return add_score(self, view, name, *groups, as_texts(ignore), as_seed(seed), progress)

    def change_field(
        self,
        field: str,
        /,
        *,
        drop_unconvertible: bool = False,
        progress: Progress | None = None,
        **changes: Any,
    ) -> None:
        """Sets a field's name, kind or options. A new kind rebuilds the field from the stored values."""
        allow(Callable, progress=progress)
        with self.drafting(must_exist=True) as draft:
            old = draft.spec.field(field)
            draft.spec = specifying.with_options(draft.spec, old, changes)
            new = draft.spec.field(old.id)
            if new.kind != old.kind or events.needs_rebuilding(old, new):
                reshaping.retype(draft, old, new, _text_reader, drop_unconvertible, progress)
            elif new.retention_days != old.retention_days:
                draft.rewrite(compaction.with_expired_events(draft.before, new), progress=progress)

    def preview_retype(
        self,
        field: str,
        kind: str,
        separator: str | None = None,
        *,
        progress: Progress | None = None,
        **changes: Any,
    ) -> reshaping.RetypePreview:
        """`changes` are any others that `change_field` would be given."""
        allow(Callable, progress=progress)
        with self._viewing() as view:
            old = view.spec.field(field)
            spec = specifying.with_options(
                view.spec, old, changes | {"kind": kind, "separator": separator or old.separator}
            )
            return reshaping.preview_retype(view, old, spec.field(old.id), _text_reader, progress)

    def drop_field(self, field: str) -> None:
        with self.drafting(must_exist=True) as draft:
            draft.spec = specifying.without_field(draft.spec, draft.spec.field(field))

    def change_settings(
        self, *, time_zone: str | None = None, country: str | None = None, progress: Progress | None = None
    ) -> None:
        allow(Callable, progress=progress)
        with self.drafting(must_exist=True) as draft:
            reshaping.change_settings(
                draft, specifying.with_settings(draft.spec, None, time_zone, country), progress
            )

    # Upkeep

    def warm(self) -> None:
        """Loads what reads need before anyone asks, and shares it through any cache folder."""
        require_polars()
        self._catalog.forget_replaced()
        retrying(lambda: warming.warm(self.handle))

    def compact(self) -> None:
        """Rewrites the dataset into as few parts as it needs, with nothing dead or expired in them."""
        with self.drafting(must_exist=True) as draft:
            draft.rewrite(compaction.everything(draft.before))
        with self.drafting(must_exist=True) as draft:
            rematching.rematch(draft, rematching.outdated(draft.before))

    def tidy(self) -> bool:
        """One step of the upkeep that suits an idle dataset. Returns whether there was any to do."""
        self._catalog.collector.keep_collecting()
        view = View(self.handle, self._catalog.existing(self.name))
        is_new_day = Clock.of(view.manifest, view.today).noted_in(view.manifest) != view.manifest
        if not (is_new_day or compaction.when_idle(view) or rematching.outdated(view)):
            return False
        with (
            suppress(Busy),
            self.lease(wait=False) as lease,
            self.drafting(must_exist=True, lease=lease) as draft,
        ):
            if parts := compaction.when_idle(draft.before):
                draft.rewrite(parts)
            else:
                rematching.rematch(draft, rematching.outdated(draft.before)[:1])
            return True
        return False

    def lease(self, *, wait: bool = True) -> Lease:
        """A turn to write. A write that may have to start again takes one itself, to keep its place."""
        require_polars()  # or it would hold the lease for ever
        return self._catalog.lease(self.name, WAIT_SECONDS if wait else 0)

    @contextmanager
    def drafting(
        self, *, dry_run: bool = False, must_exist: bool = False, lease: Lease | None = None
    ) -> Iterator[Draft]:
        """The engine's own way to write: takes the lease, and commits the draft if the block ends well."""
        collect = self._catalog.collector.keep_collecting
        with nullcontext(lease) if lease else self.lease() as lease:
            try:
                upgrading.upgrade(self.handle, lease)
                with Draft(self.handle, lease) as draft:
                    if must_exist:
                        self._catalog.existing(self.name, draft.before.version)
                    yield draft
                    if dry_run:
                        return
                    draft.commit()
                self._keep_compact(lease)
                if lease.is_fresh:  # so it has left little behind
                    collect = self._catalog.collector.collect_soon
            finally:
                collect()

    def _existing(self, version: Version | None = None) -> Version:
        return self.handle.own(self._catalog.existing(self.name, version))

    def _upgraded(self) -> Version:
        """Nothing is read under older rules, by which an opt-out could be missed."""
        if upgrading.is_due((version := self._catalog.existing(self.name)).manifest):
            with self.drafting(must_exist=True, dry_run=True) as draft:
                return draft.before.version
        return version

    def _viewing(self) -> AbstractContextManager[View]:
        return View(self.handle, self._upgraded()).pinned()

    def _keep_compact(self, lease: Lease) -> None:
        try:
            while compaction.after_write(View(self.handle, self._catalog.read(self.name, lease))):
                with Draft(self.handle, lease) as draft:
                    draft.rewrite(compaction.after_write(draft.before))
                    draft.commit()
        except StorageError as error:  # the write itself has been committed
            log.warning('Could not compact "%s": %s', self.name, error)

    def _change(self, change: Callable[[Manifest], Manifest]) -> None:
        self._catalog.commit(self.name, lambda version: change(self._existing(version).manifest))
        self._catalog.collector.keep_collecting()


def _text_reader(field: Field, stored: Iterable[pl.Series]) -> reshaping.Respell:
    from meeseeks_core.sources.importing.retyping import reader  # here, as its libraries are slow to load

    return reader(field, stored)
