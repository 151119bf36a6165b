"""Lists that gather whoever is given an event of some sort, such as an order that refuses consent.

People join in the write that brings the event, so nothing that replaces or removes it can come first.
"""

from collections import defaultdict
from dataclasses import replace

import polars as pl

from meeseeks_core.common.folding import fold_all
from meeseeks_core.errors import BadInput
from meeseeks_core.fields.events.cells import flatten
from meeseeks_core.fields.term import Choice
from meeseeks_core.query.tree import Condition, Query, Test
from meeseeks_core.spec import ID, Spec
from meeseeks_core.storage.manifest import Manifest
from meeseeks_core.writing.lists import ListEdit, ListWriter, with_list


def _is_gatherable(events: Query) -> bool:
    """Whether it is like `orders where (consent in (no, 0))`, which one line's one cell decides."""
    return (
        isinstance(events, Condition)
        and isinstance(where := events.where, Condition)
        and where.test.op == "in"
        and events == Condition(events.field, Test("set"), where=where)
    )


def declared(manifest: Manifest, name: str, events: Query) -> Manifest:
    stored = manifest.list(name)
    if stored.match_on != ID.id:
        raise BadInput(f'The list "{stored.name}" must match on the ID to gather people.')
    if not _is_gatherable(events):
        raise BadInput("A list gathers by one property's values, as in: orders where (consent = no).")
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
    assert isinstance(events, Condition) and isinstance(events.where, Condition)
    field, nobody = spec.find(events.field), cells[ID.id].clear()
    tested = field.find_property(events.where.field) if field and field.id in cells.columns else None
    if not (field and tested and tested.kind == "category"):
        return nobody
    lines, rows = flatten(cells[field.id])
    if tested.name not in lines.columns:
        return nobody
    passes = Choice.of(events.where).picks(fold_all(lines[tested.name].cast(pl.String))).fill_null(False)
    return cells[ID.id].gather(rows[passes.to_numpy()])
