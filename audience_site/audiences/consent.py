"""Turns a consent column into a "never export" rule."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import count

import polars as pl
from django.db import transaction

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.audiences import resolve, saving, suppression
from audience_site.audiences.models import Audience
from audience_site.datasets.models import Dataset

DESCRIPTION = "They have not given their consent, and are never exported."


@transaction.atomic
def add_rule(
    user: User | None, dataset: Dataset, query: mc.Query, name: str, channel: str = "", lasting: bool = False
) -> Audience:
    """`query` is those who must not go out. Safe to repeat, and changes no audience that is there.

    A `lasting` rule, whose first alternative tests a property of events, also gathers them in a list. That
    keeps them out once the event is gone.
    """
    query = dataset.open().with_ids(query)
    for rule in dataset.never_export.select_related("audience"):
        if rule.audience and rule.audience.definition == _or_listed(query, rule.kept_in).to_json():
            suppression.mark(user, dataset, rule.audience, channel=channel, confirmed=True)
            return rule.audience
    kept_in = _freeze(dataset, query, name) if lasting else ""
    name = _unused(name, dataset.audiences.values_list("name", flat=True))
    new = Audience(dataset=dataset, name=name, description=DESCRIPTION)
    audience = saving.save(new, _or_listed(query, kept_in), user)
    suppression.mark(user, dataset, audience, channel=channel, confirmed=True)
    dataset.never_export.filter(audience=audience).update(kept_in=kept_in)
    return audience


def keep_refusals(dataset: Dataset) -> None:
    """For those whom a rule's list does not gather: they came before it, or by a clause added since."""
    for rule in dataset.never_export.exclude(kept_in=""):
        db, people, kept = dataset.open(), resolve.expand(dataset, rule.query), mc.InList(rule.kept_in)
        with suppress(mc.QueryError):  # a broken rule lets nobody out
            if kept in people.walk() and db.count(people - kept):
                db.add_to_list(rule.kept_in, pl.concat(rows["id"] for rows in db.rows(people - kept)))


def _or_listed(query: mc.Query, list_id: str) -> mc.Query:
    return query | mc.InList(list_id) if list_id else query


def _freeze(dataset: Dataset, query: mc.Query, name: str) -> str:
    db = dataset.open()
    db.freeze_list(name := _unused(name, (each.name for each in db.lists)), query)
    db.gather_into_list(name, query.children[0] if isinstance(query, mc.Or) else query)
    return next(each.id for each in db.lists if each.name == name)


def _unused(name: str, others: Iterable[str]) -> str:
    taken, stem = set(map(mc.fold, others)), " ".join(name.split())[:180].strip()
    names = (f"{stem} ({number})" if number > 1 else stem for number in count(1))
    return next(each for each in names if mc.fold(each) not in taken)
