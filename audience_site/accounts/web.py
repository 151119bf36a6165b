from django.http import HttpRequest
from django_htmx.middleware import HtmxDetails

from audience_site.accounts.models import User


class Request(HttpRequest):
    """What the middleware has made of a request by the time a view sees it."""

    user: User
    htmx: HtmxDetails
    submission: str  # only while it is the first sending of a form
