from dataclasses import asdict
from typing import Any, Literal

import polars as pl
from django.shortcuts import get_object_or_404
from ninja import Router, Schema, Status
from pydantic import Field

from audience_site.accounts.roles import MARKETER, VIEWER
from audience_site.api.base import Call, Input, QueryForm, dataset_named, in_the_path, needs, query_of
from audience_site.audiences import rules
from audience_site.audiences.lists import changes, entries
from audience_site.datasets.models import Dataset
from audience_site.jobs.models import Job

router = Router(tags=["Lists"])


class Entries(Input):
    entries: list[str | int] = Field(description="IDs, emails or phones.", examples=[["u1", "u2"]])

    def series(self) -> pl.Series:
        return pl.Series(list(map(str, self.entries)), dtype=pl.String)


class EntriesIn(Entries):
    match_on: str | None = Field(
        None,
        description='"id", or an email or phone field. Default for a new list: what finds the most people.',
    )


class RemovalIn(Entries):
    confirm: int | None = Field(None, description="For a never-export list: how many entries this takes off.")


class FreezeIn(Input):
    query: QueryForm


class ListOut(Schema):
    name: str
    match_on: str | None = Field(description="null is the ID.")
    size: int = Field(description="Its entries, including those that match nobody yet.")
    never_export: bool
    previous_size: int | None = Field(description="Of the version that can be put back, if there is one.")


class FreezeOut(Schema):
    id: int
    status: Literal["queued", "running", "done", "failed", "cancelled"]
    error: str


class ChangeOut(Schema):
    action: str = Field(description='"created", "replaced", "added to" or "removed from".')
    match_on: str | None
    read: int = Field(description="The sum of matched, unknown and duplicates.")
    matched: int
    unknown: int
    duplicates: int
    changed: int
    size: int
    unmatched: list[str] = Field(description="Up to 1,000 of the added entries that match nobody.")


class UnmatchedOut(Schema):
    count: int
    entries: list[str] = Field(description="Up to 1,000.")


@router.get("/{dataset}/lists", **needs(VIEWER, list[ListOut]))
def list_lists(request: Call, dataset: str) -> Any:
    chosen = dataset_named(dataset)
    protected = rules.never_export_lists(chosen)
    return [asdict(each) | {"never_export": each.id in protected} for each in chosen.open().lists]


@router.post("/{dataset}/lists/{path:name}/add", **needs(MARKETER, ChangeOut))
def add_to_a_list(request: Call, dataset: str, name: str, body: EntriesIn) -> Any:
    """Creates the list if it is new."""
    return _out(changes.add(request.auth, dataset_named(dataset), name, body.series(), body.match_on))


@router.post("/{dataset}/lists/{path:name}/remove", **needs(MARKETER, ChangeOut))
def remove_from_a_list(request: Call, dataset: str, name: str, body: RemovalIn) -> Any:
    """A never-export list takes an admin, and answers 409 with the number until `confirm` gives it back."""
    return _out(changes.remove(request.auth, _holding(dataset, name), name, body.series(), body.confirm))


@router.post("/{dataset}/lists/{path:name}/freeze", **needs(MARKETER, {201: ListOut, 202: FreezeOut}))
def freeze_a_query(request: Call, dataset: str, name: str, body: FreezeIn) -> Any:
    """Makes a new list of the people who match now. For many, it answers 202 with a freeze to follow."""
    frozen = changes.start_freezing(request.auth, dataset_named(dataset), name, query_of(body.query))
    if isinstance(frozen, Job):
        return Status(202, frozen)
    return Status(201, asdict(frozen) | {"never_export": False})


@router.get("/{dataset}/freezes/{int:id}", **needs(MARKETER, FreezeOut))
def get_a_freeze(request: Call, dataset: str, id: int) -> Any:
    """The list exists once the status is done."""
    return get_object_or_404(
        Job.objects.of(changes.freeze_job), pk=id, arguments__key=dataset_named(dataset).key
    )


@router.get("/{dataset}/lists/{path:name}/unmatched", **needs(MARKETER, UnmatchedOut))
def get_unmatched_entries(request: Call, dataset: str, name: str) -> Any:
    """The entries that match nobody. A never-export list's take an admin."""
    chosen = _holding(dataset, name)
    found = entries.unmatched(request.auth, chosen, changes.find(chosen, name))
    return {"count": len(found), "entries": found.head(entries.UNMATCHED_SHOWN).to_list()}


@router.post("/{dataset}/lists/{path:name}/put-back", **needs(MARKETER, ListOut))
def put_back_a_list(request: Call, dataset: str, name: str) -> Any:
    """Undoes the last replacement, and keeps the additions and removals made since."""
    chosen = _holding(dataset, name)
    back = changes.put_back(request.auth, chosen, name)
    return asdict(back) | {"never_export": entries.is_never_export(chosen, back)}


@router.put("/{dataset}/lists/{path:name}", **needs(MARKETER, ChangeOut))
def save_a_list(request: Call, dataset: str, name: str, body: EntriesIn) -> Any:
    """Creates or replaces it, and keeps what it replaced. A never-export list is added to instead."""
    return _out(changes.replace(request.auth, dataset_named(dataset), name, body.series(), body.match_on))


@router.delete("/{dataset}/lists/{path:name}", **needs(MARKETER, {204: None}))
def delete_a_list(request: Call, dataset: str, name: str) -> Any:
    """Answers 409 while an audience or a "never export" rule uses it."""
    changes.delete(request.auth, _holding(dataset, name), name)
    return Status(204, None)


def _holding(dataset: str, name: str) -> Dataset:
    chosen = dataset_named(dataset)
    with in_the_path():
        changes.find(chosen, name)
    return chosen


def _out(outcome: changes.Outcome) -> dict[str, Any]:
    return asdict(outcome.report) | {
        "action": outcome.action,
        "match_on": outcome.list.match_on,
        "unmatched": outcome.unmatched.head(entries.UNMATCHED_SHOWN).to_list(),
    }
