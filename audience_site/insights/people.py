"""One person: finding them, and what is known of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import polars as pl

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.audiences.gate import gate_for
from audience_site.audiences.models import Audience
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.datasets.meanings import value_text
from audience_site.datasets.summary import contact_fields
from audience_site.insights.timeline import Timeline
from audience_site.platform.cells import cell_text

NAME_ROLES = ("first_name", "last_name")


@dataclass(frozen=True)
class Mark:
    """Why someone would not be in a file."""

    label: str
    hides_contacts: bool


MARKS = {
    "suppressed": Mark("Never exported", True),
    "shared_address": Mark("Shares an opted-out address", True),
    "held_back": Mark("Held back", False),
    "global_holdout": Mark("Global holdout", False),
    "capped": Mark("At the cap", False),
}
UNCHECKED = Mark("Cannot be exported now", True)


def marks(
    snapshot: mc.Snapshot, catalog: AudienceCatalog, audience: Audience | None, ids: Sequence[str]
) -> dict[str, Mark]:
    """As for a file of the audience with every email and phone in it."""
    query, fields = audience.reference if audience else mc.everyone(), contact_fields(snapshot.spec)
    try:
        gate = gate_for(snapshot, catalog, query, audience=audience, fields=[each.id for each in fields])
        return {id: MARKS[reason] for id, reason in gate.reasons(snapshot, ids).items()}
    except mc.BadInput:  # a broken rule could cover anyone
        return dict.fromkeys(ids, UNCHECKED)


@dataclass(frozen=True)
class Member:
    id: str | None  # here and in `cells`, `None` is hidden
    cells: list[tuple[mc.Field, str | None]]
    mark: Mark | None


def member(
    user: User, spec: mc.Spec, columns: list[mc.Field], row: Sequence[Any], mark: Mark | None, currency: str
) -> Member:
    """A page of members can be copied, so marketers see no way to reach someone who must not be reached."""
    hides = mark is not None and mark.hides_contacts and not user.is_admin
    cells = [
        (field, None if hides and _is_contact(field) else value_text(field, cell, currency))
        for field, cell in zip(columns, row[1:], strict=True)
    ]
    return Member(None if hides and spec.id_kind == "email" else row[0], cells, mark)


def _is_contact(field: mc.Field) -> bool:
    """A street address is just a personal field, so all of those count, but for the name."""
    return mc.kind_of(field).finds_people or (field.personal and field.role not in NAME_ROLES)


def find(snapshot: mc.Snapshot, text: str) -> list[str]:
    """The person with this ID, or else everyone with this email address or phone number."""
    wanted = pl.Series([text])
    if ids := snapshot.match("id", wanted)["id"].to_list():
        return ids
    matches = (snapshot.match(field.name, wanted)["id"] for field in contact_fields(snapshot.spec))
    return sorted({each for ids in matches for each in ids})


@dataclass(frozen=True)
class Memberships:
    inside: list[Audience]
    broken: list[Audience]  # these use something that has gone, so they say neither yes nor no


def memberships(snapshot: mc.Snapshot, catalog: AudienceCatalog, person_id: str) -> Memberships:
    """Among the audiences that are not archived."""
    holding, broken = catalog.ask_each(catalog.unarchived, lambda queries: snapshot.holds(queries, person_id))
    return Memberships(list(compress(holding, holding.values())), list(broken))


class Person:
    def __init__(self, snapshot: mc.Snapshot, person_id: str, currency: str) -> None:
        self.snapshot, self.id, self.currency = snapshot, person_id, currency
        self.alone = mc.field("id").any_of(person_id)
        self.event_fields = [each for each in snapshot.spec.fields if mc.kind_of(each).timed]
        self.fields = [each for each in snapshot.spec.fields if not mc.kind_of(each).timed]
        self.profile = snapshot.page(self.alone, [each.id for each in self.fields], size=1).row(0, named=True)

    @property
    def name(self) -> str:
        by_role = {field.role: self.profile[field.name] for field in self.fields}
        return " ".join(filter(None, map(cell_text, (by_role.get("first_name"), by_role.get("last_name")))))

    def facts(self) -> list[tuple[str, str]]:
        cells = ((field, self.profile[field.name]) for field in self.fields)
        return [
            (
                field.name,
                ", ".join(cell) if isinstance(cell, list) else value_text(field, cell, self.currency),
            )
            for field, cell in cells
        ]

    def activity(self) -> list[tuple[mc.Field, mc.EventSums]]:
        return [(each, self.snapshot.event_totals(self.alone, each.id)) for each in self.event_fields]

    def timeline(self, fields: Sequence[mc.Field]) -> Timeline:
        row = self.snapshot.page(self.alone, [each.id for each in fields], size=1)
        return Timeline({each: events for each in fields if (events := row[each.name][0]) is not None})

    def lists(self) -> list[mc.ListInfo]:
        held = self.snapshot.holds([mc.in_list(each.id) for each in self.snapshot.lists], self.id)
        return list(compress(self.snapshot.lists, held))
