"""Cells that hold what belongs in several columns: a JSON object, or a few addresses or phone numbers."""

import ast
import json
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from meeseeks_core import limits
from meeseeks_core.index.texts import may_start_with
from meeseeks_core.sources.guessing.sample import JSON_OBJECT

_MOST_KEYS = 200  # an object with more is a table of its own
_MOST_CONTACTS = 10
_BETWEEN = r"\s*(?::::|[,;|\n]|\s/\s)\s*"
_ADDRESS = r"[^@\s,;|<>:/]+@[^@\s,;|<>:/]+\.[^@\s,;|<>:/]+"
_CONTACTS = {  # each kind's one value, and what can stand between two
    "email": (rf"(?:[^@\s,;|<>:][^@,;|<>:\n]*)?<{_ADDRESS}>|{_ADDRESS}", rf"{_BETWEEN}|\s+|/"),
    "phone": (r"\+?\(?[0-9](?:[ ().-]*[0-9]){6,14}", _BETWEEN),
}


def contacts(cells: pl.Series, kind: str) -> list[pl.Series]:
    """Each cell's first address or number, each one's second, and so on."""
    one, between = _CONTACTS[kind]
    if kind == "email" and not (cells.str.count_matches("@", literal=True) > 1).any():
        return [cells]
    several = cells.str.contains(rf"^(?:{one})(?:(?:{between})(?:{one})){{1,{_MOST_CONTACTS - 1}}}[,;]?$")
    if not several.any():
        return [cells]
    found = cells.set(~several.fill_null(False), None).str.extract_all(one)
    first, *others = (found.list.get(n, null_on_oob=True) for n in range(max(found.list.len().drop_nulls())))
    return [first.fill_null(cells), *others]


def hold_objects(cells: pl.Series) -> bool:
    if cells.dtype != pl.String or not may_start_with(cells, "{"):
        return False
    sample = cells.drop_nulls().head(1000)
    if sample.str.contains(rf"{JSON_OBJECT}|^\[\]$").sum() < 0.8 * len(sample):
        return False
    return 0 < len({key for cell in sample for key in _members(cell) or ()}) <= _MOST_KEYS


def members(cells: pl.Series) -> tuple[dict[str, pl.Series], pl.Series]:
    """A column for each key, and which cells are no objects."""
    distinct = cells.drop_nulls().unique(maintain_order=True)
    objects = [_members(cell) for cell in distinct]
    keys = dict.fromkeys(key for each in objects for key in each or ())
    limits.enforce(len(keys), limits.FIELDS, "columns")
    places = cells.replace_strict(distinct, range(len(distinct)), default=None, return_dtype=pl.UInt32)
    columns = {
        key: pl.Series([each.get(key) if each else None for each in objects], dtype=pl.String) for key in keys
    }
    is_broken = pl.Series([each is None for each in objects], dtype=pl.Boolean)
    return {key: column.gather(places) for key, column in columns.items()}, is_broken.gather(places)


def _members(cell: str) -> dict[str, str | None] | None:
    """Python's spelling, which pandas saves, will do as well as JSON's."""
    for parse in json.loads, ast.literal_eval:
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if len(cell) <= limits.CELL_BYTES and (isinstance(parsed := parse(cell), dict) or parsed == []):
                return dict(_flattened(parsed or {}, ""))
    return None


def _flattened(value: object, path: str) -> Iterator[tuple[str, str | None]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened(inner, f"{path} {key}".strip())
        return
    text = value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
    f"{path}{text}".encode()  # half of a surrogate pair is a ValueError
    yield path, text
