"""Turns a consent column into a "never export" rule.

An import notes the rule in its own commit, and the gate obeys the note until the rule has been made. So
there is no moment, and no kill, that leaves the refusals stored and their rule missing.
"""

import json
from dataclasses import asdict, dataclass

from django.db import transaction

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.audiences import refusals, saving, suppression
from audience_site.audiences.models import Audience
from audience_site.datasets.models import Dataset

DESCRIPTION = "They have not given their consent, and are never exported."
_MARK = "consent:"
_SETTLED = ""


@dataclass(frozen=True)
class Wanted:
    query: str
    name: str
    channel: str
    version: int = 1


@transaction.atomic
def add_rule(user: User | None, dataset: Dataset, query: mc.Query, name: str, channel: str = "") -> Audience:
    """`query` is those who must not go out. Safe to repeat, and changes no audience that is there."""
    query = dataset.open().with_ids(query)
    marked = (rule.audience for rule in dataset.never_export.select_related("audience"))
    audience = next((each for each in marked if each and each.definition == query.to_json()), None)
    if audience is None:
        name = refusals.unused_name(name, dataset.audiences.values_list("name", flat=True))
        audience = saving.save(Audience(dataset=dataset, name=name, description=DESCRIPTION), query, user)
    suppression.mark(user, dataset, audience, channel=channel, confirmed=True)
    return audience


def is_settled(snapshot: mc.Snapshot, column: str) -> bool:
    """Whether an import has met it. Then a rule that was declined or lifted stays so."""
    return _MARK + column in snapshot.marks


def settle(tx: mc.Transaction, column: str, rule: Wanted | None) -> None:
    tx.mark(_MARK + column, json.dumps(asdict(rule)) if rule else _SETTLED)


def awaited(snapshot: mc.Snapshot) -> dict[str, Wanted]:
    """The rules that are noted and not yet made, by column. Not those of a field that is gone."""
    notes = {key: note for key, note in snapshot.marks.items() if key.startswith(_MARK) and note != _SETTLED}
    rules = {key.removeprefix(_MARK): Wanted(**json.loads(note)) for key, note in notes.items()}
    return {column: rule for column, rule in rules.items() if _can_count(snapshot, rule.query)}


def make_awaited(user: User | None, dataset: Dataset) -> None:
    with (db := dataset.open()).snapshot() as snapshot:
        rules = awaited(snapshot)
    for column, rule in rules.items():
        add_rule(user, dataset, mc.Query.parse(rule.query), rule.name, rule.channel)
        with db.transaction() as tx:
            settle(tx, column, None)


def _can_count(snapshot: mc.Snapshot, query: str) -> bool:
    try:
        snapshot.validate(query)
    except mc.QueryError:
        return False
    return True
