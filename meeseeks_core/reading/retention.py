"""Hides the events that are past their retention but not yet deleted. With none, a read is left as it is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from meeseeks_core.common.folding import fold
from meeseeks_core.execute.breakdown import TopValues
from meeseeks_core.fields import kind_of
from meeseeks_core.planner import retention
from meeseeks_core.query import QueryLike
from meeseeks_core.query.tree import Condition, Test
from meeseeks_core.reading.insights import Reads
from meeseeks_core.reading.view import View
from meeseeks_core.spec import Field

Counted = list[tuple[Any, int]]  # values, each with its people


def cutoff(view: View, field: Field) -> int | None:
    return retention.cutoff(view.manifest, view.context(field))


def hidden(view: View, frame: pl.DataFrame, fields: Sequence[Field]) -> pl.DataFrame:
    for field in fields:
        if len(frame) and cutoff(view, field) is not None:
            kept = kind_of(field).prepare(frame[field.id], view.context(field))
            frame = frame.with_columns(kept.alias(field.id))
    return frame


def commonest(
    snapshot: Reads, query: QueryLike, field: Field, stored: Callable[[TopValues], Counted], wanted: TopValues
) -> Counted:
    """The `stored` counts are upper bounds, so only the leaders need to be counted again."""

    def rank(each: tuple[str, int]) -> tuple[int, str]:
        return -each[1], fold(each[0])

    tried = 2 * wanted.top
    while True:
        bounds = stored(replace(wanted, top=tried))
        counts = snapshot.count_many(
            [Condition(field.id, Test.of("in", value)) for value, _ in bounds], query
        )
        best = sorted(zip((value for value, _ in bounds), counts, strict=True), key=rank)[: wanted.top]
        if len(bounds) < tried or rank(best[-1]) <= rank(bounds[-1]):
            return [each for each in best if each[1] >= wanted.at_least]
        tried *= 8
