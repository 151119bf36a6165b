from datetime import datetime
from typing import Any, Literal

from django.shortcuts import get_object_or_404
from ninja import Query, Router, Schema, Status
from pydantic import Field

from audience_site.accounts.roles import ADMIN, MARKETER
from audience_site.api.base import Call, Input, dataset_named, needs
from audience_site.audiences import resolve
from audience_site.connections import destinations, names, syncs
from audience_site.connections.models import Destination, Sync, SyncRun
from meeseeks_core.destinations.syncing import DESTINATIONS

router = Router(tags=["Syncs"])
destination_router = Router(tags=["Syncs"])


class SettingsIn(Input):
    settings: dict[str, str] = Field(description="As for `meeseeks destination add`. No reply has them.")


class DestinationIn(SettingsIn):
    name: str
    kind: str = Field(json_schema_extra={"enum": list(DESTINATIONS)})


class DestinationOut(Schema):
    id: int
    name: str
    kind: str
    channel: str = Field(description="Whose consent rules it obeys. Empty is every channel's.")


class TestOut(Schema):
    detail: str


class SyncIn(Input):
    name: str
    audience: str
    destination: str
    target: str = Field("", description="The list, audience or tag at the destination.")
    fields: list[str] = Field([], description="For a webhook or files: what to send beside the ID.")
    group: str = Field("", description="Of a split audience.")
    is_exclusion: bool = Field(
        False, description="For ads, and only by an admin: opt-outs and holdouts stay in."
    )
    every: str = Field("", description="A cron schedule, in the dataset's time zone.")
    after: str = Field("", description="A source's name.")


class RunOut(Schema):
    started: datetime
    finished: datetime | None
    outcome: Literal["unfinished", "done", "paused", "failed", "cancelled"]
    problem: str
    only_barred: bool = Field(description="Whether it only passed on opt-outs and erasures.")
    size: int
    left_out: dict[str, int]
    added: int
    updated: int
    removed: int
    delayed: int
    rejected: dict[str, int] = Field(description="By reason.")


class SyncOut(Schema):
    id: int
    name: str
    audience: str | None = Field(None, alias="audience.name")
    destination: str = Field(alias="destination.name")
    target: str
    group: str
    is_exclusion: bool
    is_paused: bool
    timing: str
    is_running: bool
    last_run: RunOut | None

    @staticmethod
    def resolve_timing(sync: Sync) -> str:
        return syncs.timing(sync)

    @staticmethod
    def resolve_is_running(sync: Sync) -> bool:
        return syncs.job_of(sync) is not None


@destination_router.get("", **needs(MARKETER, list[DestinationOut]))
def list_destinations(request: Call) -> Any:
    return Destination.objects.all()


@destination_router.post("", **needs(ADMIN, {201: DestinationOut}))
def add_a_destination(request: Call, body: DestinationIn) -> Any:
    return Status(
        201, destinations.save(request.auth, Destination(name=body.name, kind=body.kind), body.settings)
    )


@destination_router.patch("/{int:id}", **needs(ADMIN, DestinationOut))
def change_a_destination(request: Call, id: int, body: SettingsIn) -> Any:
    """Settings that are not given stay as they are."""
    return destinations.save(request.auth, get_object_or_404(Destination, pk=id), body.settings)


@destination_router.post("/{int:id}/test", **needs(ADMIN, TestOut))
def test_a_destination(request: Call, id: int) -> Any:
    """Makes a harmless call to it. A failure is a 503."""
    return {"detail": destinations.test(get_object_or_404(Destination, pk=id))}


@destination_router.delete("/{int:id}", **needs(ADMIN, {204: None}))
def delete_a_destination(request: Call, id: int) -> Any:
    destinations.delete(request.auth, get_object_or_404(Destination, pk=id))
    return Status(204, None)


@router.get("/{dataset}/syncs", **needs(MARKETER, list[SyncOut]))
def list_syncs(request: Call, dataset: str) -> Any:
    return dataset_named(dataset).syncs.all()


@router.post("/{dataset}/syncs", **needs(MARKETER, {201: SyncOut}))
def add_a_sync(request: Call, dataset: str, body: SyncIn) -> Any:
    """With neither `every` nor `after`, it runs only when asked."""
    audience, to = (
        resolve.find(dataset_named(dataset), body.audience),
        names.find(Destination, body.destination),
    )
    options = body.model_dump(include={"target", "fields", "group", "is_exclusion"})
    sync = syncs.draft(request.auth, body.name, audience, to, **options)
    return Status(201, syncs.create(request.auth, sync, every=body.every, after=body.after))


@router.get("/{dataset}/syncs/{int:id}", **needs(MARKETER, SyncOut))
def get_a_sync(request: Call, dataset: str, id: int) -> Any:
    return get_object_or_404(dataset_named(dataset).syncs, pk=id)


@router.get("/{dataset}/syncs/{int:id}/runs", **needs(MARKETER, list[RunOut]))
def list_runs(request: Call, dataset: str, id: int) -> Any:
    """The newest first."""
    return SyncRun.objects.filter(sync=get_a_sync(request, dataset, id))


@router.post("/{dataset}/syncs/{int:id}/runs", **needs(MARKETER, {202: SyncOut}))
def run_a_sync(request: Call, dataset: str, id: int, force: Query[bool] = False) -> Any:
    """Get the sync until it is no longer running. With `force`, even on stale data or to remove over half."""
    syncs.start(request.auth, sync := get_a_sync(request, dataset, id), force=force)
    return Status(202, sync)


@router.delete("/{dataset}/syncs/{int:id}", **needs(MARKETER, {202: SyncOut}))
def delete_a_sync(request: Call, dataset: str, id: int) -> Any:
    """A last run removes its people from the destination, and then the sync is gone."""
    syncs.end(request.auth, get_a_sync(request, dataset, id))
    return run_a_sync(request, dataset, id)
