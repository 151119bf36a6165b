"""A dataset's name in a URL.

Callers escape it once, like any part of a path. But a server decodes %2F before routing, and a browser
drops a part that is only dots, so the site's own links write those characters as ~2F and ~2E.
"""

import re
from contextlib import suppress
from http import HTTPStatus

from django.http import HttpRequest, HttpResponseBase

from audience_site.platform.engine import store
from audience_site.platform.web import View
from meeseeks_core import StorageError

_STARTS = ("/d/", "/data/", "/api/datasets/")


class DatasetName(str):
    """Looked up by the middleware, once the user is known to be signed in."""


def to_address(name: str) -> str:
    awkward = "[~/]" if name.strip(".") else "[.]"
    return re.sub(awkward, lambda found: f"~{ord(found[0]):X}", name)


def from_address(text: str) -> DatasetName:
    return DatasetName(re.sub("~(7E|2F|2E)", lambda found: chr(int(found[1], 16)), text))


class DatasetConverter:
    regex = "[^/]+"

    def to_python(self, value: str) -> DatasetName:
        return from_address(value)

    def to_url(self, value: object) -> str:
        return to_address(str(value))


def names_with_slashes(get_response: View) -> View:
    """A path that leads nowhere is routed again if it starts with such a name."""

    def respond(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        is_lost = response.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
        if is_lost and (path := _rewritten(request.path_info)):
            request.path_info = path
            return get_response(request)
        return response

    return respond


def _rewritten(path: str) -> str | None:
    start = next(filter(path.startswith, _STARTS), None)
    with suppress(StorageError):
        for name in sorted(store().datasets() if start else (), key=len, reverse=True):
            if "/" in name and f"{path}/".startswith(f"{start}{name}/"):
                return f"{start}{to_address(name)}{path.removeprefix(f'{start}{name}')}"
    return None
