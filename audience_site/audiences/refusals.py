"""Keeps whoever refused consent in an event under the rule, though the event is replaced or expires."""

from collections.abc import Iterable
from contextlib import suppress

import polars as pl

import meeseeks_core as mc
from audience_site.audiences import resolve
from audience_site.audiences.models import Audience, NeverExport
from audience_site.datasets.models import Dataset
from audience_site.platform.names import first_unused, numbered
from meeseeks_core import sources

NOBODY = ~mc.everyone()


def keep(dataset: Dataset) -> None:
    """Brings each rule's list in line with the rule as it is now. Safe to repeat."""
    for rule in dataset.never_export.select_related("audience"):
        with suppress(mc.QueryError):  # a broken rule lets nobody out
            if rule.audience:
                _keep(rule, rule.audience, dataset.open())


def stop_keeping(rule: NeverExport) -> None:
    db = rule.dataset.open()
    if any(each.id == rule.kept_in for each in db.lists):
        db.gather_into_list(rule.kept_in, NOBODY)


def unused_name(name: str, others: Iterable[str]) -> str:
    return first_unused(numbered(" ".join(name.split())[:180].strip(), "{} ({})"), others)


def _keep(rule: NeverExport, audience: Audience, db: mc.Database) -> None:
    definition, spec = resolve.expand(rule.dataset, audience.reference).active(), db.spec
    if not (refusals := [] if definition is None else sources.refusals_in(definition, spec)):
        stop_keeping(rule)
        return
    list_id = rule.kept_in or _start_list(rule, audience.name, db)
    missing = mc.Or(tuple(refusals)) - mc.InList(list_id)
    db.validate(missing)
    gathered = tuple(each for each in refusals if sources.can_gather(each, spec))
    db.gather_into_list(list_id, mc.Or(gathered) if gathered else NOBODY)
    if db.count(missing):
        db.add_to_list(list_id, pl.concat(rows["id"] for rows in db.rows(missing)))


def _start_list(rule: NeverExport, name: str, db: mc.Database) -> str:
    """Of two processes that do so at once, the first one's list is the rule's."""
    db.add_to_list(name := unused_name(name, (each.name for each in db.lists)), [])
    list_id = next(each.id for each in db.lists if each.name == name)
    row = NeverExport.objects.filter(pk=rule.pk)
    row.filter(kept_in="").update(kept_in=list_id)
    return row.values_list("kept_in", flat=True).first() or list_id
