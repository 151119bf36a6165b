from datetime import datetime
from typing import Any

from ninja import Router, Schema, Status
from pydantic import Field

from audience_site.accounts import privacy
from audience_site.accounts.roles import MARKETER, VIEWER
from audience_site.api.base import Call, Input, QueryForm, dataset_named, in_the_path, needs, query_of
from audience_site.audiences import resolve, saving
from audience_site.audiences.models import Audience
from audience_site.platform.errors import Forbidden

router = Router(tags=["Audiences"])


class AudienceIn(Input):
    name: str = Field(examples=["Gold members"])
    query: QueryForm
    description: str = ""


class RevisionIn(AudienceIn):
    version: int = Field(
        description="The version that this is based on. If there is a newer one, the answer is 409.",
        examples=[1],
    )


class AudienceSummary(Schema):
    id: int
    name: str
    description: str
    version: int
    archived: bool
    changed: datetime


class AudienceOut(AudienceSummary):
    size: int
    query: dict[str, Any] | None = Field(
        description="Its JSON form. null for a viewer, if it uses personal fields."
    )
    text: str | None = Field(description="The same as text, without the clauses that are switched off.")
    splits: list[str] = Field(description="The names of its experiments, newest first.")


@router.get("/{dataset}/audiences", **needs(VIEWER, list[AudienceSummary]))
def list_audiences(request: Call, dataset: str) -> Any:
    return dataset_named(dataset).audiences.defer("definition")


@router.post("/{dataset}/audiences", **needs(MARKETER, {201: AudienceOut}))
def create_an_audience(request: Call, dataset: str, body: AudienceIn) -> Any:
    audience = Audience(dataset=dataset_named(dataset), name=body.name, description=body.description)
    return Status(201, _out(request, saving.save(audience, query_of(body.query), request.auth)))


@router.get("/{dataset}/audiences/{int:id}", **needs(VIEWER, AudienceOut))
def get_an_audience(request: Call, dataset: str, id: int) -> Any:
    return _out(request, _find(dataset, id))


@router.put("/{dataset}/audiences/{int:id}", **needs(MARKETER, AudienceOut))
def save_an_audience(request: Call, dataset: str, id: int, body: RevisionIn) -> Any:
    audience = _find(dataset, id)
    audience.name, audience.description = body.name, body.description
    return _out(request, saving.save(audience, query_of(body.query), request.auth, body.version))


@router.delete("/{dataset}/audiences/{int:id}", **needs(MARKETER, {204: None}))
def delete_an_audience(request: Call, dataset: str, id: int) -> Any:
    """Answers 409 while another audience or a "never export" rule uses it."""
    saving.delete(_find(dataset, id), request.auth)
    return Status(204, None)


def _find(dataset: str, id: int) -> Audience:
    with in_the_path():
        return resolve.find(dataset_named(dataset), f"#{id}")


def _out(request: Call, audience: Audience) -> dict[str, Any]:
    catalog = resolve.AudienceCatalog(audience.dataset)
    with audience.dataset.open().snapshot() as snapshot:
        size, query = (
            snapshot.count(catalog.expand(audience.query)),
            catalog.with_names(snapshot, audience.query),
        )
        try:
            privacy.check_query(request.auth, snapshot.spec, query)
            definition: dict[str, Any] = {"query": query.to_json(), "text": str(query)}
        except Forbidden:
            definition = {"query": None, "text": None}
    summary = AudienceSummary.from_orm(audience).dict()
    return summary | definition | {"size": size, "splits": [each.name for each in audience.splits.all()]}
