from datetime import datetime
from typing import Any, Literal

from django.shortcuts import get_object_or_404
from django.urls import reverse
from ninja import Query, Router, Schema, Status
from pydantic import Field

import meeseeks_core as mc
from audience_site.accounts.roles import MARKETER
from audience_site.api.base import Call, Input, QueryForm, Seed, Size, dataset_named, needs, query_of
from audience_site.datasets.addresses import to_address
from audience_site.exports import files, planning, running
from audience_site.exports.models import Export

router = Router(tags=["Exports"])
PAGE = 100


class WhoGoesOut(Input):
    query: QueryForm
    stratify: str = Field("", description="A field: each of its values gets its share of k.")
    one_per: str = Field("", description="A field: one person is kept for each of its values.")
    channel: str = Field(
        "", description="email, phone or ads: only its consent rules apply. By default all do."
    )
    with_holdout: bool = Field(False, description="Lets the audience's holdout out too.")
    with_holdout_of: list[str] = Field([], description='Lets out those of these splits, or "global".')


class Accounting(Schema):
    size: int = Field(description="How many match.")
    suppressed: int = Field(description='Of those, left out by "never export" rules.')
    shared_address: int = Field(description="Of the rest, left out for sharing an address with one of those.")
    held_back: int = Field(description="Of the rest, left out as a holdout.")
    global_holdout: int = Field(description="Of the rest, left out as the global holdout.")
    capped: int = Field(description="Of the rest, left out for having reached the cap on sends.")
    released: int = Field(description="Of the rest, held back but let through as asked.")


class ExportIn(WhoGoesOut):
    format: str = Field(
        "csv", description=f"One of {', '.join(mc.FORMATS)}.", json_schema_extra={"enum": list(mc.FORMATS)}
    )
    fields: list[str] = Field([], description="Columns beside the ID. An ad platform's file has its own.")
    k: Size | None = Field(None, description="This many at random in each file, instead of everyone.")
    seed: Seed | None = Field(None, description="With k: the same seed gives the same people.")
    split: str | None = Field(
        None,
        description='For a query that is one audience: its split to use (default: the newest), or "".',
    )


class FileOut(Schema):
    name: str
    group: str | None
    rows: int
    bytes: int
    url: str


class ExportOut(Accounting):
    id: int
    title: str
    status: Literal["working", "ready", "failed", "expired", "withdrawn", "delivered"]
    problem: str
    format: str
    k: int | None
    seed: int | None
    unusable: int = Field(
        description="Of those who may go out, with nothing that the ad platform could match."
    )
    rows: int
    escaped: int = Field(
        description="CSV cells given an apostrophe, so that a spreadsheet does not run them."
    )
    files: list[FileOut] = Field(description="Empty until the status is ready.")
    created: datetime
    expires: datetime | None
    sent: datetime | None

    @staticmethod
    def resolve_seed(export: Export) -> int | None:
        return int(export.seed) if export.seed else None

    @staticmethod
    def resolve_files(export: Export) -> list[dict[str, Any]]:
        place = [to_address(export.dataset.name), export.pk]
        return [
            file | {"url": reverse("api:download_a_file", args=[*place, number])}
            for number, file in enumerate(export.files if export.status == "ready" else [])
        ]


@router.post("/{dataset}/exports", **needs(MARKETER, {201: ExportOut}))
def start_an_export(request: Call, dataset: str, body: ExportIn) -> Any:
    """A small export is ready at once. For a large one, get it until its status is no longer working."""
    options = body.model_dump(exclude={"query"})
    export = planning.order(
        request.auth, dataset_named(dataset), query_of(body.query), via=Export.Via.API, **options
    )
    return Status(201, running.start(export))


@router.get("/{dataset}/exports", **needs(MARKETER, list[ExportOut]))
def list_exports(request: Call, dataset: str, before: Query[int] = 2**62) -> Any:
    """The newest 100, samples included. For older ones, pass the last id as `before`."""
    return dataset_named(dataset).exports.filter(pk__lt=before).select_related("job")[:PAGE]


@router.get("/{dataset}/exports/{int:id}", **needs(MARKETER, ExportOut))
def get_an_export(request: Call, dataset: str, id: int) -> Any:
    return get_object_or_404(dataset_named(dataset).exports, pk=id)


@router.get("/{dataset}/exports/{int:id}/files/{int:number}", **needs(MARKETER, {200: None}))
def download_a_file(request: Call, dataset: str, id: int, number: int) -> Any:
    """Answers with the file itself. Files are numbered from 0."""
    return files.download(request.auth, get_an_export(request, dataset, id), number)


@router.post("/{dataset}/exports/{int:id}/files/{int:number}/current", **needs(MARKETER, {200: None}))
def download_a_current_file(request: Call, dataset: str, id: int, number: int) -> Any:
    """For a file that is out of date. Answers with the same file of a new export, written there and then."""
    earlier = get_an_export(request, dataset, id)
    return running.download_current(request.auth, earlier, number, via=Export.Via.API)
