from contextlib import suppress
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

import meeseeks_core as mc
from audience_site.accounts.roles import ADMIN, require
from audience_site.accounts.web import Request
from audience_site.datasets.models import Dataset
from audience_site.datasets.summary import contact_fields
from audience_site.insights.people import find
from audience_site.platform.cells import cell_text
from audience_site.privacy import erasing

SHOWN = 50


@require(ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def erase(request: Request, dataset: Dataset) -> HttpResponse:
    """A search is posted too, to keep the address out of logs and the browser's history."""
    sought = request.POST.get("find", request.GET.get("id"))
    context: dict[str, Any] = {"dataset": dataset, "sought": sought or ""}
    try:
        if "id" in request.POST:
            return _begin(request, dataset, request.POST["id"])
        if sought is not None:
            context |= _found(dataset, erasing.checked(sought))
    except mc.BadInput as error:
        context["problem"] = str(error)
    context["erasures"] = dataset.erasures.select_related("job", "user")[:SHOWN]
    return render(request, "privacy/erase.html", context, status=422 if "problem" in context else 200)


@require(ADMIN)
@require_POST
def resume(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    erasure = get_object_or_404(dataset.erasures, pk=pk)
    if not erasure.finished:
        erasing.start_job(erasure)
    return redirect("privacy:erase", dataset)


def _begin(request: Request, dataset: Dataset, person: str) -> HttpResponse:
    erasing.start_job(erasing.request(dataset, person, request.user))
    with suppress(mc.WriteFailed):  # an import holds the dataset, and the job will wait for it
        dataset.open().unindex(person)  # here, since the job may have to wait for a worker
    return redirect("privacy:erase", dataset)


def _found(dataset: Dataset, sought: str) -> dict[str, Any]:
    with dataset.open().snapshot() as snapshot:
        ids = find(snapshot, sought)
        named = [field for field in snapshot.spec.fields if field.role in ("first_name", "last_name")]
        others = [field for field in snapshot.spec.fields if not mc.kind_of(field).several][:4]
        names = list(dict.fromkeys(field.name for field in (*named, *contact_fields(snapshot.spec), *others)))
        rows = snapshot.page(mc.field("id").any_of(*ids[:SHOWN]), names, size=SHOWN).iter_rows(named=True)
        people = [(row["id"], [(name, cell_text(row[name])) for name in names]) for row in rows]
    return {"people": people, "total": len(ids)}
