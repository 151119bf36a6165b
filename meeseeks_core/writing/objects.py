"""Custom indexing: an `index_fn` says which fields an object has, and the object is kept beside them."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import polars as pl

from meeseeks_core.common.scalars import as_text
from meeseeks_core.errors import BadInput
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.events.cells import is_one_event
from meeseeks_core.spec import ID, OBJECT, Spec

IndexFn = Callable[[Any], Iterable[tuple[str, Any]] | Mapping[str, Any] | None]


def to_profile(obj: Any, index_fn: IndexFn, spec: Spec) -> dict[Any, Any]:
    found = index_fn(obj) or ()
    values: dict[str, list[Any]] = {}
    for pair in found.items() if isinstance(found, Mapping) else found:
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise BadInput("An index_fn returns (field, value or values) pairs.")
        name, value = pair
        values.setdefault(name, []).extend(each for each in _each(name, value, spec) if each is not None)
    profile: dict[Any, Any] = {name: _cell(name, each, spec) for name, each in values.items()}
    profile[ID.name] = obj.get("id") if isinstance(obj, Mapping) else getattr(obj, "id", None)
    try:
        profile[OBJECT] = json.dumps(_named(obj), default=_as_json, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"The object cannot be kept as JSON: {error}") from error
    return profile


def _each(name: str, value: Any, spec: Spec) -> Iterable[Any]:
    if is_one_event(value) and (field := spec.find(str(name))) and kind_of(field).timed:
        return [value]
    return value if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping) else [value]


def _named(obj: Any) -> Any:
    """JSON would make a list of a named tuple."""
    return obj._asdict() if hasattr(obj, "_asdict") else obj


def _cell(name: str, values: list[Any], spec: Spec) -> Any:
    field = spec.find(str(name))
    takes_one = field is not None and kind_of(field).dtype != pl.List
    return values[0] if takes_one and len(values) == 1 else values or None


def _as_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if is_dataclass(value):  # one with slots has no `vars`
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Collection):
        return sorted(value, key=str) if isinstance(value, set | frozenset) else list(value)
    try:
        return as_text(value)
    except BadInput:
        return vars(value)
