"""The API: its routes, how it reads JSON, and how each failure is answered."""

import json
import re
from typing import Any

import orjson
from django.http import Http404, HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.parser import Parser

import meeseeks_core as mc
from audience_site.api.routes import (
    audiences,
    campaigns,
    exports,
    lists,
    lookalikes,
    profiles,
    queries,
    sources,
    syncs,
)
from audience_site.audiences.lists.changes import NeedsConfirmation
from audience_site.audiences.saving import Conflict
from audience_site.datasets.uses import InUse
from audience_site.platform.errors import refuse, status_of

ERRORS_NAMED = 5
NULL_CHARACTER = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")


class StrictJson(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        if NULL_CHARACTER.search(request.body):
            raise ValueError("it holds a null character, which a database cannot store")
        orjson.loads(request.body)  # refuses NaN, half characters and bottomless nesting, which json takes
        return json.loads(request.body)  # keeps every digit of a long number, which orjson rounds


INTRODUCTION = (
    "Count, sample and export from other programs, and keep profiles and lists up to date. "
    "Every call takes [a token](/tokens/) with at least the role that it gives as `x-role`. "
    'A failure is answered with `{"detail": "the reason"}`, never with a number.'
)

api = NinjaAPI(
    title="Meeseeks API",
    version="1",
    description=INTRODUCTION,
    urls_namespace="api",
    docs_url=None,
    parser=StrictJson(),
)
for routes in (queries, profiles, lists, audiences, exports, campaigns, lookalikes, syncs, sources):
    api.add_router("/datasets", routes.router)
api.add_router("/destinations", syncs.destination_router)


@api.exception_handler(mc.MeeseeksError)
def our_error(request: HttpRequest, error: mc.MeeseeksError) -> HttpResponse:
    is_conflict = isinstance(error, Conflict | InUse | NeedsConfirmation)
    return refuse(request, 409 if is_conflict else status_of(error), str(error))


@api.exception_handler(HttpError)
def http_error(request: HttpRequest, error: HttpError) -> HttpResponse:
    is_unreadable = error.status_code == 400 and isinstance(error.__cause__, ValueError)
    reason = f"The body cannot be read as JSON: {error.__cause__}." if is_unreadable else str(error)
    return refuse(request, error.status_code, reason)


@api.exception_handler(AuthenticationError)
def no_token(request: HttpRequest, error: AuthenticationError) -> HttpResponse:
    response = refuse(
        request, 401, "The token is missing, wrong or revoked. Send it as Authorization: Bearer TOKEN."
    )
    response["WWW-Authenticate"] = "Bearer"
    return response


@api.exception_handler(ValidationError)
def wrong_shape(request: HttpRequest, error: ValidationError) -> HttpResponse:
    problems = (
        f"{'.'.join(map(str, each['loc'][2:] or each['loc'][-1:]))[:100]}: {each['msg']}."
        for each in error.errors[:ERRORS_NAMED]
    )
    return refuse(request, 422, " ".join(problems))


@api.exception_handler(Http404)
def not_found(request: HttpRequest, error: Http404) -> HttpResponse:
    return refuse(request, 404, "This dataset has nothing with that id.")
