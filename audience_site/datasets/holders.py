"""What the apps hold about a dataset's people. Each says in its `erasure.py` how to take a person out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from django.db.models import QuerySet

import meeseeks_core as mc
from audience_site.datasets.models import Dataset
from audience_site.platform.registry import Registry

Remove = Callable[[Dataset, mc.Traces], int]
RECORDS = "Entries cleared in the audit log and other records"


@dataclass(frozen=True)
class Holder:
    remove: Remove
    counted_as: str
    writes_to_shards: bool  # then it goes before the engine's erasure, which clears up after it
    is_last: bool


HOLDERS = Registry[Holder]("erasure")


def holder(
    counted_as: str, *, writes_to_shards: bool = False, is_last: bool = False
) -> Callable[[Remove], Remove]:
    """For a function that is safe to repeat, and returns how many things it changed."""

    def register(remove: Remove) -> Remove:
        HOLDERS.add(Holder(remove, counted_as, writes_to_shards, is_last))
        return remove

    return register


def redact(rows: QuerySet[Any], columns: list[str], person: mc.Traces) -> list[int]:
    """In text and JSON. Returns the rows that mentioned the person."""

    def change(text: str, key: str) -> str:
        return mc.ERASED if key in ("id", "ids") and person.is_id(text) else person.redact(text)

    changes = {}
    for pk, *values in rows.values_list("pk", *columns).iterator():
        if (redacted := map_texts(values, change)) != values:
            changes[pk] = dict(zip(columns, redacted, strict=True))
    for pk, changed in changes.items():
        rows.filter(pk=pk).update(**changed)
    return list(changes)


def map_texts(value: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """`change` is given each text, and the key that it is under."""
    if isinstance(value, dict):
        return {name: map_texts(each, change, name) for name, each in value.items()}
    if isinstance(value, list):
        return [map_texts(each, change, key) for each in value]
    return change(value, key) if isinstance(value, str) else value


def without_mentions(person: mc.Traces, clause: mc.Query) -> mc.Query:
    """In its conditions' values, those inside a `where` too."""

    def change(leaf: mc.Query) -> mc.Query:
        if not isinstance(leaf, mc.Condition):
            return leaf
        test = replace(leaf.test, values=tuple(map(person.redact, leaf.test.values)))
        return replace(leaf, test=test, where=None if leaf.where is None else leaf.where.rewrite(change))

    cleared = clause.rewrite(change)
    if isinstance(cleared, mc.Computed):
        return replace(
            cleared, test=replace(cleared.test, values=tuple(map(person.redact, cleared.test.values)))
        )
    return cleared


def values_naming(person: mc.Traces, clause: mc.Query, spec: mc.Spec) -> list[str]:
    """Those of a condition's values that single the person out. An ID does so only as an ID."""
    if not isinstance(clause, mc.Condition):
        return []
    is_of_ids = clause.test.op == "in" and spec.find(clause.field) == spec.field("id")
    return [each for each in clause.test.values if person.is_in(each) or (is_of_ids and person.is_id(each))]
