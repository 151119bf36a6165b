from typing import Any

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from audience_site.platform.web import View, is_api


class SignInMiddleware(LoginRequiredMiddleware):
    """Every view needs a user unless it is marked `public`. The API checks tokens instead."""

    def process_view(self, request: HttpRequest, view_func: View, *arguments: Any) -> HttpResponseBase | None:
        if is_api(request) or not (redirect := super().process_view(request, view_func, *arguments)):
            return None
        if "HX-Request" in request.headers:
            # htmx would follow a plain redirect, and put the sign-in form inside the page.
            page = HtmxDetails(request).current_url_abs_path or "/"
            return HttpResponseClientRedirect(redirect_to_login(page).url, headers={"Signed-Out": "1"})
        # Signing in leads back to the form's page: the address that it is sent to may take only a POST.
        return redirect_to_login(_referring_page(request)) if request.method == "POST" else redirect


def _referring_page(request: HttpRequest) -> str:
    origin, referrer = request.build_absolute_uri("/"), request.headers.get("Referer", "")
    return "/" + referrer.removeprefix(origin) if referrer.startswith(origin) else "/"
