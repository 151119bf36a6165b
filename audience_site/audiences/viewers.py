"""Which queries a viewer may count."""

from collections.abc import Iterator
from contextlib import suppress

import meeseeks_core as mc
from audience_site.accounts import privacy
from audience_site.accounts.models import User
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.platform import limits
from audience_site.platform.errors import Forbidden


def check_query(user: User, snapshot: mc.Snapshot, catalog: AudienceCatalog, query: mc.Query) -> None:
    """`list "Kim" and plan = gold` is a breakdown too: it counts 1 or 0."""
    if privacy.sees_people(user):
        return
    privacy.check_query(user, snapshot.spec, query)
    leaves = set(_tests_in(query))
    if len(leaves) > 1 and any(_singles_out(user, snapshot, catalog, leaf) for leaf in leaves):
        raise Forbidden(
            f"A list or audience here picks out fewer than {limits.FEWEST_IN_A_BREAKDOWN} people. "
            "Viewers can count it, but not together with other conditions."
        )


def _tests_in(query: mc.Query) -> Iterator[mc.Query]:
    """What it asks of a person. A rank asks for their value, besides what it is among."""
    if not query.children:
        yield query
    elif isinstance(query, mc.InRank):
        yield query.inside[0]
    for child in query.children:
        yield from _tests_in(child)


def _singles_out(user: User, snapshot: mc.Snapshot, catalog: AudienceCatalog, leaf: mc.Query) -> bool:
    with suppress(mc.BadInput):  # what cannot be counted tells nothing, and says why when it is tried
        people = catalog.expand(leaf)
        return _names_people(snapshot.spec, people) and not privacy.sees_breakdown(user, snapshot, people)
    return False


def _names_people(spec: mc.Spec, query: mc.Query) -> bool:
    return any(
        isinstance(clause, mc.InList | mc.InLog)
        or (isinstance(clause, mc.Condition) and spec.field(clause.field).personal)
        for clause in query.walk()
    )
