"""Turns a consent column into a "never export" rule.

An import notes the rule in its own commit, and the gate obeys the note until the rule has been made. So
there is no moment, and no kill, that leaves the refusals stored and their rule missing.
"""

import json
from dataclasses import asdict, dataclass, replace

from django.db import transaction

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.audiences import refusals, saving, suppression
from audience_site.audiences.models import Audience
from audience_site.datasets.models import Dataset

DESCRIPTION = "They have not given their consent, and are never exported."
_MARK = "consent:"


@dataclass(frozen=True)
class Wanted:
    query: str
    name: str
    channel: str


@dataclass(frozen=True)
class Note:
    """Of a column that has been met. A rule that was declined or lifted then stays so."""

    refusals: list[str]  # the spellings so far
    awaited: list[Wanted]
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


def notes(snapshot: mc.Snapshot) -> dict[str, Note]:
    """By column."""
    stored = {key: json.loads(text) for key, text in snapshot.marks.items() if key.startswith(_MARK)}
    return {
        key.removeprefix(_MARK): Note(note["refusals"], [Wanted(**each) for each in note["awaited"]])
        for key, note in stored.items()
    }


def keep_note(tx: mc.Transaction, column: str, note: Note) -> None:
    tx.mark(_MARK + column, json.dumps(asdict(note)))


def awaited(snapshot: mc.Snapshot) -> list[Wanted]:
    """The rules that are noted and not yet made. Not those of a field that is gone."""
    noted = (each for note in notes(snapshot).values() for each in note.awaited)
    return [each for each in noted if can_be_rule(snapshot, mc.Query.parse(each.query))]


def make_awaited(user: User | None, dataset: Dataset) -> None:
    with (db := dataset.open()).snapshot() as snapshot:
        if not (made := awaited(snapshot)):
            return
    for rule in made:
        add_rule(user, dataset, mc.Query.parse(rule.query), rule.name, rule.channel)
    with db.transaction() as tx:
        for column, note in notes(tx.before).items():
            keep_note(tx, column, replace(note, awaited=[each for each in note.awaited if each not in made]))


def can_be_rule(snapshot: mc.Snapshot, query: mc.Query) -> bool:
    try:
        query.to_json()  # an audience's history has no such form once it is expanded
        snapshot.validate(query)
    except mc.QueryError:
        return False
    return True
