"""Reading a request, and the type of the functions that answer one."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

View = Callable[..., HttpResponseBase]


def is_api(request: HttpRequest) -> bool:
    return request.path_info.startswith("/api/")


def search_text(request: HttpRequest, name: str = "search") -> str:
    """Short, and without the null character, which a database refuses."""
    return request.GET.get(name, "").replace("\0", "").strip()[:200]


def client_address(request: HttpRequest) -> str:
    """Behind a proxy, the last forwarded address: the proxy wrote that one, and the client any others."""
    forwarded = request.headers.get("X-Forwarded-For", "") if settings.BEHIND_PROXY else ""
    return (forwarded.rpartition(",")[2].strip() or request.META.get("REMOTE_ADDR", ""))[:64]
