from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl
from django.contrib import messages
from django.core.paginator import Paginator
from django.db import transaction
from django.http import FileResponse, Http404, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.roles import ADMIN, require
from audience_site.accounts.web import Request
from audience_site.audiences.rules import CHANNELS
from audience_site.datasets.models import Dataset
from audience_site.imports import choices, consent, filters, running, uploads
from audience_site.imports.forms import ChoicesForm, UploadForm
from audience_site.imports.models import Import
from audience_site.jobs.running import start
from audience_site.platform.engine import store
from audience_site.platform.web import search_text
from meeseeks_core import sources

SHOWN_REJECTIONS = 10


@require(ADMIN)
@require_GET
def index(request: Request) -> HttpResponse:
    records = Import.objects.select_related("dataset", "user", "job")
    if name := search_text(request, "dataset"):
        records = records.filter(dataset__name=name)
    page = Paginator(records, 50).get_page(request.GET.get("page"))
    return render(request, "imports/list.html", {"page": page, "only": name})


@require(ADMIN)
@require_http_methods(["GET", "POST"])
def new(request: Request) -> HttpResponse:
    if request.method == "GET":
        form = UploadForm(initial={"dataset": request.GET.get("dataset")})
    elif (form := UploadForm(request.POST, request.FILES)).is_valid():
        data = form.cleaned_data
        try:
            record, remembered = uploads.receive(data["file"], request.user, data["dataset"], data["name"])
        except mc.BadInput as error:
            form.add_error("file", str(error))
        else:
            if remembered:
                messages.info(request, "The choices from the last file like this one are filled in.")
            return (HttpResponseClientRedirect if request.htmx else redirect)(record.get_absolute_url())
    return render(request, "imports/new.html", {"form": form})


@require(ADMIN)
@require_GET
def detail(request: Request, pk: int) -> HttpResponse:
    record = get_object_or_404(Import, pk=pk)
    state = record.state
    if state == "draft" or (state == "checked" and "change" in request.GET):
        return _choices_page(request, record, uploads.preview(record))
    report = record.report or record.outcome.get("forecast")
    context = _about(record) | {"state": state, "report": report, "channels": CHANNELS}
    context["consents"] = consent.proposed(record, report) if report and state == "checked" else []
    return render(request, "imports/detail.html", context | {"rejections": _first_rejections(record)})


@require(ADMIN)
@require_POST
def choose(request: Request, pk: int) -> HttpResponse:
    """Saves the choices. htmx then redraws the preview; the Continue button goes on to check every row."""
    form = ChoicesForm.answered(request.POST)
    options = _revised(get_object_or_404(Import, pk=pk), form).to_json()
    with transaction.atomic():
        record = get_object_or_404(Import.objects.select_for_update(), pk=pk)
        if record.state not in ("draft", "checked"):
            return HttpResponseClientRefresh() if request.htmx else redirect(record)
        if options != sources.Options.of(record.options).to_json():
            record.options, record.job = options, None
        if was_new := record.dataset is None:
            _retarget(record, request.POST)
        record.save(update_fields=["options", "job", "dataset", "dataset_name"])
    if was_new and record.dataset:
        return HttpResponseClientRefresh() if request.htmx else redirect(record)
    preview = uploads.preview(record)
    if request.htmx or form.unfinished:
        return _choices_page(request, record, preview, "" if request.htmx else form.unfinished)
    if not preview.problems and not _is_taken(record):
        _start(request, record, f"The check of {record}", dry_run=True)
    return redirect(record)


@require(ADMIN)
@require_POST
@transaction.atomic
def apply(request: Request, pk: int) -> HttpResponse:
    record = get_object_or_404(Import.objects.select_for_update(), pk=pk)
    if record.state == "checked" and request.POST.get("check") == str(record.job_id):
        forecast = record.outcome["forecast"]
        try:
            rules = consent.answered(record, forecast, request.POST)
        except mc.BadInput as error:
            messages.warning(request, str(error))
        else:
            agreed = {"remove_at_most": forecast["removed"], "rules": rules}
            _start(request, record, f"The import of {record}", dry_run=False, **agreed)
    elif record.state in ("draft", "checked"):
        messages.warning(request, "The choices have changed since that check, so nothing was imported.")
    return redirect(record)


@require(ADMIN)
@require_POST
def discard(request: Request, pk: int) -> HttpResponse:
    record = get_object_or_404(Import, pk=pk)
    if record.state in ("working", "imported"):
        return redirect(record)
    record.discard()
    messages.success(request, f"{record} was discarded. Nothing was imported.")
    return redirect("imports:list")


@require(ADMIN)
@require_GET
def rejected(request: Request, pk: int) -> FileResponse:
    record = get_object_or_404(Import, pk=pk)
    if not record.has_rejected_rows:
        raise Http404
    audit.record(request.user, "downloaded rejected rows", record.filename, dataset=record.target)
    name = f"{running.name_after(record.filename)} (rejected rows).csv"
    return FileResponse(record.rejected_rows.open("rb"), as_attachment=True, filename=name)


def _about(record: Import) -> dict[str, Any]:
    return {"record": record, "job": record.job} | ({"dataset": record.dataset} if record.dataset else {})


def _start(request: Request, record: Import, title: str, **arguments: Any) -> None:
    with transaction.atomic():
        record.user = request.user
        record.job = start(running.run_upload, title, request.user, record_id=record.pk, **arguments)
        record.save(update_fields=["user", "job", "options"])


def _revised(record: Import, form: ChoicesForm) -> sources.Options:
    options, before = form.options(), sources.Options.of(record.options)
    if _answers_form(form.data):  # only now can its headings be read
        reading = {name: getattr(options, name) for name in sources.FORM_OPTIONS}
        return uploads.proposed(record, record.options | reading)
    if filters.split(options.where or "") != filters.split(before.where or "") and before.filtered:
        options = replace(options, filtered=None)  # a new filter may be a range of dates, not cancellations
    if options.events and not before.events:
        options = uploads.proposed(record, options.to_json(), unnamed=not form.cleaned_data["events_name"])
    return options


def _answers_form(posted: Mapping[str, Any]) -> bool:
    return any(f"answer_{name}" in posted for name in sources.FORM_OPTIONS)


def _retarget(record: Import, posted: QueryDict) -> None:
    """Someone else may have made a dataset of that name since the upload."""
    name = " ".join(str(posted.get("dataset_name", "")).split())[:100] or record.dataset_name
    if name != record.dataset_name:
        record.dataset_name, record.job = name, None
    elif posted.get("into_namesake") and _is_taken(record):
        uploads.move_to(record, Dataset.objects.named(name))


def _is_taken(record: Import) -> bool:
    return record.dataset is None and record.dataset_name in store().datasets()


def _choices_page(
    request: Request, record: Import, preview: sources.Preview, unfinished: str = ""
) -> HttpResponse:
    asked = [
        sources.Question(each[0], each[1], dict(each[2])) for each in [record.outcome.get("question")] if each
    ]
    posted = request.POST if "filter" in request.POST and not _answers_form(request.POST) else None
    context = _about(record) | choices.context(
        record.options, preview, uploads.spec_of(record), posted, asked
    )
    context |= {"is_taken": _is_taken(record), "unfinished": unfinished}
    return render(request, "imports/choose.html#choices" if request.htmx else "imports/choose.html", context)


def _first_rejections(record: Import) -> list[tuple[Any, ...]]:
    if not record.has_rejected_rows:
        return []
    rows = pl.scan_csv(record.rejected_rows, infer_schema=False, glob=False)
    return rows.select(pl.nth(0, 1)).head(SHOWN_REJECTIONS).collect().rows()
