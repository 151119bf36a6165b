"""Lists that gather whoever is given an event of some sort, such as an order that refuses consent.

People join in the write that brings the event, so nothing that replaces or removes it can come first.
"""

from collections import defaultdict
from dataclasses import replace
from functools import reduce
from operator import and_, or_

import polars as pl

from meeseeks_core.common.folding import fold, fold_all
from meeseeks_core.errors import BadInput
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.events.cells import complete, flatten
from meeseeks_core.fields.term import Choice
from meeseeks_core.query.tree import And, Condition, Everyone, Not, Or, Query
from meeseeks_core.spec import ID, Field, Spec
from meeseeks_core.storage.manifest import Manifest
from meeseeks_core.writing.lists import ListEdit, ListWriter, with_list


def can_gather(events: Query, spec: Spec) -> bool:
    """Whether one line's text decides it, as for `orders where (consent in (no, 0)) or emails = stop`."""
    if isinstance(events, Or):
        return all(can_gather(each, spec) for each in events.clauses)
    if not isinstance(events, Condition) or events != Condition(
        events.field, events.test, where=events.where
    ):
        return False
    field = spec.find(events.field)
    return bool(field and kind_of(field).timed and _tests_text(_of_a_line(events), field))


def declared(manifest: Manifest, name: str, events: Query) -> Manifest:
    stored = manifest.list(name)
    if events == ~Everyone():
        return with_list(manifest, replace(stored, gathers=""))
    if stored.match_on != ID.id:
        raise BadInput(f'The list "{stored.name}" must match on the ID to gather people.')
    if not can_gather(events, manifest.spec):
        raise BadInput(
            "A list gathers by events' values and category properties, as in: orders where (consent = no)."
        )
    permanent = events.renamed(lambda field: manifest.spec.field(field.name).id)
    return with_list(manifest, replace(stored, gathers=str(permanent)))


class Gatherer:
    """For one write."""

    def __init__(self, manifest: Manifest) -> None:
        self._wanted = {each.id: Query.parse(each.gathers) for each in manifest.named_lists if each.gathers}
        self._found: defaultdict[str, list[pl.Series]] = defaultdict(list)

    def notice(self, cells: pl.DataFrame, spec: Spec) -> None:
        for list_id, events in self._wanted.items():
            if len(ids := _having(events, cells, spec)):
                self._found[list_id].append(ids)

    def apply(self, writer: ListWriter, manifest: Manifest) -> Manifest:
        for list_id, ids in self._found.items():
            if (stored := manifest.find_list(list_id)) and stored.match_on == ID.id:
                edit = ListEdit(list_id, "add", pl.concat(ids), ID)
                manifest = edit.apply(manifest, writer, must_exist=True)
        return manifest


def _having(events: Query, cells: pl.DataFrame, spec: Spec) -> pl.Series:
    if isinstance(events, Or):
        return pl.concat(_having(each, cells, spec) for each in events.clauses)
    assert isinstance(events, Condition)
    if not (can_gather(events, spec) and (field := spec.field(events.field)).id in cells.columns):
        return cells[ID.id].clear()
    lines, rows = flatten(cells[field.id])
    return cells[ID.id].gather(rows[_passes(_of_a_line(events), complete(lines, field), field).to_numpy()])


def _of_a_line(events: Condition) -> Query:
    value = [] if events.test.op == "set" else [Condition("value", events.test)]
    return And((*value, *([] if events.where is None else [events.where])))


def _tests_text(test: Query, field: Field) -> bool:
    if isinstance(test, Condition):
        return test.test.op in ("in", "contains", "starts", "set") and _text_column(test, field) is not None
    return isinstance(test, And | Or | Not) and all(_tests_text(each, field) for each in test.children)


def _text_column(test: Condition, field: Field) -> str | None:
    if fold(test.field) == "value":
        return "value"
    tested = field.find_property(test.field)
    return tested.name if tested and tested.kind == "category" else None


def _passes(test: Query, lines: pl.DataFrame, field: Field) -> pl.Series:
    if isinstance(test, Condition):
        texts = fold_all(lines[str(_text_column(test, field))].cast(pl.String))
        return texts.is_not_null() if test.test.op == "set" else Choice.of(test).picks(texts).fill_null(False)
    inner = [_passes(each, lines, field) for each in test.children]
    if isinstance(test, Or):
        return reduce(or_, inner)
    every = reduce(and_, inner, pl.repeat(True, len(lines), eager=True))
    return ~every if isinstance(test, Not) else every
