"""One decimal number, held as a 64-bit float."""

import math
import re
from decimal import Decimal

import polars as pl

from meeseeks_core.common.scalars import LARGEST_EXACT
from meeseeks_core.fields.base import Context, Matcher, Problems, quoted, read_texts, without
from meeseeks_core.fields.ordered import InIntervals, OrderedValue, Span, intervals_of
from meeseeks_core.index.ranges import Intervals
from meeseeks_core.query.tree import Condition, Test

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"[+-]?\d+(\.0*)?", re.ASCII)


class Number(OrderedValue):
    name = "number"
    description = "one number"
    holds = "number"
    ops = frozenset({"in", "<", "<=", ">", ">=", "between", "set"})
    dtype = pl.Float64()
    unset = math.inf

    def read(self, cells: pl.Series, context: Context) -> tuple[pl.Series, Problems]:
        return read_numbers(cells)

    def test(self, condition: Condition, context: Context) -> Matcher:
        return InIntervals(self.index, number_intervals(condition.test, context))

    def point(self, value: float, context: Context) -> float:
        return value


def read_numbers(cells: pl.Series) -> tuple[pl.Series, Problems]:
    if cells.dtype == pl.Float64:
        numbers = cells.fill_nan(None)
        problems = dict.fromkeys(numbers.is_infinite().arg_true(), "Infinity is not a number.")
    else:
        texts, problems = read_texts(
            cells.fill_nan(None).cast(pl.String) if cells.dtype.is_float() else cells
        )
        numbers = texts.str.strip_chars().cast(pl.Float64, strict=False)
        doubtful = (texts.is_not_null() & ~(numbers.abs() < LARGEST_EXACT).fill_null(False)).arg_true()
        found = zip(doubtful, map(_problem, texts.gather(doubtful)), strict=True)
        problems |= {row: problem for row, problem in found if problem}
    return without(numbers, ~numbers.is_finite()), problems


def read_number(text: str) -> float | None:
    return None if _problem(text) else float(text)


def number_intervals(test: Test, context: Context) -> Intervals:
    def span(text: str) -> Span:
        if problem := _problem(text):
            raise context.refuse(text, problem)
        return float(text), math.nextafter(float(text), math.inf)

    return intervals_of(test, span, math.inf)


def _problem(text: str) -> str | None:
    text = text.strip()
    if not _NUMBER.fullmatch(text):
        return f"{quoted(text)} is not a number."
    if math.isinf(float(text)) or (_WHOLE.fullmatch(text) and Decimal(text) != Decimal(float(text))):
        return f"{quoted(text)} is too large to hold exactly."
    return None
