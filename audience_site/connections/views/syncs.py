"""The pages of syncs."""

from typing import Any

from django.contrib import messages
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_GET, require_http_methods, require_POST

import meeseeks_core as mc
from audience_site.accounts.roles import MARKETER, require
from audience_site.accounts.web import Request
from audience_site.audiences.models import Audience
from audience_site.connections import destinations, planning, running, syncs
from audience_site.connections.forms import TimingForm
from audience_site.connections.models import Destination, Sync, SyncRun
from audience_site.datasets.meanings import mail_tools_order
from audience_site.datasets.models import Dataset
from audience_site.jobs import schedules
from audience_site.jobs.models import Job
from audience_site.platform.cells import cell_text

RUNS_SHOWN = 30


@require(MARKETER)
@require_GET
def index(request: Request, dataset: Dataset) -> HttpResponse:
    return render(request, "connections/syncs.html", {"rows": _rows(dataset.syncs.all())})


@require(MARKETER)
@require_GET
def of_audience(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience = get_object_or_404(dataset.audiences, pk=pk)
    context = {
        "audience": audience,
        "rows": _rows(audience.syncs.all()),
        "destinations": Destination.objects.all(),
    }
    return render(request, "connections/audience.html", context)


@require(MARKETER)
@require_http_methods(["GET", "POST"])
def new(request: Request, dataset: Dataset, pk: int, to: int) -> HttpResponse:
    """It is saved paused, so that nothing is sent before its page has shown what would be."""
    audience, destination = get_object_or_404(dataset.audiences, pk=pk), get_object_or_404(Destination, pk=to)
    form, problem = TimingForm(dataset, request.POST or None), ""
    if form.is_valid():
        try:
            with transaction.atomic():
                syncs.drop_unstarted(request.user, audience, destination, request.POST.get("name", ""))
                draft = _draft(request, audience, destination)
                return redirect(syncs.create(request.user, draft, paused=True, **form.timing))
        except mc.BadInput as error:
            problem = str(error)
    context = {
        "audience": audience,
        "destination": destination,
        "service": destination.service({}),
        "given": request.POST or {"name": f"{audience} in {destination}"[: mc.limits.NAME_CHARACTERS]},
        "fields": sorted(dataset.open().spec.fields, key=mail_tools_order),
        "ticked": request.POST.getlist("fields"),
        "groups": syncs.groups_of(audience),
    }
    status = 422 if request.method == "POST" else 200
    return render(
        request, "connections/new_sync.html", context | {"form": form, "problem": problem}, status=status
    )


@require(MARKETER)
@require_http_methods(["GET", "POST"])
def detail(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    if not (sync := dataset.syncs.filter(pk=pk).first()):  # its last run reloads the page
        messages.info(request, "That sync has been deleted.")
        return redirect("syncs:index", dataset)
    form = TimingForm(dataset, request.POST or None, sync)
    if form.is_valid():
        syncs.reschedule(request.user, sync, **form.timing)
        return redirect(sync)
    Job.objects.fail_abandoned()
    spec, zone = dataset.open().spec, schedules.zone_of(dataset.key)
    context = _row(sync) | {
        "form": form,
        "service": sync.destination.service({}),
        "not_tried": destinations.NOT_TRIED,
        "lost": running.LOST,
        "fields": [field.name if (field := spec.find(each)) else "a deleted field" for each in sync.fields],
        "runs": sync.runs.all()[:RUNS_SHOWN],
        "next_time": None if sync.is_paused else schedules.next_time(sync.cron, timezone.now(), zone),
    }
    preview = {} if sync.has_run or context["job"] else _preview(sync)
    return render(request, "connections/sync.html", context | preview, status=422 if form.errors else 200)


@require(MARKETER)
@require_POST
def run(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    sync = get_object_or_404(dataset.syncs, pk=pk)
    if "start" in request.POST:
        syncs.pause(request.user, sync, False)
    syncs.start(request.user, sync, force="force" in request.POST, again="again" in request.POST)
    return redirect(sync)


@require(MARKETER)
@require_POST
def pause(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    sync = get_object_or_404(dataset.syncs, pk=pk)
    syncs.pause(request.user, sync, "resume" not in request.POST)
    return redirect(sync)


@require(MARKETER)
@require_POST
def delete(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    sync = get_object_or_404(dataset.syncs, pk=pk)
    if "leave" in request.POST or not (sync.has_run or sync.ledger.exists):
        syncs.abandon(request.user, sync)
        messages.success(request, f'Deleted "{sync}".')
        return redirect("syncs:index", dataset)
    syncs.end(request.user, sync)
    syncs.start(request.user, sync)
    return redirect(sync)


def _draft(request: Request, audience: Audience, destination: Destination) -> Sync:
    given = request.POST
    return syncs.draft(
        request.user,
        given.get("name", ""),
        audience,
        destination,
        target=given.get("target", ""),
        fields=given.getlist("fields"),
        group=given.get("group", ""),
        is_exclusion="exclusion" in given,
    )


def _preview(sync: Sync) -> dict[str, Any]:
    try:
        first, rows = planning.preview(sync)
    except mc.BadInput as error:
        return {"problem": error}
    return {
        "first": first,
        "headings": rows.columns,
        "cells": [map(cell_text, row) for row in rows.iter_rows()],
    }


def _rows(listed: QuerySet[Sync]) -> list[dict[str, Any]]:
    return [_row(each) for each in listed.select_related("dataset", "audience__dataset", "destination")]


def _row(sync: Sync) -> dict[str, Any]:
    last, job = sync.last_run, syncs.job_of(sync)
    return {
        "sync": sync,
        "last": last,
        "job": job,
        "timing": syncs.timing(sync),
        "state": _state(sync, last, job),
    }


def _state(sync: Sync, last: SyncRun | None, job: Job | None) -> tuple[str, str]:
    """A badge's words and tone."""
    if job:
        return "Running", ""
    if last is None:
        return "Not started", ""
    if sync.has_lost_ledger or last.outcome == SyncRun.Outcome.PAUSED:
        return "Needs a decision", "warn"
    if last.outcome != SyncRun.Outcome.DONE:
        return ("Cancelled", "warn") if last.outcome == SyncRun.Outcome.CANCELLED else ("Failed", "bad")
    return ("Paused", "warn") if sync.is_paused else ("Synced", "good")
