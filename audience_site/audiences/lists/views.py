from dataclasses import asdict
from typing import Any

import polars as pl
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect

import meeseeks_core as mc
from audience_site.accounts.roles import MARKETER, require
from audience_site.accounts.web import Request
from audience_site.audiences import rules
from audience_site.audiences.form import chosen_audience
from audience_site.audiences.lists import changes, entries
from audience_site.audiences.models import Audience
from audience_site.datasets.models import Dataset
from audience_site.datasets.summary import contact_fields
from audience_site.datasets.uses import InUse, all_uses, users_of
from audience_site.jobs.models import Job
from audience_site.platform import limits
from meeseeks_core import sources

REJECTIONS_SHOWN = 50


@require(MARKETER)
@require_GET
def index(request: Request, dataset: Dataset) -> HttpResponse:
    uses, protected = all_uses(dataset), rules.never_export_lists(dataset)
    with dataset.open().snapshot() as snapshot:
        lists = sorted(snapshot.lists, key=lambda each: mc.fold(each.name))
        sizes = snapshot.count_many([mc.InList(each.id, each.id in protected) for each in lists])
    rows = [
        {
            "list": each,
            "people": size,
            "uses": users_of(dataset, each, uses),
            "protected": each.id in protected,
        }
        for each, size in zip(lists, sizes, strict=True)
    ]
    return render(request, "audiences/lists/index.html", {"rows": rows})


@require(MARKETER)
@require_GET
def detail(request: Request, dataset: Dataset, list_id: str) -> HttpResponse:
    stored = changes.find(dataset, list_id)
    protected = entries.is_never_export(dataset, stored)
    context = {
        "list": stored,
        "query": str(mc.in_list(stored.name)),
        "people": dataset.open().count(mc.InList(stored.id, protected)),
        "uses": users_of(dataset, stored),
        "protected": protected,
        "may_see_unmatched": entries.may_see_unmatched(request.user, dataset, stored),
        "report": request.session.pop("list_report", None),
    }
    return render(request, "audiences/lists/detail.html", context)


@require(MARKETER)
@require_GET
def unmatched(request: Request, dataset: Dataset, list_id: str) -> HttpResponse:
    """Loaded after the page, since it reads the whole list."""
    found = entries.unmatched(request.user, dataset, changes.find(dataset, list_id))
    context = {"count": len(found), "entries": found.head(entries.UNMATCHED_SHOWN).to_list()}
    return render(request, "audiences/lists/detail.html#unmatched", context)


@require(MARKETER)
@require_POST
def put_back(request: Request, dataset: Dataset, list_id: str) -> HttpResponse:
    stored = changes.find(dataset, list_id)
    try:
        back = changes.put_back(request.user, dataset, stored.id)
    except mc.BadInput as error:
        messages.error(request, str(error))
    else:
        messages.success(request, f"The previous version is back. Entries now: {back.size:,}.")
    return redirect("lists:detail", dataset, stored.id)


@require(MARKETER)
@require_http_methods(["GET", "POST"])
def new(request: Request, dataset: Dataset) -> HttpResponse:
    if request.method == "POST":
        return _upload(request, dataset, request.POST.get("name", ""), "create")
    with dataset.open().snapshot() as snapshot:
        return render(request, "audiences/lists/new.html", {"fields": contact_fields(snapshot.spec)})


@require(MARKETER)
@require_POST
def change(request: Request, dataset: Dataset, list_id: str) -> HttpResponse:
    return _upload(request, dataset, changes.find(dataset, list_id).id, request.POST.get("action", "add"))


@require(MARKETER)
@require_http_methods(["GET", "POST"])
def freeze(request: Request, dataset: Dataset) -> HttpResponse:
    audience, problem = chosen_audience(dataset, request.POST or request.GET), None
    if request.method == "POST":
        try:
            return _freeze(request, audience, request.POST.get("name", ""))
        except mc.BadInput as error:
            problem = error
    context = {"audience": audience, "audiences": dataset.audiences.all(), "problem": problem}
    return render(request, "audiences/lists/freeze.html", context, status=422 if problem else 200)


def _freeze(request: Request, audience: Audience | None, name: str) -> HttpResponse:
    if audience is None:
        raise mc.BadInput("Choose the audience to freeze.")
    dataset = audience.dataset
    frozen = changes.start_freezing(request.user, dataset, name, audience.reference)
    return redirect("lists:freezing" if isinstance(frozen, Job) else "lists:detail", dataset, frozen.id)


@require(MARKETER)
@require_GET
def freezing(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    job = get_object_or_404(Job.objects.of(changes.freeze_job), pk=pk)
    if job.result:
        return redirect("lists:detail", dataset, job.result)
    return render(request, "audiences/lists/freeze.html", {"job": job})


@require(MARKETER)
@require_POST
def rename(request: Request, dataset: Dataset, list_id: str) -> HttpResponse:
    stored = changes.find(dataset, list_id)
    try:
        changes.rename(request.user, dataset, stored.id, request.POST.get("name", ""))
    except mc.BadInput as error:
        messages.error(request, str(error))
    return redirect("lists:detail", dataset, stored.id)


@require(MARKETER)
@require_POST
def delete(request: Request, dataset: Dataset, list_id: str) -> HttpResponse:
    stored = changes.find(dataset, list_id)
    try:
        changes.delete(request.user, dataset, stored.id)
    except InUse as error:
        messages.error(request, str(error))
        return redirect("lists:detail", dataset, stored.id)
    messages.success(request, f'The list "{stored.name}" is deleted.')
    return redirect("lists:index", dataset)


def _upload(request: Request, dataset: Dataset, name: str, action: str) -> HttpResponse:
    """Anything short of success is answered inside the form, which keeps the chosen file."""
    try:
        stored = changes.look_up(dataset, name) if action != "create" else None
        read = _read(request, dataset, stored)
        if stored and action == "replace":
            loss = entries.loss(dataset, stored, read.values)
            if loss.count and loss.count != _confirmed(request):
                return _in_form(request, loss=loss, read=read)
        outcome = _apply(request, dataset, name, action, read.values)
    except sources.Question as question:
        return _in_form(request, question=question)
    except changes.NeedsConfirmation as doubt:
        return _in_form(request, doubt=doubt)
    except mc.MeeseeksError as error:
        return _in_form(request, problem=error)
    request.session["list_report"] = _report(outcome, read)
    return HttpResponseClientRedirect(reverse("lists:detail", args=[dataset, outcome.list.id]))


def _read(request: Request, dataset: Dataset, stored: mc.ListInfo | None) -> sources.Entries:
    upload, pasted = request.FILES.get("file"), request.POST.get("pasted", "")
    if bool(upload) == bool(pasted.strip()):
        raise mc.BadInput(
            "Choose a file or paste the entries, but not both."
            if upload
            else "Choose a file, or paste the entries."
        )
    limits.enforce(upload.size or 0 if upload else 0, limits.LIST_UPLOAD_BYTES, "bytes in a list's file")
    file, columns = upload.read() if upload else pasted.encode(), request.POST.getlist("column")
    match_on = None if stored else request.POST.get("match_on")
    return entries.read(dataset, stored, file, columns, match_on, limits.LIST_UPLOAD_BYTES)


def _confirmed(request: Request) -> int | None:
    confirmed = request.POST.get("confirmed", "")
    return int(confirmed[:18]) if confirmed.isdecimal() else None


def _apply(request: Request, dataset: Dataset, name: str, action: str, values: pl.Series) -> changes.Outcome:
    if action == "create":
        changes.check_new_name(dataset, name)
        return changes.add(request.user, dataset, name, values, request.POST.get("match_on"))
    if action == "remove":
        return changes.remove(request.user, dataset, name, values, _confirmed(request))
    return (changes.replace if action == "replace" else changes.add)(request.user, dataset, name, values)


def _report(outcome: changes.Outcome, read: sources.Entries) -> dict[str, Any]:
    return asdict(outcome.report) | {
        "action": outcome.action,
        "read": outcome.report.read + read.blank + len(read.rejected),
        "absent": outcome.report.read - outcome.report.duplicates - outcome.report.changed,
        "blank": read.blank,
        "rejected": len(read.rejected),
        "rejections": read.rejected[:REJECTIONS_SHOWN],
        "unmatched": outcome.unmatched.head(entries.UNMATCHED_SHOWN).to_list(),
        "columns": read.columns,
        "notes": [*read.notes, *outcome.notes],
    }


def _in_form(request: Request, **context: object) -> HttpResponse:
    chosen = request.POST.getlist("column")
    return render(request, "audiences/lists/_upload.html#outcome", context | {"chosen": chosen})
