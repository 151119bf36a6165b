from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.roles import ADMIN, require
from audience_site.accounts.web import Request
from audience_site.connections.sources import changes, drafts, freshness
from audience_site.connections.sources.forms import ChangeForm, NewForm
from audience_site.connections.sources.models import Source
from audience_site.jobs import schedules
from meeseeks_core.sources import SourceFailed

SHOWN_IMPORTS = 20


@require(ADMIN)
@require_GET
def index(request: Request) -> HttpResponse:
    return render(request, "connections/sources/index.html", {"listed": freshness.of_sources()})


@require(ADMIN)
@require_http_methods(["GET", "POST"])
def new(request: Request) -> HttpResponse:
    context: dict[str, Any] = {}
    if request.method == "GET":
        form = NewForm(initial={"dataset": request.GET.get("dataset"), "cron": "0 6 * * *"})
    elif (form := NewForm(request.POST)).is_valid():
        data = form.cleaned_data
        try:
            source = changes.described(
                *(data[each] for each in ("name", "url", "query", "cursor", "cron", "list_name"))
            )
            context["preview"] = (
                drafts.test(source) if "test" in request.POST or not source.list_name else None
            )
            if "test" not in request.POST:
                return _go_to(request, _begin(request, source, data))
        except (mc.BadInput, SourceFailed) as error:
            context["problem"] = error
    return render(request, "connections/sources/new.html", context | {"form": form})


@require(ADMIN)
@require_http_methods(["GET", "POST"])
def detail(request: Request, pk: int) -> HttpResponse:
    source, problem = get_object_or_404(Source.objects.ready(), pk=pk), None
    if request.method == "GET":
        form = ChangeForm(initial={"query": source.query, "cursor": source.cursor, "cron": source.cron})
    elif (form := ChangeForm(request.POST)).is_valid():
        try:
            changes.change(request.user, source, **form.cleaned_data)
            messages.success(request, "The source was saved.")
            return _go_to(request, source.get_absolute_url())
        except mc.BadInput as error:
            problem = error
    schedule = schedules.find(source.key)
    context = {
        "state": freshness.of_sources(pk=pk)[0],
        "dataset": source.dataset,
        "job": schedule and schedule.job,
        "records": source.imports.filter(report__isnull=False)[:SHOWN_IMPORTS],
    }
    return render(request, "connections/sources/detail.html", context | {"form": form, "problem": problem})


@require(ADMIN)
@require_POST
def run(request: Request, pk: int) -> HttpResponse:
    source, force = get_object_or_404(Source.objects.ready(), pk=pk), "force" in request.POST
    if "answer" in request.POST:
        changes.answer(request.user, source, request.POST["answer"])
    if schedules.start_now(source.key, request.user, force=force) and force:
        audit.record(request.user, "forced source", source, dataset=str(source.dataset))
    return redirect(source)


@require(ADMIN)
@require_POST
def remove(request: Request, pk: int) -> HttpResponse:
    source = get_object_or_404(Source.objects.ready(), pk=pk)
    changes.remove(request.user, source)
    messages.success(request, f"“{source}” was removed. What it imported stays.")
    return redirect("sources:index")


def _begin(request: Request, source: Source, data: dict[str, Any]) -> str:
    """People and events go on to the wizard. A list leaves nothing to choose."""
    name = str(data["dataset"] or data["dataset_name"] or source.name)
    if not source.list_name:
        return drafts.begin(request.user, source, data["dataset"], name).get_absolute_url()
    if data["dataset"] is None:
        raise mc.BadInput("Choose the dataset that the list belongs to.")
    schedules.start_now(changes.add(request.user, source, name, {}).key, request.user)
    return source.get_absolute_url()


def _go_to(request: Request, url: str) -> HttpResponse:
    return HttpResponseClientRedirect(url) if request.htmx else redirect(url)
