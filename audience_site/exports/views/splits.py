"""An audience's Experiments tab."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

import meeseeks_core as mc
from audience_site.accounts.roles import MARKETER, require
from audience_site.accounts.web import Request
from audience_site.audiences import splits
from audience_site.audiences.models import Audience, Split
from audience_site.datasets.models import Dataset
from audience_site.exports.forms import GroupForm, SplitForm, cleaned, shares_in
from audience_site.platform import limits

SUGGESTED = [{"name": "Campaign", "percent": 90}, {"name": "Holdout", "percent": 10, "holdout": True}]


@require(MARKETER)
@require_http_methods(["GET", "POST"])
def index(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience = get_object_or_404(dataset.audiences, pk=pk)
    if request.method == "GET":
        return _page(request, audience)
    try:
        splits.create(
            request.user, audience, shares=shares_in(request.POST), **cleaned(SplitForm(request.POST))
        )
    except mc.BadInput as error:
        return _page(request, audience, problem=error)
    return redirect("exports:splits", dataset, pk)


@require(MARKETER)
@require_POST
def keep(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    split = get_object_or_404(Split, pk=pk, audience__dataset=dataset)
    if splits.start_keeping(request.user, split) is None:
        messages.success(request, "Today’s groups are kept as lists.")
    return redirect("exports:splits", dataset, split.audience_id)


@require(MARKETER)
@require_POST
def end(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    split = get_object_or_404(Split, pk=pk, audience__dataset=dataset)
    splits.end(request.user, split)
    messages.success(request, f'"{split}" has ended. Its lists are kept.')
    return redirect("exports:splits", dataset, split.audience_id)


def _page(request: Request, audience: Audience, problem: Exception | None = None) -> HttpResponse:
    with audience.dataset.open().snapshot() as snapshot:
        experiments = [_experiment(snapshot, split) for split in audience.splits.select_related("user")]
    rows = [
        GroupForm(request.POST or None, prefix=f"group{number}", initial=suggested)
        for number, suggested in enumerate([*SUGGESTED, *[{}] * (limits.SPLIT_GROUPS - len(SUGGESTED))])
    ]
    context = {"audience": audience, "experiments": experiments, "rows": rows, "problem": problem}
    return render(request, "exports/splits.html", context, status=422 if problem else 200)


def _experiment(snapshot: mc.Snapshot, split: Split) -> dict[str, Any]:
    balance = splits.balance(snapshot, split)
    return {
        "split": split,
        "groups": list(zip(split.groups, balance.sizes, strict=True)),
        "balance": balance,
        "is_kept": not splits.unkept(snapshot, split),
        "job": splits.latest_job(split),
        "lists": [each for each in snapshot.lists if each.id in split.list_ids],
    }
