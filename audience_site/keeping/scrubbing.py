"""Taking a person's ID and addresses out of the site's database."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

from django.db import DatabaseError, connection, transaction
from django.db.models import QuerySet

import meeseeks_core as mc
from audience_site.accounts.models import AuditEntry
from audience_site.audiences.models import Audience, Version
from audience_site.datasets.models import Dataset
from audience_site.exports.models import Split
from audience_site.jobs.models import Job, Status

ERASED = "[erased]"
_TELLING = 6  # characters. A shorter ID in a name, as in "Tier 1", is taken for a coincidence


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: map_texts(each, change) for key, each in value.items()}
    if isinstance(value, list):
        return [map_texts(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def move_into_lists(dataset: Dataset, traces: Collection[str], name: str) -> int:
    """Has audiences that name the person use a list instead, which matches them even once erased.

    Dropping the value would let someone whom an audience shut out by name back in.
    Returns how many audiences there were.
    """
    db, folded = dataset.open(), set(map(mc.fold, traces))
    spec = db.spec

    def change(leaf: mc.Query) -> mc.Query:
        if not isinstance(leaf, mc.Condition) or leaf.test.op not in ("in", "contains", "starts", "all"):
            return leaf
        field = spec.find(leaf.field)
        theirs = [value for value in leaf.test.values if mc.fold(value) in folded]
        if field and not mc.kind_of(field).finds_people:
            return leaf
        if not theirs or (leaf.test.op != "in" and min(map(len, theirs)) < _TELLING):
            return leaf
        others = tuple(value for value in leaf.test.values if value not in theirs)
        rest = replace(leaf, test=replace(leaf.test, values=others))
        if field is None:  # an old version, whose field has been dropped
            return rest
        db.add_to_list(list_name := f"{name} ({field.name[:100]})", theirs, match_on=field.id)
        listed = db.with_ids(mc.in_list(list_name))
        return rest | listed if others else listed

    changed = 0
    for row in (*dataset.audiences.all(), *Version.objects.filter(audience__dataset=dataset)):
        if (query := row.query.rewrite(change)) != row.query:
            unedited = type(row)._default_manager.filter(pk=row.pk, definition=row.definition)
            changed += unedited.update(definition=query.to_json()) * isinstance(row, Audience)
    return changed


def scrub_records(dataset: Dataset, traces: Collection[str]) -> int:
    """Returns how many rows held one of the traces."""
    telling = _telling(traces)
    ended = Job.objects.exclude(status__in=[Status.QUEUED, Status.RUNNING])
    with transaction.atomic():
        renamed = scrub(dataset.audiences.all(), ["name", "description"], telling)
        for audience in dataset.audiences.filter(pk__in=renamed):
            _keep_name_unique(audience)
    return len(renamed) + sum(
        len(scrub(rows, columns, words))
        for rows, columns, words in (
            (AuditEntry.objects.all(), ["subject", "detail"], traces),
            (ended, ["title", "note", "error"], traces),
            (ended, ["arguments", "result"], telling),
            (Version.objects.filter(audience__dataset=dataset), ["name", "description"], telling),
            (dataset.exports.all(), ["title", "failure", "files"], telling),
            (Split.objects.filter(audience__dataset=dataset), ["name"], telling),
            (dataset.imports.all(), ["filename"], telling),
        )
    )


def rewrite_database() -> None:
    """SQLite keeps old text in its log, and in the free space of its pages."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM")
            is_blocked, _, _ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_blocked:
            raise DatabaseError("a long read is keeping its log from being emptied")


def eraser(words: Collection[str]) -> Callable[[str], str]:
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])" if words else "(?!)", re.IGNORECASE)
    return partial(pattern.sub, ERASED)


def scrub(rows: QuerySet[Any], columns: list[str], words: Collection[str]) -> list[int]:
    """Returns the rows that held one of the words."""
    changes, erase = {}, eraser(words)
    for pk, *values in rows.values_list("pk", *columns).iterator():
        if (scrubbed := map_texts(values, erase)) != values:
            changes[pk] = dict(zip(columns, scrubbed, strict=True))
    for pk, change in changes.items():
        rows.filter(pk=pk).update(**change)
    return list(changes)


def rename_lists(dataset: Dataset, traces: Collection[str]) -> int:
    db, erase = dataset.open(), eraser(_telling(traces))
    named = [each for each in db.lists if erase(each.name) != each.name]
    for each in named:
        db.rename_list(each.id, f"{erase(each.name)[:180]} ({each.id})")
    return len(named)


def _telling(traces: Collection[str]) -> list[str]:
    return [trace for trace in traces if len(trace) >= _TELLING]


def _keep_name_unique(audience: Audience) -> None:
    name = audience.name
    if audience.dataset.audiences.filter(folded_name=mc.fold(name)).exclude(pk=audience.pk).exists():
        name = f"{name[:180]} ({audience.pk})"
    Audience.objects.filter(pk=audience.pk).update(name=name, folded_name=mc.fold(name))
