from datetime import UTC, datetime
from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Router, Schema
from pydantic import Field

from audience_site.accounts import audit
from audience_site.accounts.roles import ADMIN
from audience_site.api.base import Call, Input, dataset_named, needs
from audience_site.connections.sources import changes, freshness
from audience_site.connections.sources.models import Source
from audience_site.jobs import schedules

router = Router(tags=["Sources"])


class SourceIn(Input):
    name: str = Field(examples=["Customers"])
    url: str = Field(max_length=4_000, examples=["file:///data/customers-*.csv"])
    query: str = Field("", max_length=100_000)
    cursor: str = ""
    every: str = Field("", description="A cron expression, in the dataset's time zone.")
    list: str = Field("", description="The list that it adds to, if it feeds neither people nor events.")
    options: dict[str, Any] = Field({}, description="Those of an import, as the library names them.")
    consent_rules: bool = Field(True, description="Whether its first import's consent columns get rules.")


class RunIn(Input):
    force: bool = Field(False, description="Accept changed columns, or a replace that removes over a fifth.")


class SourceOut(Schema):
    id: int
    name: str
    address: str
    every: str
    up_to: datetime | None
    is_late: bool
    last_run: str | None = Field(description="queued, running, done, failed or cancelled")
    error: str


@router.get("/{dataset}/sources", **needs(ADMIN, list[SourceOut]))
def list_sources(request: Call, dataset: str) -> Any:
    """Each source, and how fresh its data is."""
    return list(map(_out, freshness.of_sources(dataset=dataset_named(dataset))))


@router.post("/{dataset}/sources", **needs(ADMIN, SourceOut))
def add_source(request: Call, dataset: str, body: SourceIn) -> Any:
    """Saves a source. It does not connect until it runs."""
    name = dataset_named(dataset).name
    source = changes.described(body.name, body.url, body.query, body.cursor, body.every, body.list)
    source.makes_rules = body.consent_rules
    return _out(freshness.of_sources(pk=changes.add(request.auth, source, name, body.options).pk)[0])


@router.post("/{dataset}/sources/{int:id}/runs", **needs(ADMIN, SourceOut))
def run_source(request: Call, dataset: str, id: int, body: RunIn) -> Any:
    """Starts a run, unless one is under way. The list of sources says how it ends."""
    source = _find(dataset, id)
    if schedules.start_now(source.key, request.auth, force=body.force) and body.force:
        audit.record(request.auth, "forced source", source, dataset=dataset)
    return _out(freshness.of_sources(pk=id)[0])


@router.delete("/{dataset}/sources/{int:id}", **needs(ADMIN, SourceOut))
def remove_source(request: Call, dataset: str, id: int) -> Any:
    """What it imported stays."""
    source = _find(dataset, id)
    last = _out(freshness.of_sources(pk=id)[0])
    changes.remove(request.auth, source)
    return last


def _find(dataset: str, id: int) -> Source:
    return get_object_or_404(Source.objects.ready(), dataset=dataset_named(dataset), pk=id)


def _out(state: freshness.Freshness) -> dict[str, Any]:
    source, schedule = state.source, schedules.find(state.source.key)
    job, as_of = schedule and schedule.job, source.reached.get("as_of")
    return {
        "id": source.pk,
        "name": source.name,
        "address": source.address,
        "every": source.cron,
        "up_to": as_of and datetime.fromtimestamp(as_of, UTC),
        "is_late": state.is_late,
        "last_run": job and job.status,
        "error": job.error if job else "",
    }
