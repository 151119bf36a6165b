"""What every route shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from django.http import HttpRequest
from ninja import Schema
from ninja.errors import HttpError
from pydantic import BaseModel, ConfigDict, Field

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.accounts.roles import Role
from audience_site.api.tokens import Bearer
from audience_site.audiences import resolve
from audience_site.audiences.models import Audience
from audience_site.datasets.addresses import from_address
from audience_site.datasets.models import Dataset

QueryForm = Annotated[
    str | dict[str, Any] | None,
    Field(description="Query text, or a query's JSON form. null is everyone.", examples=["plan = gold"]),
]
Size = Annotated[int, Field(ge=1, le=mc.limits.SAMPLE_SIZE)]
Seed = Annotated[int, Field(ge=0, lt=2**64)]


class Call(HttpRequest):
    auth: User


class Input(BaseModel):
    """Strict, because a misspelt key that was ignored could widen an export."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Problem(Schema):
    detail: str


def needs(role: Role, responses: Any) -> dict[str, Any]:
    """A route's options: the role that it takes, and what it answers with."""
    answers = responses if isinstance(responses, dict) else {200: responses}
    return {
        "auth": Bearer(role),
        "response": answers | {frozenset({400, 401, 403, 404, 409, 413, 422, 429, 503}): Problem},
        "openapi_extra": {"x-role": role.value},
    }


def dataset_named(name: str) -> Dataset:
    return Dataset.objects.for_request(str(from_address(name)))


def audience_at(dataset: str, id: int) -> Audience:
    with in_the_path():
        return resolve.find(dataset_named(dataset), f"#{id}")


def query_of(form: str | dict[str, Any] | None) -> mc.Query:
    return mc.Query.from_json(form) if isinstance(form, dict) else mc.as_query(form)


@contextmanager
def in_the_path() -> Iterator[None]:
    """An unknown name is a 404 when it is part of the address, and a 422 when it is part of a query."""
    try:
        yield
    except mc.UnknownName as error:
        raise HttpError(404, str(error)) from None
