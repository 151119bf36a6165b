"""Logs: who was in some set, and when. Each record is an unnamed list of IDs, so it needs no lease."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime
from itertools import groupby

import polars as pl

from meeseeks_core.common.arguments import allow, require
from meeseeks_core.errors import BadInput, SnapshotExpired
from meeseeks_core.query import QueryLike, as_query
from meeseeks_core.query.recorded import InLog, log_of
from meeseeks_core.query.tree import Query
from meeseeks_core.reading.view import Handle, View
from meeseeks_core.spec import ID
from meeseeks_core.storage.catalog import Version
from meeseeks_core.storage.manifest import Manifest, StoredList
from meeseeks_core.storage.tasks import together
from meeseeks_core.writing import freezing, lists
from meeseeks_core.writing.lists import ListWriter

_MERGED = "merged"  # the key of a record that stands for several of one day


class _Edit:
    """Records that are written and dropped in one commit."""

    def __init__(self, view: View, writer: ListWriter, at: datetime | None) -> None:
        self.view, self.writer, self._second = view, writer, int((at or view.now).timestamp())
        self.written: list[StoredList] = []
        self.dropped: list[StoredList] = []

    def blank(self, log: str, key: str = "") -> StoredList:
        return replace(lists.new_list(log, ID), second=self._second, key=key)

    def frozen(self, log: str, query: Query, key: str = "") -> StoredList:
        pieces = freezing.pieces_of(self.view, self.writer, query)
        return replace(self.blank(log, key), size=sum(piece.rows for piece in pieces), pieces=pieces)

    def find(self, log: str, key: str) -> StoredList | None:
        return next((each for each in self.view.manifest.records(log) if key and each.key == key), None)

    def apply(self, version: Version) -> Manifest:
        now, then = version.manifest, self.view.manifest
        freezing.require_same_people(now, then)
        for log in {each.name for each in (*self.written, *self.dropped)}:
            if _keyed(now, log, self.written) != _keyed(then, log, self.written):
                raise SnapshotExpired("The log changed while it was being written. Start it again.")
        if not {each.id for each in self.dropped} <= {each.id for each in now.lists}:
            raise SnapshotExpired("The log changed while it was being merged. Start it again.")
        gone = {each.id for each in (*self.dropped, *self.written)}
        return replace(now, lists=(*(each for each in now.lists if each.id not in gone), *self.written))


def _keyed(manifest: Manifest, log: str, like: Sequence[StoredList]) -> list[StoredList]:
    keys = {each.key for each in like if each.key}
    return [each for each in manifest.records(log) if each.key in keys]


@contextmanager
def _editing(handle: Handle, at: datetime | None = None) -> Iterator[_Edit]:
    allow(datetime, at=at)
    catalog = handle.catalog
    with View(handle, catalog.existing(handle.name)).pinned() as view, catalog.uploads() as uploads:
        yield (edit := _Edit(view, ListWriter(view, uploads), at))
        if not (edit.written or edit.dropped):
            return
        catalog.commit(handle.name, edit.apply)
    catalog.collector.keep_collecting()


def record(handle: Handle, log: str, query: QueryLike, at: datetime | None) -> int:
    require(str, log=log)
    with _editing(handle, at) as edit:
        if (frozen := edit.frozen(log, as_query(query))).size:
            edit.written.append(frozen)
    return frozen.size


def record_ids(handle: Handle, log: str, key: str, ids: pl.Series, at: datetime | None) -> int:
    """Only those who have a profile, so that nobody who has been erased is written down again."""
    require(str, log=log, key=key)
    with _editing(handle, at) as edit:
        view, stored = edit.view, edit.find(log, key) or edit.blank(log, key)
        found = view.run(
            together(part.take(ID, rows) for part, rows, _ in view.find(ID, view.entries(ID, ids)))
        )
        known = pl.concat([pl.Series(ID.id, dtype=pl.String), *found])
        entries = lists.distinct(lists.hashed_entries(known, ID, view.spec, present=True))
        if len(new := entries.filter(~edit.writer.holds(stored, entries))):
            edit.written.append(edit.writer.changed(stored, new))
    return len(new)


def track(handle: Handle, name: str, query: QueryLike, at: datetime | None) -> tuple[int, int]:
    """Writes only those who entered and left. The first time, nobody has."""
    require(str, name=name)
    log, people = log_of("members", name), as_query(query)
    with _editing(handle, at) as edit:
        if (members := edit.find(log, name)) is None:
            edit.written.append(edit.frozen(log, people, name))
            return 0, 0
        entered = edit.frozen(log_of("entered", name), people - InLog(log))
        left = edit.frozen(log_of("left", name), InLog(log) - people)
        if moves := [each for each in (entered, left) if each.size]:
            removals = edit.writer.entries(left.pieces).with_columns(present=False)
            changes = pl.concat([edit.writer.entries(entered.pieces), removals])
            edit.written += [*moves, edit.writer.changed(members, changes)]
    return entered.size, left.size


def merge_days(handle: Handle, log: str, before: date) -> None:
    """Each person is then in as many of a day's records as before, but all have its first one's time."""
    _require_log_and_day(log, before)
    with _editing(handle) as edit:
        zone = edit.view.spec.zone
        days = groupby(edit.view.manifest.records(log), lambda each: each.time(zone).date())
        for day, group in days:
            records = list(group)
            if day < before and len(records) > 1 and any(each.key != _MERGED for each in records):
                edit.dropped += records
                edit.written += _layers(edit, records)


def _layers(edit: _Edit, records: list[StoredList]) -> Iterable[StoredList]:
    """Those who are in at least one, in at least two, and so on."""
    entries = pl.concat(edit.writer.entries(each.pieces) for each in records)
    repeats = entries.with_columns(repeat=pl.int_range(pl.len()).over("hash", "check"))
    for layer in repeats.partition_by("repeat", include_key=False):
        blank = replace(edit.blank(records[0].name, _MERGED), second=records[0].second)
        yield edit.writer.replaced(blank, layer)


def drop(handle: Handle, log: str, before: date) -> None:
    _require_log_and_day(log, before)
    with _editing(handle) as edit:
        records, zone = edit.view.manifest.records(log), edit.view.spec.zone
        edit.dropped += [each for each in records if each.time(zone).date() < before]


def _require_log_and_day(log: object, before: object) -> None:
    require(str, log=log)
    require(date, before=before)
    if isinstance(before, datetime):
        raise BadInput("before must be a date, with no time of day.")
