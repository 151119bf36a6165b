"""A dataset's fields and settings. Each form is a draft: it is reviewed, and only then applied."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_safe

import meeseeks_core as mc
from audience_site.accounts.roles import ADMIN, require
from audience_site.accounts.web import Request
from audience_site.datasets import changes, effects
from audience_site.datasets.forms import UNSET, EditForm, FieldForm, SettingsForm
from audience_site.datasets.models import Dataset
from audience_site.datasets.summary import summarise
from audience_site.datasets.uses import Use, all_uses, users_of
from audience_site.datasets.wording import ROLES
from audience_site.jobs.models import Job

FIELDS_A_PAGE = 50
VALUES_IN_A_ROW = 3
VALUES_ON_A_PAGE = 15

form_methods = require_http_methods(["GET", "HEAD", "POST"])


@require(ADMIN)
@require_safe
def overview(request: Request, dataset: Dataset) -> HttpResponse:
    uses = all_uses(dataset)
    with dataset.open().snapshot() as snapshot:
        page = Paginator(snapshot.spec.fields, FIELDS_A_PAGE).get_page(request.GET.get("page"))
        rows = [
            (
                summarise(snapshot, each, VALUES_IN_A_ROW, dataset.currency),
                ROLES.get(each.role or ""),
                _users(dataset, snapshot, each, uses),
            )
            for each in page
        ]
        context = {"spec": snapshot.spec, "size": snapshot.count(None), "page": page, "rows": rows}
    job = changes.latest_job(dataset)
    if job and (not job.is_over or request.GET.get("job") == str(job.pk)):
        context["job"] = job
    return render(request, "datasets/spec.html", context)


def _users(dataset: Dataset, snapshot: mc.Snapshot, field: mc.Field, uses: list[Use]) -> list[Use]:
    return users_of(dataset, field, uses) + effects.lists_matching(dataset, snapshot, field)


@require(ADMIN)
@form_methods
def add_field(request: Request, dataset: Dataset) -> HttpResponse:
    def draft(name: str, **settings: Any) -> changes.Change:
        chosen = {key: value for key, value in settings.items() if bool(value) != bool(UNSET.get(key))}
        return changes.AddField(name, chosen)

    return _edit(request, dataset, FieldForm(request.POST or None, None), draft, {"heading": "Add a field"})


@require(ADMIN)
@form_methods
def edit_field(request: Request, dataset: Dataset, key: str) -> HttpResponse:
    if request.method != "POST" and (job := request.GET.get("job", "")[:18]).isdecimal():
        return _previewed(
            request, dataset, get_object_or_404(changes.previews(dataset), pk=job, arguments__name=key)
        )
    with dataset.open().snapshot() as snapshot:
        field = changes.stored_field(snapshot.spec, key)
        context = {
            "heading": field.name,
            "summary": summarise(snapshot, field, VALUES_ON_A_PAGE, dataset.currency),
            "size": snapshot.count(None),
            "users": _users(dataset, snapshot, field, all_uses(dataset)),
        }
    form = FieldForm(request.POST or None, field)
    return _edit(request, dataset, form, lambda **settings: changes.EditField(field.id, settings), context)


@require(ADMIN)
@form_methods
def drop_field(request: Request, dataset: Dataset, key: str) -> HttpResponse:
    field = changes.stored_field(dataset.open().spec, key)
    return _review(request, dataset, changes.DropField(field.id), {"heading": field.name})


@require(ADMIN)
@form_methods
def edit_settings(request: Request, dataset: Dataset) -> HttpResponse:
    spec = dataset.open().spec
    form = SettingsForm(request.POST or None, {"time_zone": spec.time_zone, "country": spec.country})
    context = {"heading": "Time zone and country"}
    return _edit(request, dataset, form, lambda **settings: changes.EditSettings(settings=settings), context)


def _edit(
    request: Request,
    dataset: Dataset,
    form: EditForm,
    draft: Callable[..., changes.Change],
    context: dict[str, Any],
) -> HttpResponse:
    context |= {"form": form}
    if form.is_valid() and request.POST.get("do") != "edit":
        try:
            return _review(request, dataset, draft(**form.edits), context)
        except mc.BadInput as error:
            form.add_error(None, str(error))
    return render(request, "datasets/edit.html", context, status=422 if form.errors else 200)


def _review(
    request: Request, dataset: Dataset, change: changes.Change, context: dict[str, Any]
) -> HttpResponse:
    if request.POST.get("do") == "apply":
        agreed = request.POST.get("losses", "")[:15]
        agreed_change = replace(change, losses=int(agreed) if agreed.isdecimal() else 0)
        job = changes.start_applying(dataset, agreed_change, request.user)
        return redirect(f"{reverse('datasets:spec', args=[dataset])}?job={job.pk}")
    db = dataset.open()
    if isinstance(change, changes.EditField) and change.is_slow_to_review(db):
        job = changes.start_previewing(dataset, change, request.user)
        return redirect(f"{reverse('datasets:field', args=[dataset, change.name])}?job={job.pk}")
    return render(request, "datasets/review.html", context | {"review": change.review(dataset, db)})


def _previewed(request: Request, dataset: Dataset, job: Job) -> HttpResponse:
    db, change = dataset.open(), changes.EditField(job.arguments["name"], job.arguments["settings"])
    field = db.spec.field(change.name)
    context = {"heading": field.name, "form": FieldForm(None, field, change.settings)}
    if not job.result:
        return render(request, "datasets/previewing.html", context | {"job": job})
    review = change.review(dataset, db, mc.RetypePreview(**job.result))
    return render(request, "datasets/review.html", context | {"review": review})
