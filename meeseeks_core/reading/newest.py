"""A snapshot's reads, each on a dataset's newest version."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from meeseeks_core.common.forking import require_polars
from meeseeks_core.errors import SnapshotExpired
from meeseeks_core.reading.listing import ListInfo
from meeseeks_core.reading.snapshot import Snapshot

P = ParamSpec("P")
T = TypeVar("T")

_ATTEMPTS = 3


def _on_snapshot(read: Callable[Concatenate[Snapshot, P], T]) -> Callable[Concatenate[NewestReads, P], T]:
    """The same read on a snapshot of its own, started again if that expires."""

    @wraps(read)
    def method(db: NewestReads, /, *args: P.args, **kwargs: P.kwargs) -> T:
        if read not in (Snapshot.count, Snapshot.count_many):  # most conditions need only bitmaps
            require_polars()
        given: Any = list(map(_repeatable, args))
        named: Any = {name: _repeatable(each) for name, each in kwargs.items()}

        def attempt() -> T:
            with db.snapshot() as snapshot:
                return read(snapshot, *given, **named)

        return retrying(attempt)

    return method


def retrying(attempt: Callable[[], T]) -> T:
    for _ in range(_ATTEMPTS - 1):
        with suppress(SnapshotExpired):
            return attempt()
    return attempt()


def _repeatable(argument: object) -> object:
    return list(argument) if isinstance(argument, Iterator) else argument


def _streamed(
    read: Callable[Concatenate[Snapshot, P], Iterator[T]],
) -> Callable[Concatenate[NewestReads, P], Iterator[T]]:
    """The same read on a snapshot of its own, taken at the call and kept while the iterator lasts."""

    def stream(db: NewestReads, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[Any]:
        with db.snapshot() as snapshot:
            items = read(snapshot, *args, **kwargs)
            yield
            yield from items

    @wraps(read)
    def method(db: NewestReads, /, *args: P.args, **kwargs: P.kwargs) -> Iterator[T]:
        require_polars()
        items = stream(db, *args, **kwargs)
        next(items)
        return items

    return method


class NewestReads(ABC):
    @abstractmethod
    def snapshot(self) -> Snapshot: ...

    @property
    def lists(self) -> tuple[ListInfo, ...]:
        with self.snapshot() as snapshot:
            return snapshot.lists

    count = _on_snapshot(Snapshot.count)
    count_many = _on_snapshot(Snapshot.count_many)
    cutoff = _on_snapshot(Snapshot.cutoff)
    funnel = _on_snapshot(Snapshot.funnel)
    compare_groups = _on_snapshot(Snapshot.compare_groups)
    records = _on_snapshot(Snapshot.records)
    value_of = _on_snapshot(Snapshot.value_of)
    references = _on_snapshot(Snapshot.references)
    sample = _on_snapshot(Snapshot.sample)
    count_drawable = _on_snapshot(Snapshot.count_drawable)
    split = _on_snapshot(Snapshot.split)
    fetch = _on_snapshot(Snapshot.fetch)
    page = _on_snapshot(Snapshot.page)
    match = _on_snapshot(Snapshot.match)
    holds = _on_snapshot(Snapshot.holds)
    explain = _on_snapshot(Snapshot.explain)
    breakdown = _on_snapshot(Snapshot.breakdown)
    event_totals = _on_snapshot(Snapshot.event_totals)
    event_breakdown = _on_snapshot(Snapshot.event_breakdown)
    quantiles = _on_snapshot(Snapshot.quantiles)
    histogram = _on_snapshot(Snapshot.histogram)
    contrast = _on_snapshot(Snapshot.contrast)
    distinctive = _on_snapshot(Snapshot.distinctive)
    barred_addresses = _on_snapshot(Snapshot.barred_addresses)
    unmatched = _on_snapshot(Snapshot.unmatched)
    validate = _on_snapshot(Snapshot.validate)
    with_ids = _on_snapshot(Snapshot.with_ids)
    with_names = _on_snapshot(Snapshot.with_names)
    ids = _streamed(Snapshot.ids)
    rows = _streamed(Snapshot.rows)
    list_entries = _streamed(Snapshot.list_entries)
