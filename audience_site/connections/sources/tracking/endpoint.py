"""Takes tracked messages in. It answers 200 once they are on the feed, and tells the sender nothing else."""

import base64
import gzip
import io
import zlib
from contextlib import suppress
from http import HTTPStatus
from typing import Any

import orjson
import redis
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt

import meeseeks_core as mc
from audience_site.accounts.once import repeatable
from audience_site.accounts.roles import public
from audience_site.connections.sources.tracking import keys
from audience_site.connections.sources.tracking.counts import Counts
from audience_site.connections.sources.tracking.messages import Translation
from audience_site.platform import limits

_TYPES = ("batch", "identify", "track", "page", "screen", "group", "alias")
CALLS = {name: each for each in _TYPES for name in (each, each[0])}  # browsers' libraries use the initial
FOR_ANY_PAGE = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Authorization, *",
    "Access-Control-Max-Age": "86400",
}


class BadCall(Exception):
    pass


@public
@csrf_exempt
@repeatable
def receive(request: HttpRequest, call: str) -> HttpResponse:
    if request.method == "OPTIONS":
        return HttpResponse(status=HTTPStatus.NO_CONTENT, headers=FOR_ANY_PAGE)
    try:
        _store(request, call)
        return JsonResponse({"success": True}, headers=FOR_ANY_PAGE)
    except BadCall as refusal:
        status, reason = refusal.args
    except mc.UnknownDataset:
        status, reason = 401, "The write key's dataset is gone."
    except (mc.StorageError, redis.RedisError):
        status, reason = 503, "The messages could not be stored. Send them again."
    return JsonResponse(
        {"success": False, "code": status, "message": reason}, status=status, headers=FOR_ANY_PAGE
    )


def _store(request: HttpRequest, call: str) -> None:
    if call not in CALLS or request.method != "POST":
        raise BadCall(405 if call in CALLS else 404, "POST to /v1/batch, /v1/identify or /v1/track.")
    body = _body(request)
    if not (
        key := keys.find(_basic_user(request) or str(body.get("writeKey") or request.GET.get("writeKey")))
    ):
        raise BadCall(401, "The write key is missing, wrong or revoked.")
    usual_type = None if CALLS[call] == "batch" else CALLS[call]
    if not isinstance(given := [body] if usual_type else body.get("batch"), list):
        raise BadCall(400, 'A batch has its messages in an array called "batch".')
    db = key.dataset.open()
    translation = Translation(db.spec, key.is_for_server, body.get("sentAt"))
    for message in given:
        translation.add(message, usual_type)
    Counts(key.dataset).add(
        translation.outcomes, translation.unknown, mc.Feed.key_of(db.name), translation.messages
    )
    if usual_type and translation.outcomes["malformed"]:
        raise BadCall(
            400, 'The message needs an "event" if it tracks one, ISO times, and numbers as amounts.'
        )


def _body(request: HttpRequest) -> dict[str, Any]:
    data = request.read(limits.TRACKING_BYTES + 1)
    try:
        if (
            len(data) <= limits.TRACKING_BYTES
            and request.headers.get("Content-Encoding", "").lower() == "gzip"
        ):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.TRACKING_BYTES + 1)
        if len(data) > limits.TRACKING_BYTES:
            raise BadCall(413, f"The request is too large. The limit is {limits.TRACKING_BYTES:,} bytes.")
        body = orjson.loads(data)
    except (OSError, EOFError, zlib.error, ValueError):
        body = None
    if not isinstance(body, dict):
        raise BadCall(400, "The body must be a JSON object, plain or gzipped.")
    return body


def _basic_user(request: HttpRequest) -> str:
    with suppress(ValueError):
        return base64.b64decode(request.headers.get("Authorization", "")[6:]).decode().partition(":")[0]
    return ""
