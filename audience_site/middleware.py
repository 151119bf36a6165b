"""What every request is held to, and what every response carries."""

import threading
import time
from collections import Counter
from collections.abc import Hashable

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

from audience_site import limits
from audience_site.errors import refuse
from audience_site.web import View, client_address, is_api

CONTENT_SECURITY_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)


def protective_headers(get_response: View) -> View:
    def respond(request: HttpRequest) -> HttpResponseBase:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", CONTENT_SECURITY_POLICY)
        # Pages hold personal data, and counts that must be current.
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    return respond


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
    """Only those who may upload can make the server write a large file."""
    has_files = request.content_type == "multipart/form-data"
    may_upload = has_files and request.user.is_authenticated and request.user.is_marketer
    return limits.UPLOAD_BYTES if may_upload else limits.REQUEST_BYTES
