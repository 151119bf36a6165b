"""The Campaigns page: a dataset's experiments, priority groups, global holdout and cap."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_POST

import meeseeks_core as mc
from audience_site.accounts.roles import ADMIN, MARKETER, require
from audience_site.accounts.web import Request
from audience_site.campaigns import experiments, sends
from audience_site.campaigns.forms import CapForm, PercentForm
from audience_site.campaigns.models import Cap
from audience_site.datasets.models import Dataset
from audience_site.exports.forms import cleaned


@contextmanager
def saying_why_not(request: Request) -> Iterator[None]:
    try:
        yield
    except mc.BadInput as error:
        messages.error(request, str(error))


@require(MARKETER)
@require_GET
def index(request: Request, dataset: Dataset) -> HttpResponse:
    experiments.running(dataset)
    listed, cap = (
        list(dataset.experiments.select_related("audience__dataset", "dataset")),
        Cap.objects.filter(dataset=dataset).first(),
    )
    with dataset.open().snapshot() as snapshot:
        sizes = [sum(record.size for record in snapshot.records(each.log)) for each in listed]
        capped = snapshot.count(cap.reached) if cap else 0
    context = {
        "experiments": list(zip(listed, sizes, strict=True)),
        "priorities": dataset.priorities.prefetch_related("levels__source"),
        "holdout": experiments.global_holdouts(dataset).first(),
        "cap": cap,
        "capped": capped,
    }
    return render(request, "campaigns/index.html", context)


@require(ADMIN)
@require_POST
def cap(request: Request, dataset: Dataset) -> HttpResponse:
    with saying_why_not(request):
        if "lift" in request.POST:
            sends.lift_cap(request.user, dataset)
        else:
            chosen = sends.set_cap(request.user, dataset, **cleaned(CapForm(request.POST)))
            messages.success(request, f"Everyone now gets {chosen}.")
    return redirect("campaigns:index", dataset)


@require(ADMIN)
@require_POST
def global_holdout(request: Request, dataset: Dataset) -> HttpResponse:
    with saying_why_not(request):
        experiments.start_global_holdout(request.user, dataset, **cleaned(PercentForm(request.POST)))
    return redirect("campaigns:index", dataset)


@require(MARKETER)
@require_POST
def mark_sent(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    export = get_object_or_404(dataset.exports, pk=pk)
    with saying_why_not(request):
        sends.mark_sent(request.user, export)
    return redirect(export)
