"""Turns each failure into one clear message: a page, a fragment for htmx, or JSON for the API."""

from http import HTTPStatus

from django.contrib.sessions.exceptions import SessionInterrupted
from django.core.exceptions import DisallowedHost, RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.utils.html import format_html

from audience_site.platform import disk, limits
from audience_site.platform.web import is_api
from meeseeks_core import BadInput, MeeseeksError, UnknownDataset


class Forbidden(BadInput):
    """The user's role does not allow this."""


class TooManyRequests(BadInput):
    """A rate in `audience_site.platform.limits` has been passed."""


STATUSES = {UnknownDataset: 404, Forbidden: 403, TooManyRequests: 429, BadInput: 422, MeeseeksError: 503}
HEADINGS = {403: "Not allowed", 404: "Not found", 429: "Too many requests", 503: "Not possible just now"}


def status_of(error: MeeseeksError) -> int:
    return next(status for kind, status in STATUSES.items() if isinstance(error, kind))


class ErrorMiddleware(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return refuse(request, status_of(error), str(error)) if isinstance(error, MeeseeksError) else None

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        """A bookmark or a sign-in can lead to the address that a form is sent to."""
        if (
            response.status_code != HTTPStatus.METHOD_NOT_ALLOWED
            or request.method != "GET"
            or is_api(request)
        ):
            return response
        page = refuse(request, response.status_code, "This address only takes a form. Nothing was changed.")
        page["Allow"] = response["Allow"]
        return page


def refuse(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        message = disk.explain(message)
    if is_api(request):
        return JsonResponse({"detail": message}, status=status)
    if "HX-Request" in request.headers:
        return HttpResponse(format_html('<p class="notice bad" role="alert">{}</p>', message), status=status)
    context = {"heading": HEADINGS.get(status, "That did not work"), "message": message, "status": status}
    if status == HTTPStatus.INTERNAL_SERVER_ERROR or not hasattr(request, "user"):
        # Without the navigation, which needs the database.
        return HttpResponse(render_to_string("error.html", context), status=status)
    return render(request, "error.html", context, status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, RequestDataTooBig):
        return refuse(request, 413, f"The request is too large. The limit is {limits.REQUEST_BYTES:,} bytes.")
    if isinstance(exception, TooManyFieldsSent):
        return refuse(request, 413, f"The form has too many values. The limit is {limits.FORM_FIELDS:,}.")
    if isinstance(exception, DisallowedHost):
        return refuse(request, 400, "This site is not set up for that address. Set MEESEEKS_URL to it.")
    if isinstance(exception, SessionInterrupted) and disk.problem():
        return refuse(request, 503, "The session could not be saved.")
    return refuse(request, 400, "The request could not be read.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refuse(request, 403, str(exception) or "Your role does not allow this.")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    return refuse(request, 403, "This form has expired. Reload the page and try again.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return refuse(request, 404, "There is nothing at this address. It may have been renamed or deleted.")


def server_error(request: HttpRequest) -> HttpResponse:
    return refuse(request, 500, "Something went wrong on the server. The details are in its log.")
