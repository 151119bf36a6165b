"""Answers for a plan on some parts of one version. Those of different parts add up or merge."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from meeseeks_core.errors import DataMissing, SnapshotExpired
from meeseeks_core.execute import leaves
from meeseeks_core.execute.layout import Layout
from meeseeks_core.index import programs, rowsets
from meeseeks_core.index.programs import Members
from meeseeks_core.index.selections import Materialized, Selection, all_of
from meeseeks_core.planner.plans import Plan
from meeseeks_core.storage.catalog import Catalog, Version
from meeseeks_core.storage.tasks import T, Task, together

_SETS_AT_ONCE = 2000  # bounds the memory of a plan with very many leaves to work out
_SCOPES_KEPT = 2  # an audience, and those whom it is compared with


class Executor:
    def __init__(
        self, catalog: Catalog, dataset: str, version: Version, layout: Layout, cache_results: bool
    ) -> None:
        self._catalog, self._dataset, self._version = catalog, dataset, version
        self._layout, self._cache_results = layout, cache_results
        self._scopes: list[tuple[Plan, Members]] = []

    def run(self, task: Task[T]) -> T:
        try:
            return self._catalog.shards.run(task)
        except DataMissing as missing:
            if (missing.shard, missing.token) in self._catalog.read(self._dataset).manifest.places():
                raise
            raise SnapshotExpired(
                "The read stalled while the data changed under it. Start it again."
            ) from None

    def count(self, plan: Plan, within: Plan | None = None) -> list[int]:
        """How many people each of the plan's outputs has."""
        partials = [each._count(plan, within) for each in self._batches(plan)]
        return partials[0] if len(partials) == 1 else list(map(sum, zip(*partials, strict=True)))

    def members(self, plan: Plan) -> Members:
        """Of its one output. The latest are kept, since much is asked about one audience."""
        for known, members in self._scopes:
            if known == plan:
                return members
        sets = [rows for each in self._batches(plan) for rows in each._members(plan).sets]
        members = Members(sets, self._layout.extent)
        self._scopes = [(plan, members), *self._scopes][:_SCOPES_KEPT]
        return members

    def holds(self, plan: Plan, part: int, row: int) -> list[bool]:
        """Whether one person is in each output."""
        one, person = self.only([part]), Materialized([rowsets.listing(np.array([row]))])
        outputs, _ = one._select(plan)
        return list(
            map(bool, programs.count([all_of([each, person]) for each in outputs], one._layout.extent))
        )

    def only(self, parts: Sequence[int]) -> Executor:
        """For the parts at these indexes, which ascend."""
        layout = self._layout.only(parts)
        return Executor(self._catalog, self._dataset, self._version, layout, self._cache_results)

    def _batches(self, plan: Plan) -> list[Executor]:
        parts = range(self._layout.extent.parts)
        if len(plan.nodes) * len(parts) <= _SETS_AT_ONCE:
            return [self]
        step = _SETS_AT_ONCE // (sum(map(leaves.takes_work, plan.nodes)) + 1) + 1
        return (
            [self]
            if step >= len(parts)
            else [self.only(parts[start : start + step]) for start in parts[::step]]
        )

    def _count(self, plan: Plan, within: Plan | None) -> list[int]:
        outputs, live = self._select(plan)
        if within is not None:
            return self.members(within).count_each(outputs)
        return programs.count([all_of([each, live]) for each in outputs], self._layout.extent)

    def _members(self, plan: Plan) -> Members:
        [output], live = self._select(plan)
        return programs.materialize(all_of([output, live]), self._layout.extent)

    def _select(self, plan: Plan) -> tuple[list[Selection], Selection]:
        """The outputs, which may include dead rows, and the live rows."""
        selecting = leaves.select(plan, self._version, self._layout, cache_results=self._cache_results)
        tasks: list[Task[Any]] = [selecting, self._layout.dead()]
        outputs, dead = self.run(together(tasks))
        return outputs, ~dead
