"""The people who are never exported, and what must not change without an admin so that it stays that way."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from django.urls import reverse

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences import resolve
from audience_site.audiences.models import Audience
from audience_site.datasets.models import Dataset
from audience_site.exports.models import NeverExport


class MatchesNobody(mc.BadInput):
    """A rule that leaves nobody out is more often a mistake than not."""


def suppressed(dataset: Dataset) -> mc.Query | None:
    """Everyone under a "never export" rule, ready to count."""
    rules = _rules(dataset)
    return rules if rules is None else resolve.expand(dataset, rules)


def never_export_lists(dataset: Dataset) -> set[str]:
    """The IDs of the lists from which taking someone off could let them be exported."""
    return {list_id for list_id, negated in _lists_in(suppressed(dataset)) if not negated}


def consent_lists(dataset: Dataset) -> set[str]:
    """The IDs of the lists to which adding someone could let them be exported: `not list "Consented"`."""
    return {list_id for list_id, negated in _lists_in(suppressed(dataset)) if negated}


def protects(audience: Audience) -> bool:
    rules = _rules(audience.dataset)
    return rules is not None and audience in audiences_in(resolve.Catalog(audience.dataset), rules)


def audiences_in(catalog: resolve.Catalog, query: mc.Query) -> set[Audience]:
    """Those that it names, and those that they name in turn. An old export may name some that are gone."""
    found: set[Audience] = set()
    waiting = [query]
    while waiting:
        for clause in waiting.pop().walk():
            with suppress(mc.UnknownAudience):
                if isinstance(clause, mc.InAudience) and (named := catalog.find(clause.name)) not in found:
                    found.add(named)
                    waiting.append(named.query)
    return found


def mark(
    user: User | None, dataset: Dataset, thing: mc.ListInfo | Audience, *, confirmed: bool = False
) -> None:
    subject = {"audience": thing} if isinstance(thing, Audience) else {"list_id": thing.id}
    people = dataset.open().count(resolve.expand(dataset, NeverExport(**subject).query))
    if not people and not confirmed:
        raise MatchesNobody(
            f'"{thing.name}" matches nobody in this dataset, so today it would leave nobody out.'
        )
    NeverExport.objects.get_or_create(dataset=dataset, **subject, defaults={"user": user})
    audit.record(user, "marked as never export", thing.name, dataset=dataset.name, people=people)


def lift(user: User | None, rule: NeverExport, name: str) -> None:
    rule.delete()
    audit.record(user, "lifted never export", name, dataset=rule.dataset.name)


@resolve.source_of_uses
def _uses(dataset: Dataset) -> Iterable[resolve.Use]:
    for rule in dataset.never_export.select_related("audience"):
        yield resolve.Use(
            "rule", "Never export", reverse("exports:suppression", args=[dataset.name]), rule.query
        )


def _rules(dataset: Dataset) -> mc.Query | None:
    rules = tuple(rule.query for rule in dataset.never_export.select_related("audience"))
    return mc.Or(rules) if rules else None


def _lists_in(query: mc.Query | None, negated: bool = False) -> Iterator[tuple[str, bool]]:
    if isinstance(query, mc.InList):
        yield query.name, negated
    elif query is not None and not isinstance(query, mc.Off):
        for child in query.children:
            yield from _lists_in(child, negated != isinstance(query, mc.Not))
