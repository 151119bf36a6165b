"""The people who follow a sequence. Only those who have an event for every step are looked at."""

from typing import Any

from meeseeks_core.execute.layout import Layout
from meeseeks_core.fields.computed import sequences
from meeseeks_core.index import programs, rowsets
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import Materialized, Selection, all_of
from meeseeks_core.kernels import in_parallel
from meeseeks_core.planner.plans import Following
from meeseeks_core.spec import Spec
from meeseeks_core.storage.tasks import Task, together


def select(leaf: Following, spec: Spec, layout: Layout) -> Task[Selection]:
    columns = yield from together(layout.column(spec.field(each.field_id)) for each in leaf.stages)
    needed = [(each.people, own) for each, own in zip(leaf.stages, columns, strict=True) if not each.absence]
    found = yield from together(people.select_each([people], column) for people, column in needed)
    if len(leaf.stages) == 1:
        return found[0][0]
    candidates = programs.materialize(all_of(each for [each] in found), layout.extent).sets

    def follow(part: int) -> RowSet:
        sections: list[Any] = [each.slots[part] for each in columns]
        if not candidates[part]:
            return rowsets.NOBODY
        followers: RowSet = sections[0].bundle.run_alone(
            sequences.follow(leaf.stages, sections, candidates[part])
        )
        return followers

    return Materialized(in_parallel(follow, range(len(candidates))))
