from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST

import meeseeks_core as mc
from audience_site.accounts.once import shown_once
from audience_site.accounts.roles import VIEWER, Role, public, require
from audience_site.accounts.web import Request
from audience_site.api import tokens
from audience_site.api.models import Token


@public
@require_GET
def documentation(request: Request) -> HttpResponse:
    return render(request, "api/docs.html")


@require(VIEWER)
@require_http_methods(["GET", "POST"])
def index(request: Request) -> HttpResponse:
    context = {
        "tokens": _manageable(request),
        "roles": [role for role in Role if request.user.has_role(role)],
    }
    if request.method == "GET":
        return render(request, "api/tokens.html", context)
    try:
        secret = tokens.issue(
            request.user, request.user, request.POST.get("name", ""), request.POST.get("role", "")
        )
    except mc.BadInput as error:
        return render(request, "api/tokens.html", context | {"problem": error}, status=422)
    return shown_once(render(request, "api/tokens.html", context | {"secret": secret}), request.path)


@require(VIEWER)
@require_POST
def revoke(request: Request, pk: int) -> HttpResponse:
    token = get_object_or_404(_manageable(request), pk=pk)
    token.revoke(request.user)
    messages.success(request, f'The token "{token}" no longer works.')
    return redirect("api_tokens:index")


def _manageable(request: Request) -> QuerySet[Token]:
    everyone = Token.objects.select_related("user")
    return everyone if request.user.is_admin else everyone.filter(user=request.user)
