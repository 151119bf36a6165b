"""What every read of one version of a dataset needs: its parts, and ways to run queries and find people."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property, partial
from typing import Any, Protocol

import polars as pl

from meeseeks_core import planner
from meeseeks_core.common.scalars import as_texts
from meeseeks_core.errors import BadInput, UnknownDataset
from meeseeks_core.execute.executor import Executor
from meeseeks_core.execute.layout import Layout
from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields import key_kind_of
from meeseeks_core.fields.base import Context, cell_text, read_texts, text_series
from meeseeks_core.index import fingerprints
from meeseeks_core.index.programs import Members
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.planner.context import Planning, RowsByPart
from meeseeks_core.planner.plans import Given, Plan
from meeseeks_core.query import QueryLike, as_query
from meeseeks_core.query.derived import Computed, InRank
from meeseeks_core.query.tree import Condition, Query, Test
from meeseeks_core.reading.translation import Translation
from meeseeks_core.spec import ID, Field
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.catalog import Catalog, Version
from meeseeks_core.storage.tasks import T, Task, together

# A part, its rows that match, and the entry that each matches.
Found = tuple[PartReader, Positions, Positions]


class Nodes(Protocol):
    """Other machines, each of which reads some of the parts."""

    def run(
        self, view: View, operation: Callable[..., Any], arguments: Sequence[Any], part: int | None = None
    ) -> list[tuple[list[int], Any]]: ...


@dataclass(frozen=True)
class Handle:
    """A dataset, and how this caller uses it."""

    catalog: Catalog
    name: str
    cache_results: bool
    translation: Translation
    rows_across: Callable[[View, Query], RowsByPart]  # `subqueries` has it, and plans with a view in turn
    nodes: Nodes | None = None
    dataset_id: str | None = None  # if it must be this one, and not another that has taken the name

    def own(self, version: Version) -> Version:
        if self.dataset_id not in (None, version.manifest.id):
            raise UnknownDataset(self.name)
        return version


class View:
    def __init__(self, handle: Handle, version: Version) -> None:
        self.handle = handle
        self.version = handle.own(version)
        self.manifest = version.manifest
        self.spec = version.manifest.spec
        self.cache = handle.catalog.cache
        self.layout = Layout.of(version, self.cache)
        self.parts = self.layout.parts
        self.executor = Executor(handle.catalog, handle.name, version, self.layout, handle.cache_results)
        self.ranks: dict[str, Any] = {}  # the outcome of each that it has worked out

    @cached_property
    def now(self) -> datetime:
        return datetime.now(self.spec.zone)

    @property
    def today(self) -> date:
        return self.now.date()

    @contextmanager
    def pinned(self) -> Iterator[View]:
        pin = self.handle.catalog.pin(self.version)
        try:
            yield self
        finally:
            pin.release()

    def context(self, field: Field) -> Context:
        return Context(field, self.spec, self.today, self.now)

    def run(self, task: Task[T]) -> T:
        return self.executor.run(task)

    def plan(self, queries: Iterable[QueryLike]) -> Plan:
        translation = self.handle.translation
        stored_id = translation.stored_id if translation.id_to_iid else None
        planning = Planning(
            self.manifest, self.today, partial(self.handle.rows_across, self), stored_id, self.now
        )
        return planner.plan(map(as_query, queries), planning)

    def meaning(self, query: QueryLike) -> str:
        """While this stays the same, so do the query's people."""
        plan = self.plan([query])
        given = [node.clause for node in plan.nodes if isinstance(node, Given)]
        inner = [self.meaning(child) for clause in given for child in clause.children]
        inner += [repr(self.plan([ranked_by(each)])) for each in given if isinstance(each, InRank)]
        return repr((self.version.head, plan, inner))

    def select(self, query: QueryLike) -> Members:
        return self.executor.members(self.plan([query]))

    def members(self, query: QueryLike) -> list[tuple[PartReader, RowSet]]:
        return list(zip(self.parts, self.select(query).sets, strict=True))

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
        texts, _ = read_texts(key_kind_of(field).clean(texts, self.spec).str.strip_chars())
        return self.handle.translation.inward(texts) if field is ID else texts

    def find(self, field: Field, entries: pl.Series, parts: Sequence[PartReader] = ()) -> list[Found]:
        return self.locate(field, key_kind_of(field).prints(entries, self.spec), parts or self.parts)

    def locate(
        self, field: Field, wanted: fingerprints.Fingerprints, parts: Sequence[PartReader]
    ) -> list[Found]:
        found = self.run(together(part.find(field, wanted) for part in parts))
        return [(part, rows, places) for part, (rows, places) in zip(parts, found, strict=True) if len(rows)]


def ranked_by(rank: InRank) -> Query:
    return Condition(rank.by, Test("set")) if isinstance(rank.by, str) else Computed(rank.by, Test("set"))
