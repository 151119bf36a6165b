"""The row filter as the wizard shows it: rows of a column, a test and a value, which must all hold."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from django.http import QueryDict

import meeseeks_core as mc

TESTS = {
    "in": "is",
    "not in": "is not",
    "contains": "contains",
    "not contains": "does not contain",
    "starts": "starts with",
    ">": "is over or after",
    ">=": "is at least",
    "<": "is under or before",
    "<=": "is at most",
    "set": "is filled in",
    "not set": "is blank",
}
_OF_SEVERAL = ("in", "contains", "starts")


@dataclass(frozen=True)
class FilterRow:
    number: int  # names its inputs, and stays the same while other rows come and go
    column: str = ""
    test: str = "in"
    value: str = ""

    @property
    def takes_value(self) -> bool:
        return not self.test.endswith("set")

    @property
    def is_unfinished(self) -> bool:
        return bool(self.column) and self.takes_value and not self._values

    @property
    def query(self) -> mc.Query:
        op = self.test.removeprefix("not ")
        condition = mc.Condition(self.column, mc.Test.of(op, *self._values))  # type: ignore[arg-type]
        return condition if op == self.test else ~condition

    @property
    def _values(self) -> list[str]:
        if not self.takes_value:
            return []
        several = self.test.removeprefix("not ") in _OF_SEVERAL
        values = next(csv.reader([self.value], skipinitialspace=True), []) if several else [self.value]
        return [each.strip() for each in values if each.strip()]


def posted_rows(posted: QueryDict) -> list[FilterRow]:
    rows = []
    for number in (int(each) for each in posted.getlist("filter") if each.isdecimal() and len(each) < 9):
        column, test, value = (
            str(posted.get(f"{each}-{number}", "")) for each in ("column", "test", "value")
        )
        rows.append(FilterRow(number, column, test if test in TESTS else "in", " ".join(value.splitlines())))
    return [row for row in rows if row.column]


def with_blank_row(rows: list[FilterRow], posted: QueryDict | None) -> list[FilterRow]:
    """Its number is new to the page, which keeps what was typed in an input that it knows."""
    known = {*(posted.getlist("filter") if posted else ()), *(str(row.number) for row in rows)}
    return [*rows, FilterRow(next(number for number in count() if str(number) not in known))]


def joined(rows: list[FilterRow], text: str) -> str:
    written = [str(row.query) for row in rows if not row.is_unfinished]
    return " and ".join([*written, f"({text})" if written else text] if text else written)


def split(where: str) -> tuple[list[FilterRow], str]:
    """As many rows as it makes, and the rest as text."""
    try:
        clauses = list(_all_of(mc.Query.parse(where))) if where else []
    except mc.BadInput:
        return [], where
    rows = [_row(number, clause) for number, clause in enumerate(clauses)]
    rest = [clause for clause, row in zip(clauses, rows, strict=True) if not row]
    return list(filter(None, rows)), str(mc.And(tuple(rest)) if len(rest) > 1 else next(iter(rest), ""))


def _all_of(query: mc.Query) -> Iterator[mc.Query]:
    if not isinstance(query, mc.And):
        yield query
        return
    for child in query.children:
        yield from _all_of(child)


def _row(number: int, clause: mc.Query) -> FilterRow | None:
    condition = clause.children[0] if isinstance(clause, mc.Not) else clause
    if not isinstance(condition, mc.Condition):
        return None
    csv.writer(values := io.StringIO(), lineterminator="\0").writerow(condition.test.values)
    text = values.getvalue().removesuffix("\0")
    test = condition.test.op if condition is clause else f"not {condition.test.op}"
    row = FilterRow(number, condition.field, test, text if '"' in text else text.replace(",", ", "))
    return row if test in TESTS and not row.is_unfinished and row.query == clause else None
