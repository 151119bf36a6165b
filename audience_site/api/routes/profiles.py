from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ninja import Router, Schema
from ninja.errors import HttpError
from pydantic import Field

import meeseeks_core as mc
from audience_site.accounts.roles import ADMIN, MARKETER
from audience_site.api.base import Call, Input, dataset_named, in_the_path, needs
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.datasets.addresses import from_address
from audience_site.datasets.models import Dataset
from audience_site.insights.people import memberships
from audience_site.jobs.receipts import audited
from audience_site.platform import limits

router = Router(tags=["Profiles"])


class ProfilesIn(Input):
    profiles: list[dict[str, Any]] = Field(
        max_length=limits.PROFILES_IN_A_REQUEST,
        description="Each has an id and fields. An event is [value, time], [value, time, amount], or an "
        "object with a time and any of key, value, amount and the field's properties.",
        examples=[[{"id": "u1", "plan": "gold"}]],
    )


class IdsIn(Input):
    ids: list[str | int] = Field(max_length=limits.PROFILES_IN_A_REQUEST, examples=[["u1", "u2"]])


class WrittenOut(Schema):
    written: int


class DeletedOut(Schema):
    deleted: int


class AudienceName(Schema):
    id: int
    name: str


@contextmanager
def _writing(
    request: Call, dataset: str, action: str, **detail: Any
) -> Iterator[tuple[mc.Transaction, dict[str, Any]]]:
    name = str(from_address(dataset))
    with audited(request.auth, action, name, **detail) as noted, Dataset.objects.transaction(name) as write:
        yield write, noted


@router.patch("/{dataset}/profiles", **needs(ADMIN, WrittenOut))
def update_profiles(request: Call, dataset: str, body: ProfilesIn) -> Any:
    """Sets only the fields given (null clears one), adds events, and creates new people. All or nothing."""
    with _writing(request, dataset, "updated profiles", profiles=len(body.profiles)) as (transaction, _):
        transaction.update(body.profiles)
    return {"written": len(body.profiles)}


@router.put("/{dataset}/profiles", **needs(ADMIN, WrittenOut))
def replace_profiles(request: Call, dataset: str, body: ProfilesIn) -> Any:
    """Adds or replaces each of these people whole. Everyone else stays as they are. All or nothing."""
    with _writing(request, dataset, "replaced profiles", profiles=len(body.profiles)) as (transaction, _):
        transaction.replace(body.profiles)
    return {"written": len(body.profiles)}


@router.post("/{dataset}/delete-profiles", **needs(ADMIN, DeletedOut))
def delete_profiles(request: Call, dataset: str, body: IdsIn) -> Any:
    """They stay on any list, so an opt-out holds if they come back. Unknown IDs are ignored."""
    with _writing(request, dataset, "deleted profiles") as (transaction, detail):
        detail["profiles"] = transaction.delete(body.ids)
    return {"deleted": detail["profiles"]}


@router.get("/{dataset}/profiles/{path:id}/audiences", **needs(MARKETER, list[AudienceName]))
def audiences_of_a_person(request: Call, dataset: str, id: str) -> Any:
    """The audiences that this person is in now, archived ones aside."""
    catalog = AudienceCatalog(dataset_named(dataset))
    with catalog.dataset.open().snapshot() as snapshot, in_the_path():
        found = memberships(snapshot, catalog, id)
    if found.broken:
        raise mc.QueryError(
            f'The audience "{found.broken[0]}" uses something that is gone. Mend or archive it.'
        )
    return found.inside


@router.get("/{dataset}/profiles/{path:id}", **needs(MARKETER, dict[str, Any]))
def get_a_profile(request: Call, dataset: str, id: str) -> Any:
    profile = dataset_named(dataset).open().fetch(id)
    if profile is None:
        raise HttpError(404, "Nobody in this dataset has that ID.")
    return profile


@router.delete("/{dataset}/profiles/{path:id}", **needs(ADMIN, DeletedOut))
def delete_a_profile(request: Call, dataset: str, id: str) -> Any:
    return delete_profiles(request, dataset, IdsIn(ids=[id]))
