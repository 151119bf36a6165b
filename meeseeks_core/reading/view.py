"""What every read of one version of a dataset needs: its parts, and ways to run queries and find people."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property, partial
from typing import Any

import polars as pl
from pyroaring import BitMap

from meeseeks_core.columns import fingerprints
from meeseeks_core.columns.selections import Held, Scope
from meeseeks_core.errors import BadInput, DataMissing, SnapshotExpired
from meeseeks_core.fields import keyed_kind_of
from meeseeks_core.fields.base import Context, cell_text, read_texts, text_series
from meeseeks_core.query import QueryLike, as_query
from meeseeks_core.query.tree import Query
from meeseeks_core.reading import barring, retention
from meeseeks_core.reading.evaluate import Evaluation, evaluate
from meeseeks_core.reading.layout import Layout
from meeseeks_core.reading.parts import PartReader
from meeseeks_core.reading.plan import Node, Plan
from meeseeks_core.scalars import as_texts
from meeseeks_core.spec import ID, Field
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.catalog import Catalog, Version
from meeseeks_core.storage.tasks import T, Task, together
from meeseeks_core.translation import Translation

# A part, its rows that match, and the entry that each matches.
Found = tuple[PartReader, Positions, Positions]

_BITMAPS_AT_ONCE = 2000  # bounds the memory of a query with very many clauses


@dataclass(frozen=True)
class Source:
    """A dataset, and how this caller uses it."""

    catalog: Catalog
    name: str
    cache_results: bool
    translation: Translation


class View:
    def __init__(self, source: Source, version: Version) -> None:
        self.source = source
        self.version = version
        self.manifest = version.manifest
        self.spec = version.manifest.spec
        self.layout = Layout.of(version, source.catalog.cache)
        self.parts = self.layout.parts
        self._last_selected: tuple[Query, Scope] | None = None

    @cached_property
    def today(self) -> date:
        return datetime.now(self.spec.zone).date()

    @contextmanager
    def pinned(self) -> Iterator[View]:
        pin = self.source.catalog.pin(self.version)
        try:
            yield self
        finally:
            pin.release()

    def context(self, field: Field) -> Context:
        return Context(field, self.spec, self.today)

    def run(self, task: Task[T]) -> T:
        catalog = self.source.catalog
        try:
            return catalog.shards.run(task)
        except DataMissing as missing:
            if (missing.shard, missing.token) in catalog.read(self.source.name).manifest.places():
                raise
            raise SnapshotExpired(
                "The read stalled while the data changed under it. Start it again."
            ) from None

    def plan(self, queries: Iterable[QueryLike]) -> tuple[Plan, list[Node]]:
        plan = Plan(self.version, self.today, partial(barring.rows_of, self))
        trees = (self.source.translation.query(as_query(query)) for query in queries)
        return plan, list(map(plan.add, retention.narrowed(self, trees)))

    def evaluate(self, plan: Plan, places: Sequence[int] | None = None) -> Iterator[Evaluation]:
        """On the parts at these places, or on all: at once, or a few at a time if the plan is large."""
        places = range(len(self.parts)) if places is None else places
        step = _BITMAPS_AT_ONCE // (plan.bitmaps() + 1) + 1
        for start in range(0, len(places), step):
            layout = self.layout.only(places[start : start + step])
            yield self.run(evaluate(plan, layout, cache_results=self.source.cache_results))

    def select(self, query: QueryLike) -> Scope:
        """The last answer is kept, since a snapshot is often asked many things about one audience."""
        tree, last = as_query(query), self._last_selected
        if last is None or last[0] != tree:
            plan, [node] = self.plan([tree])
            pieces = [piece for each in self.evaluate(plan) for piece in each.members(node).pieces()]
            last = self._last_selected = tree, Scope(Held.joined(self.layout.extent, pieces))
        return last[1]

    def members(self, query: QueryLike) -> list[tuple[PartReader, BitMap]]:
        return list(zip(self.parts, self.select(query).rows(), strict=True))

    def sections(self, field: Field) -> Task[list[Section]]:
        return (yield from self.layout.column(field)).sections

    def entries(self, field: Field, given: Any) -> pl.Series:
        """A caller's IDs, emails or phones, as text in the form that is stored. A blank one is null."""
        problems: dict[int, str] = {}
        if not isinstance(given, pl.Series):
            cells = (
                given
                if isinstance(given, Iterable) and not isinstance(given, str | bytes)
                else as_texts(given)
            )
            given = text_series(
                [each if type(each) is str else cell_text(each, 0, problems) for each in cells]
            )
        texts, more = read_texts(given)
        for problem in (problems | more).values():
            raise BadInput(problem)
        texts, _ = read_texts(keyed_kind_of(field).clean(texts, self.spec).str.strip_chars())
        return self.source.translation.inward(texts) if field is ID else texts

    def find(self, field: Field, entries: pl.Series) -> list[Found]:
        return self.locate(field, keyed_kind_of(field).prints(entries, self.spec), self.parts)

    def locate(
        self, field: Field, wanted: fingerprints.Fingerprints, parts: Sequence[PartReader]
    ) -> list[Found]:
        found = self.run(together(part.find(field, wanted) for part in parts))
        return [(part, rows, places) for part, (rows, places) in zip(parts, found, strict=True) if len(rows)]
