"""A priority group's page."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

import meeseeks_core as mc
from audience_site.accounts.roles import MARKETER, require
from audience_site.accounts.web import Request
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.campaigns import priorities
from audience_site.campaigns.models import Priority
from audience_site.campaigns.views.overview import saying_why_not
from audience_site.datasets.models import Dataset


@require(MARKETER)
@require_POST
def create(request: Request, dataset: Dataset) -> HttpResponse:
    with saying_why_not(request):
        return redirect(priorities.create(request.user, dataset, request.POST.get("name", "")))
    return redirect("campaigns:index", dataset)


@require(MARKETER)
@require_http_methods(["GET", "POST"])
def detail(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    priority = get_object_or_404(dataset.priorities, pk=pk)
    if request.method == "GET":
        return _page(request, priority)
    names = [each for each in request.POST.getlist("level") if each and each != request.POST.get("without")]
    try:
        sources, version = list(map(AudienceCatalog(dataset).find, names)), request.POST.get("version", "")
        priorities.arrange(request.user, priority, sources, int(version) if version.isdecimal() else -1)
    except mc.BadInput as error:
        return _page(request, dataset.priorities.get(pk=pk), error)
    return _page(request, priority) if request.htmx else redirect(priority)


@require(MARKETER)
@require_POST
def delete(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    priority = get_object_or_404(dataset.priorities, pk=pk)
    with saying_why_not(request):
        priorities.delete(request.user, priority)
        return redirect("campaigns:index", dataset)
    return redirect(priority)


def _page(request: Request, priority: Priority, problem: Exception | None = None) -> HttpResponse:
    levels = list(priority.levels.select_related("source__dataset", "audience__dataset"))
    try:
        with priority.dataset.open().snapshot() as snapshot:
            standings: list[Any] = priorities.standings(snapshot, priority)
    except mc.BadInput as error:  # the levels must still be there to mend or remove
        standings, problem = [{"level": each} for each in levels], problem or error
    taken = [each.pk for level in levels for each in (level.source, level.audience)]
    context = {
        "priority": priority,
        "standings": standings,
        "choices": priority.dataset.audiences.filter(archived=False)
        .exclude(pk__in=taken)
        .only("name", "dataset"),
        "problem": problem,
    }
    return render(request, "campaigns/priority.html" + "#levels" * bool(request.htmx), context)
