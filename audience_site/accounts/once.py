"""A form acts once, however often a double click, a reload or a retry sends it.

Django masks the CSRF token afresh for each page, so the same token with the same inputs is the same form
sent again. A view has acted if it answers with a redirect, and a repeat is sent where the first one went.
Any other answer, such as a question or a refusal, leaves the form free to be sent again.
"""

import time
from http import HTTPStatus

from django.contrib import messages
from django.http import HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRedirect

from audience_site.accounts.models import Submission
from audience_site.accounts.roles import V
from audience_site.accounts.web import Request
from audience_site.platform.errors import refuse
from audience_site.platform.web import View, is_api

WAIT_SECONDS = 2
REPEATED = "That form had already been sent, so nothing was done a second time."
UNDER_WAY = "That form has already been sent, and is still being worked on. Look again in a moment."


def repeatable(view: V) -> V:
    """For a view that takes a POST but changes nothing. It spares the database two writes."""
    vars(view)["is_repeatable"] = True
    return view


def shown_once(response: HttpResponse, afterwards: str) -> HttpResponse:
    """For a view that acts but cannot redirect, since the secret that it shows is stored nowhere."""
    vars(response)["afterwards"] = afterwards
    return response


class OnceMiddleware(MiddlewareMixin):
    def process_view(self, request: Request, view: View, *arguments: object) -> HttpResponse | None:
        if getattr(view, "is_repeatable", False) or not (digest := _digest(request)):
            return None
        deadline = time.monotonic() + WAIT_SECONDS
        while time.monotonic() < deadline:
            submission, is_first = Submission.objects.get_or_create(digest=digest)
            if is_first:
                request.submission = digest
                return None
            if submission.led_to:
                messages.info(request, REPEATED)
                return (HttpResponseClientRedirect if request.htmx else HttpResponseRedirect)(
                    submission.led_to
                )
            time.sleep(0.05)
        return refuse(request, HTTPStatus.CONFLICT, UNDER_WAY)

    def process_response(self, request: Request, response: HttpResponseBase) -> HttpResponseBase:
        if hasattr(request, "submission"):
            submission = Submission.objects.filter(digest=request.submission)
            if address := _destination(response):
                submission.update(led_to=address)
            else:
                submission.delete()
        return response


def _digest(request: Request) -> str | None:
    """It covers the masked token, which is stored nowhere, so no guess at an input can be tested on it."""
    if request.method != "POST" or is_api(request) or not request.user.is_authenticated:
        return None
    if not (token := request.POST.get("csrfmiddlewaretoken") or request.headers.get("X-CSRFToken")):
        return None
    files = [(name, each.name, each.size) for name in request.FILES for each in request.FILES.getlist(name)]
    sent = token, request.get_full_path(), list(request.POST.lists()), files
    return salted_hmac("submission", ascii(sent), algorithm="sha256").hexdigest()


def _destination(response: HttpResponseBase) -> str | None:
    return response.get("Location") or response.get("HX-Redirect") or getattr(response, "afterwards", None)
