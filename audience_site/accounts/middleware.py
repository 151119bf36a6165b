from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from audience_site.web import View, is_api


class SignInMiddleware(LoginRequiredMiddleware):
    """Every view needs a user unless it is marked `public`. The API checks tokens instead."""

    def process_view(self, request: HttpRequest, view_func: View, *arguments: Any) -> HttpResponseBase | None:
        if is_api(request):
            return None
        redirect = super().process_view(request, view_func, *arguments)
        if redirect and "HX-Request" in request.headers:
            # htmx would follow a plain redirect, and put the sign-in form inside the page.
            page = HtmxDetails(request).current_url_abs_path or "/"
            return HttpResponseClientRedirect(redirect_to_login(page).url)
        return redirect
