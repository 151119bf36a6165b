"""People's fields, in batches of bounded size."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from meeseeks_core.common.prefetch import prefetch
from meeseeks_core.execute import ranking
from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.phone import Phone
from meeseeks_core.index import programs, rowsets, timeline
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.reading import retention
from meeseeks_core.reading.columns import first_by
from meeseeks_core.reading.view import View
from meeseeks_core.spec import ID, OBJECT, Field
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.tasks import together

MembersByPart = Sequence[tuple[PartReader, RowSet]]

_BATCH_BYTES = 32 << 20  # two are in memory at once, and an export makes copies of one
_ID_BYTES = 100


def stored(view: View, members: MembersByPart, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
    def frames() -> Iterator[pl.DataFrame]:
        for part, people in members:
            rows, step = people.rows(), _BATCH_BYTES // _row_bytes(part, fields) + 1
            for start in range(0, len(rows), step):
                yield view.run(part.frame(fields, rows[start : start + step]))

    return prefetch(frames())


def page(
    view: View, members: MembersByPart, fields: Sequence[Field], start: int, size: int
) -> Iterator[pl.DataFrame]:
    shown = []
    for part, people in members:
        first, end = (min(max(place, 0), len(people)) for place in (start, start + size))
        if first < end:
            shown.append((part, rowsets.listing(people.rows()[first:end])))
        start -= len(people)
    return stored(view, shown, fields)


def sorted_page(
    view: View,
    people: programs.Members,
    fields: Sequence[Field],
    start: int,
    size: int,
    by: Field,
    descending: bool,
) -> Iterator[pl.DataFrame]:
    first, end = max(start, 0), min(start + size, people.size)
    if first < end:
        parts, rows = first_by(view, people, by, descending, end)[first:]
        yield in_order(view, parts.to_numpy(), rows.to_numpy(), fields)


def sampled(view: View, people: ranking.Ranked, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
    parts, rows, _ = people
    filled = np.array([_row_bytes(each, fields) for each in view.parts], np.int64).take(parts).cumsum()
    start = 0
    while start < len(rows):
        end = int(filled.searchsorted(filled[start] + _BATCH_BYTES))
        yield in_order(view, parts[start:end], rows[start:end], fields)
        start = end


def in_order(view: View, parts: Positions, rows: Positions, fields: Sequence[Field]) -> pl.DataFrame:
    order = timeline.stable_order(parts.astype(np.uint64) << 32 | rows.astype(np.uint64))
    each_part = np.split(rows.take(order), parts.take(order).searchsorted(np.arange(1, len(view.parts))))
    groups = [(part, own) for part, own in zip(view.parts, each_part, strict=True) if len(own)]
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    # A column at a time: polars hands a frame to its threads, which takes longer than a sample's work.
    columns = view.run(together(together(part.take(field, own) for part, own in groups) for field in fields))
    return pl.DataFrame([pl.concat(each, rechunk=True).gather(places) for each in columns])


def empty(fields: Sequence[Field]) -> pl.DataFrame:
    return pl.DataFrame(schema={field.id: kind_of(field).dtype for field in fields})


def show(view: View, frame: pl.DataFrame, fields: Sequence[Field]) -> pl.DataFrame:
    """Stored rows with the names and types that callers know. `fields` starts with the ID."""
    columns = [view.handle.translation.outward(frame[ID.id])]
    sections = view.run(together(map(view.sections, fields[1:])))
    for field, own in zip(fields[1:], sections, strict=True):
        columns.append(kind_of(field).show(frame[field.id], view.context(field), own).alias(field.name))
    return pl.DataFrame(columns)


def with_international_phones(frame: pl.DataFrame, fields: Sequence[Field]) -> pl.DataFrame:
    phones = ((kind, field.id) for field in fields if isinstance(kind := kind_of(field), Phone))
    return frame.with_columns(kind.as_international(frame[id]).alias(id) for kind, id in phones)


def to_dicts(view: View, frame: pl.DataFrame, fields: Sequence[Field]) -> list[dict[str, Any]]:
    frame = retention.hidden(view, frame, fields)
    columns = [view.handle.translation.outward(frame[ID.id]).to_list()]
    columns += [kind_of(field).to_python(frame[field.id], view.context(field)) for field in fields[1:]]
    names = [field.name for field in fields]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def profile(view: View, part: PartReader, row: Positions) -> dict[str, Any]:
    """The fields that are set, or the object that was indexed."""
    if view.spec.keeps_objects:
        return dict(json.loads(view.run(part.take(OBJECT, row)).item()))
    fields = view.spec.stored_fields
    [found] = to_dicts(view, view.run(part.frame(fields, row)), fields)
    return {name: value for name, value in found.items() if value is not None}


def _row_bytes(reader: PartReader, fields: Sequence[Field]) -> int:
    return _ID_BYTES + (reader.part.total_weight // reader.part.rows if len(fields) > 1 else 0)
