"""What every read of one version of a dataset needs: its parts, and ways to run queries and find people."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any

import polars as pl
from pyroaring import BitMap

from meeseeks_core.columns import fingerprints
from meeseeks_core.errors import BadInput, DataMissing, SnapshotExpired
from meeseeks_core.fields import keyed_kind_of
from meeseeks_core.fields.base import Context, cell_text, read_texts, text_series
from meeseeks_core.query import QueryLike, as_query
from meeseeks_core.query.tree import Query
from meeseeks_core.reading.evaluate import Evaluation, evaluate
from meeseeks_core.reading.parts import PartReader
from meeseeks_core.reading.plan import Node, Plan
from meeseeks_core.scalars import as_texts
from meeseeks_core.spec import ID, Field
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.catalog import Catalog, Version
from meeseeks_core.storage.tasks import T, Task, together
from meeseeks_core.translation import Translation

Found = tuple[
    PartReader, Positions, Positions
]  # a part, its rows that match, and the entry that each matches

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
        self._last_members: tuple[Query, list[tuple[PartReader, BitMap]]] | None = None
        bundles = version.bundles
        self.parts = [
            PartReader(part, bundles[part.token], bundles.get(part.dead or ""))
            for part in self.manifest.parts
        ]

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
        plan = Plan(self.version, self.today)
        return plan, [plan.add(self.source.translation.query(as_query(query))) for query in queries]

    def evaluate(self, plan: Plan, parts: Sequence[PartReader] | None = None) -> Iterator[Evaluation]:
        leaves, parts = list(plan.leaves.values()), self.parts if parts is None else parts
        step = _BITMAPS_AT_ONCE // (len(leaves) + 1) + 1
        cached = self.source.cache_results
        for start in range(0, len(parts), step):
            yield from self.run(
                together(evaluate(each, leaves, cache_results=cached) for each in parts[start : start + step])
            )

    def members(self, query: QueryLike) -> list[tuple[PartReader, BitMap]]:
        """The last answer is kept, since a snapshot is often asked many things about one audience."""
        tree, last = as_query(query), self._last_members
        if last is None or last[0] != tree:
            plan, [node] = self.plan([tree])
            last = self._last_members = (
                tree,
                [(each.part, each.members(node)) for each in self.evaluate(plan)],
            )
        return last[1]

    def sections(self, field: Field) -> Task[list[Section]]:
        return [each for each in (yield from together(part.section(field) for part in self.parts)) if each]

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
        texts = texts.str.strip_chars()
        return self.source.translation.inward(texts) if field is ID else texts

    def find(self, field: Field, entries: pl.Series) -> list[Found]:
        return self.locate(field, fingerprints.of(keyed_kind_of(field).keys(entries, self.spec)), self.parts)

    def locate(
        self, field: Field, wanted: fingerprints.Fingerprints, parts: Sequence[PartReader]
    ) -> list[Found]:
        found = self.run(together(part.find(field, wanted) for part in parts))
        return [(part, rows, places) for part, (rows, places) in zip(parts, found, strict=True) if len(rows)]
