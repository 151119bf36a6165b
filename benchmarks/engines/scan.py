"""Answers by scanning a table of people, in the SQL that ClickHouse and DuckDB share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.data import TAGS
from benchmarks.engines.base import TOP, Breakdown, Engine, Unsupported
from meeseeks_core import And, Condition, InList, Not, Or, Query, Test

Rows = Sequence[Sequence[Any]]


def quoted(values: Iterable[str]) -> str:
    return ", ".join("'" + value.replace("'", "''") + "'" for value in values)


def event_rows(condition: Condition) -> str:
    assert condition.window
    first, last = condition.window.values
    rows = f"""SELECT n FROM events WHERE value IN ({quoted(condition.test.values)})
        AND time BETWEEN '{first} 00:00:00' AND '{last} 23:59:59'"""
    if condition.times:
        assert condition.times.values == ("2",)
        return f"{rows} GROUP BY n HAVING min(time) < max(time)"
    return rows


def commonest(rows: Rows, fields: Sequence[str]) -> Breakdown:
    """From rows of (field, value, count)."""
    ranked = sorted((row for row in rows if row[2]), key=lambda row: -row[2])
    return {field: [(value, n) for name, value, n in ranked if name == field][:TOP] for field in fields}


class Scan(Engine, ABC):
    """Needs the tables `people`, `events` and `listed`, in which `n` numbers a person."""

    unnest: str

    @abstractmethod
    def rows(self, sql: str) -> Rows: ...

    @abstractmethod
    def has_any(self, field: str, values: Sequence[str]) -> str: ...

    @abstractmethod
    def sampling(self, query: Query, k: int) -> str: ...

    @abstractmethod
    def exporting(self, select: str, path: Path) -> str: ...

    def where(self, query: Query) -> str:
        match query:
            case And(clauses) | Or(clauses):
                return "(" + f" {type(query).__name__} ".join(map(self.where, clauses)) + ")"
            case Not(clause):
                return f"(NOT {self.where(clause)})"
            case InList():
                return "(n IN (SELECT n FROM listed))"
            case Condition(window=Test()):
                return f"(n IN ({event_rows(query)}))"
            case Condition(field, Test("between", (low, high))):
                return f"({field} BETWEEN {low} AND {high})"
            case Condition(field, Test("in", values)):
                return self.has_any(field, values) if field in TAGS else f"({field} IN ({quoted(values)}))"
        raise Unsupported

    def counting(self, query: Query) -> str:
        return f"SELECT count(*) FROM people WHERE {self.where(query)}"

    def tags_of(self, query: Query, field: str) -> str:
        return f"(SELECT {self.unnest}({field}) AS value FROM people WHERE {self.where(query)})"

    def counting_each(self, scope: Query, field: str, values: Sequence[str]) -> str:
        return f"""SELECT value, count(*) FROM {self.tags_of(scope, field)}
            WHERE value IN ({quoted(values)}) GROUP BY value"""

    def grouping(self, query: Query, fields: Sequence[str]) -> str:
        if fields[0] in TAGS:
            return f"""SELECT '{fields[0]}', value, count(*) AS total FROM {self.tags_of(query, fields[0])}
                GROUP BY value ORDER BY total DESC LIMIT {TOP}"""
        name = " ".join(f"WHEN grouping({field}) = 0 THEN '{field}'" for field in fields)
        sets = ", ".join(f"({field})" for field in fields)
        return f"""SELECT CASE {name} END, concat({", ".join(fields)}), count(*) FROM people
            WHERE {self.where(query)} GROUP BY GROUPING SETS ({sets})"""

    def members(self, query: Query) -> str:
        return f"SELECT id FROM people WHERE {self.where(query)}"

    def count(self, query: Query) -> Callable[[], int]:
        sql = self.counting(query)
        return lambda: int(self.rows(sql)[0][0])

    def count_each(self, scope: Query, field: str, values: Sequence[str]) -> Callable[[], dict[str, int]]:
        sql = self.counting_each(scope, field, values)
        return lambda: dict.fromkeys(values, 0) | {row[0]: row[1] for row in self.rows(sql)}

    def sample(self, query: Query, k: int) -> Callable[[], Sequence[str]]:
        sql = self.sampling(query, k)
        return lambda: [row[0] for row in self.rows(sql)]

    def breakdown(self, query: Query, fields: Sequence[str]) -> Callable[[], Breakdown]:
        sql = self.grouping(query, fields)
        return lambda: commonest(self.rows(sql), fields)

    def export(self, query: Query, path: Path) -> Callable[[], object]:
        sql = self.exporting(self.members(query), path)
        return lambda: self.rows(sql)
