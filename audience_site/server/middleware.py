"""What every request is held to, and what every response carries."""

import select
import socket
import threading
import time
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from http import HTTPStatus

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

import meeseeks_core as mc
from audience_site.platform import limits
from audience_site.platform.errors import refuse
from audience_site.platform.web import View, client_address, is_api

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)


def protective_headers(get_response: View) -> View:
    def respond(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        if response.status_code == HTTPStatus.SERVICE_UNAVAILABLE:
            response.headers.setdefault("Retry-After", str(limits.WRITE_WAIT_SECONDS))
        # Pages hold personal data, and counts that must be current.
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return respond


def impatient_writes(get_response: View) -> View:
    """No request waits behind a long write, and a program's write that it has given up on is not made."""

    def respond(request: HttpRequest) -> HttpResponseBase:
        with mc.write_options(patience=limits.WRITE_WAIT_SECONDS):
            # A browser also hangs up when its user clicks on, which is not giving up.
            if not (is_api(request) and (client := request.META.get("gunicorn.socket"))):
                return get_response(request)
            check = partial(require_connected, client)
            with mc.write_options(on_wait=lambda seconds: check(), before_commit=check):
                return get_response(request)

    return respond


def require_connected(client: socket.socket) -> None:
    poller = select.poll()
    poller.register(client, select.POLLIN)
    with suppress(ConnectionError):
        if not poller.poll(0) or client.recv(1, socket.MSG_PEEK):
            return
    raise mc.WriteFailed("The client hung up before the write was made.")


class Rates:
    """Each caller's requests in this minute. Kept in the process: Redis would sync each one to disk."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.minute = 0
        self.requests: Counter[Hashable] = Counter()

    def add(self, caller: Hashable) -> int:
        with self.lock:
            if self.minute != (minute := int(time.time() // 60)):
                self.minute, self.requests = minute, Counter()
            self.requests[caller] += 1
            return self.requests[caller]


def enforce_limits(get_response: View) -> View:
    rates = Rates()

    def respond(request: HttpRequest) -> HttpResponseBase:
        if rates.add(caller(request)) > settings.REQUESTS_A_MINUTE:
            reason = f"Too many requests. The limit is {settings.REQUESTS_A_MINUTE:,} a minute."
            response = refuse(request, 429, reason)
            response["Retry-After"] = 60 - int(time.time() % 60)
            return response
        length, largest = request.headers.get("Content-Length", ""), largest_body(request)
        if length.isdecimal() and int(length) > largest:
            return refuse(request, 413, f"The request is too large. The limit is {largest:,} bytes.")
        return get_response(request)

    return respond


def caller(request: HttpRequest) -> Hashable:
    if is_api(request):
        return client_address(request), hash(request.headers.get("Authorization"))
    return request.user.pk or client_address(request)


def largest_body(request: HttpRequest) -> int:
    """Only those who may upload can make the server write a large file, and only of a stated length."""
    has_files = request.content_type == "multipart/form-data" and "Transfer-Encoding" not in request.headers
    may_upload = has_files and request.user.is_authenticated and request.user.is_marketer
    return limits.UPLOAD_BYTES if may_upload else limits.REQUEST_BYTES
