"""One person: finding them, what is known of them, and why they are in an audience or out of it."""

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
from audience_site.audiences.sentence import Wording
from audience_site.datasets.summary import contact_fields
from audience_site.platform.cells import cell_text, latest_first

EVENTS_SHOWN = 50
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
    user: User, spec: mc.Spec, columns: list[mc.Field], row: Sequence[Any], mark: Mark | None
) -> Member:
    """A page of members can be copied, so marketers see no way to reach someone who must not be reached."""
    hides = mark is not None and mark.hides_contacts and not user.is_admin
    cells = [
        (field, None if hides and _is_contact(field) else cell_text(cell))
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
    queries, broken = catalog.countable(snapshot, catalog.unarchived)
    return Memberships(
        list(compress(queries, snapshot.holds(list(queries.values()), person_id))), list(broken)
    )


@dataclass(frozen=True)
class Reason:
    words: str
    holds: bool | None  # None: switched off
    known: str = ""  # what the person has in the field that the clause tests
    inside: tuple["Reason", ...] = ()
    inverts: bool = False  # whether meeting the clauses inside counts against the person


@dataclass(frozen=True)
class Timeline:
    name: str
    total: int
    latest: list[dict[str, Any]]

    @property
    def has_amounts(self) -> bool:
        return any(event["amount"] is not None for event in self.latest)


class Person:
    def __init__(self, snapshot: mc.Snapshot, wording: Wording, person_id: str) -> None:
        self.snapshot, self.wording, self.id = snapshot, wording, person_id
        names = [field.name for field in snapshot.spec.fields]
        self.profile = snapshot.page(mc.field("id").any_of(person_id), names, size=1).row(0, named=True)

    @property
    def name(self) -> str:
        by_role = {field.role: self.profile[field.name] for field in self.snapshot.spec.fields}
        return " ".join(filter(None, map(cell_text, (by_role.get("first_name"), by_role.get("last_name")))))

    def facts(self) -> list[tuple[str, str]]:
        cells = self._cells(timed=False).items()
        return [
            (name, ", ".join(cell) if isinstance(cell, list) else cell_text(cell)) for name, cell in cells
        ]

    def timelines(self) -> list[Timeline]:
        return [
            Timeline(name, len(events or []), latest_first(events or [])[:EVENTS_SHOWN])
            for name, events in self._cells(timed=True).items()
        ]

    def _cells(self, timed: bool) -> dict[str, Any]:
        fields = (each for each in self.snapshot.spec.fields if mc.kind_of(each).timed == timed)
        return {each.name: self.profile[each.name] for each in fields}

    def lists(self) -> list[mc.ListInfo]:
        held = self.snapshot.holds([mc.in_list(each.id) for each in self.snapshot.lists], self.id)
        return list(compress(self.snapshot.lists, held))

    def why(self, audience: Audience) -> Reason:
        verdict = self.snapshot.explain(self.wording.catalog.expand(audience.query), self.id)
        return self._reason(audience.query, verdict)

    def _reason(self, clause: mc.Query, verdict: mc.Verdict) -> Reason:
        """Follows the query as it was written: in `verdict`, its audiences have lost their names."""
        if isinstance(clause, mc.Off):
            return Reason(self.wording.clause(clause.clause), None)
        core, inner = (
            (clause.clause, verdict.children[0]) if isinstance(clause, mc.Not) else (clause, verdict)
        )
        negated = core is not clause
        if isinstance(core, mc.Group | mc.Wrapper):
            inside = tuple(map(self._reason, core.children, inner.children))
            return Reason(
                _heading(core, negated),
                verdict.holds,
                inside=inside,
                inverts=negated != isinstance(core, mc.Not),
            )
        words = self.wording.clause(clause)
        if isinstance(core, mc.InAudience):
            definition = self._reason(self.wording.catalog.find(core.name).query, inner)
            return Reason(words, verdict.holds, inside=(definition,), inverts=negated)
        return Reason(words, verdict.holds, self._known(core))

    def _known(self, clause: mc.Query) -> str:
        if not isinstance(clause, mc.Condition):
            return ""
        field = self.snapshot.spec.field(clause.field)
        cell = self.profile[field.name]
        if mc.kind_of(field).timed and cell:
            return _relevant_events(clause, cell)
        return cell_text(cell) or "not set"


def _heading(group: mc.Query, negated: bool) -> str:
    if isinstance(group, mc.And):
        return "not all of" if negated else "all of"
    if isinstance(group, mc.Or):
        return "none of" if negated else "any of"
    return "all of" if isinstance(group, mc.Not) else "none of"


def _relevant_events(clause: mc.Condition, events: list[dict[str, Any]]) -> str:
    if not clause.moment and clause.test.op in ("in", "all"):
        chosen = set(map(mc.fold, clause.test.values))
        events = [event for event in events if mc.fold(event["value"]) in chosen]
    if not events:
        return "never"
    ordered = latest_first(events)
    which, event = ("first", ordered[-1]) if clause.moment == "first" else ("last", ordered[0])
    return f"{len(events):,} in all, {which} on {cell_text(event['time'])}"
