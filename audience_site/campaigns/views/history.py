"""An audience's History tab."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

import meeseeks_core as mc
from audience_site.accounts.roles import MARKETER, require
from audience_site.accounts.web import Request
from audience_site.audiences.models import TrackedAudience
from audience_site.campaigns import charts, membership
from audience_site.campaigns.views.overview import saying_why_not
from audience_site.datasets.models import Dataset


@require(MARKETER)
@require_http_methods(["GET", "POST"])
def index(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience = get_object_or_404(dataset.audiences, pk=pk)
    if request.method == "POST":
        with saying_why_not(request):
            if "stop" in request.POST:
                membership.untrack(request.user, audience)
            elif membership.track(request.user, audience):
                messages.success(request, "It is being recorded now. Reload the page in a minute.")
        return redirect("campaigns:history", dataset, pk)
    context: dict[str, Any] = {"audience": audience}
    if tracked := TrackedAudience.objects.filter(audience=audience).first():
        with dataset.open().snapshot() as snapshot:
            days = membership.by_day(snapshot, tracked)
            week = {"entered": mc.entered(audience.name).within(7), "left": mc.left(audience.name).within(7)}
            counts = snapshot.count_many([each.logged_as(audience.permanent_id) for each in week.values()])
        context |= {
            "tracked": tracked,
            "chart": charts.Bars(days),
            "days": [each for each in reversed(days) if each.entered or each.left or each.changes],
            "today": snapshot.today,
            "week": list(zip(week, map(str, week.values()), counts, strict=True)),
        }
    return render(request, "campaigns/history.html", context)
