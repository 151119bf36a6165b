"""Reads a field's stored text as another kind, as an import would read it in a file."""

from collections.abc import Callable, Iterable

import polars as pl

from meeseeks_core.sources.guessing.statistics import ColumnStatistics
from meeseeks_core.sources.guessing.styles import certain_style
from meeseeks_core.sources.importing.cells import CellConverter
from meeseeks_core.sources.readers.table import RowBatch
from meeseeks_core.spec import Field


def reader(field: Field, stored: Iterable[pl.Series]) -> Callable[[pl.Series], pl.Series]:
    """It gives null for what it cannot read. `field` has the new kind, and `stored` is all of its text."""
    name, kind, styles = field.name, field.kind, {}
    if kind in ("number", "date"):
        statistics = ColumnStatistics({kind}, inferring=False)
        for texts in stored:
            statistics.observe(distinct := texts.str.strip_chars().unique(), _lines(distinct))
        given = field.decimal if kind == "number" else field.date_order
        styles[name, kind] = certain_style(name, kind, statistics, given)

    def read(texts: pl.Series) -> pl.Series:
        batch = RowBatch.of(_lines(texts), {name: texts.str.strip_chars()})
        return CellConverter(batch, styles).read(name, kind)

    return read if kind in ("number", "date", "phone") else lambda texts: texts


def _lines(texts: pl.Series) -> pl.Series:
    return pl.int_range(len(texts), eager=True)
