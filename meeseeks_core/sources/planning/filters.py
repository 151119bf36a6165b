"""Row filters: the query language, applied to a file's columns."""

import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import polars as pl

from meeseeks_core.errors import BadInput
from meeseeks_core.query.tree import And, Condition, Not, Or, Query
from meeseeks_core.sources.readers.table import Table

ReadColumn = Callable[[str, str], pl.Series]  # a column's cells, read as a kind

_COMPARISONS: dict[str, Callable[[Any, Any], pl.Series]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OF_TEXT = ("in", "contains", "starts", "set")
_PATTERNS = {"number": r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?", "date": r"\d{4}-\d\d-\d\d"}


class RowFilter:
    def __init__(self, text: str, table: Table) -> None:
        self._table, self._query = table, Query.parse(text)
        self.columns = {
            (table.column(clause.field), _kind_of(clause))
            for clause in map(_checked, self._query.walk())
            if isinstance(clause, Condition)
        }

    def keeps(self, read: ReadColumn) -> pl.Series:
        return self._holds(self._query, read)

    def _holds(self, clause: Query, read: ReadColumn) -> pl.Series:
        if isinstance(clause, Condition):
            return self._meets(clause, read).fill_null(False)
        inner = [self._holds(child, read) for child in clause.children]
        if isinstance(clause, Not):
            return ~inner[0]
        return reduce(operator.and_ if isinstance(clause, And) else operator.or_, inner)

    def _meets(self, condition: Condition, read: ReadColumn) -> pl.Series:
        op, kind = condition.test.op, _kind_of(condition)
        cells = _comparable(read(self._table.column(condition.field), kind), kind)
        values = _comparable(pl.Series("", condition.test.values, pl.String), kind).to_list()
        if op == "set":
            return cells.is_not_null()
        if op == "between":
            return cells.is_between(pl.lit(values[0]), pl.lit(values[1]))
        if op in _COMPARISONS:
            return _COMPARISONS[op](cells, values[0])
        if op == "in":
            return cells.is_in(values) | _same_numbers(cells, values)
        found = [
            cells.str.starts_with(v) if op == "starts" else cells.str.contains(v, literal=True)
            for v in values
        ]
        return reduce(operator.or_, found, cells.is_in([]))


def _checked(clause: Query) -> Query:
    if isinstance(clause, And | Or | Not):
        return clause
    is_simple = isinstance(clause, Condition) and clause == Condition(clause.field, clause.test)
    if (
        isinstance(clause, Condition)
        and is_simple
        and (clause.test.op in _OF_TEXT or _kind_of(clause) != "text")
    ):
        return clause
    raise BadInput(
        f"A row filter cannot test `{clause}`. It takes =, !=, in, contains, starts with and is set, "
        "and compares numbers (like 1234.5) or days (like 2026-01-31)."
    )


def _kind_of(condition: Condition) -> str:
    op, values = condition.test.op, condition.test.values
    kinds = [kind for kind, pattern in _PATTERNS.items() if all(re.fullmatch(pattern, v) for v in values)]
    ordered = op in _COMPARISONS or op == "between"
    return kinds[0] if kinds and (ordered or (op == "in" and kinds == ["date"])) else "text"


def _comparable(cells: pl.Series, kind: str) -> pl.Series:
    if kind == "number":
        return cells.cast(pl.Float64)
    if kind == "date":
        return cells.cast(pl.String).str.slice(0, 10)
    return cells.str.strip_chars().str.normalize("NFC").str.to_lowercase()


def _same_numbers(cells: pl.Series, values: list[str]) -> pl.Series:
    """`Price = 0` holds for 0.00 and 0,00 too, but `Store = 7` does not for the code 007."""
    wanted = [float(value) for value in values if re.fullmatch(_PATTERNS["number"], value)]
    if not wanted:
        return cells.is_in([])
    numbers = cells.str.replace(r"^(-?\d+),(\d\d?)$", "$1.$2").str.extract(f"^({_PATTERNS['number']})$")
    return numbers.cast(pl.Float64, strict=False).is_in(wanted).fill_null(False)
