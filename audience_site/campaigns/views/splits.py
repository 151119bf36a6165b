"""An audience's Experiments tab."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST

import meeseeks_core as mc
from audience_site.accounts.roles import MARKETER, require
from audience_site.accounts.web import Request
from audience_site.audiences import splits
from audience_site.audiences.gate import gate_for
from audience_site.audiences.models import Audience, Split
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.campaigns import balance, experiments, goals, verdicts
from audience_site.campaigns.forms import PercentForm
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
    return redirect("campaigns:splits", dataset, pk)


@require(MARKETER)
@require_POST
def keep(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    split = get_object_or_404(Split, pk=pk, audience__dataset=dataset)
    if splits.start_keeping(request.user, split) is None:
        messages.success(request, "Today’s groups are kept as lists.")
    return redirect("campaigns:splits", dataset, split.audience_id)


@require(MARKETER)
@require_POST
def end(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    split = get_object_or_404(Split, pk=pk, audience__dataset=dataset)
    splits.end(request.user, split)
    messages.success(request, f'"{split}" has ended. Its results and lists are kept.')
    return redirect("campaigns:splits", dataset, split.audience_id)


@require(MARKETER)
@require_GET
def power(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    """What the split that is being typed could detect."""
    audience, catalog = get_object_or_404(dataset.audiences, pk=pk), AudienceCatalog(dataset)
    try:
        splits.check(shares := shares_in(request.GET))
        rate = cleaned(PercentForm(request.GET))["percent"] / 100
        with dataset.open().snapshot() as snapshot:
            people = snapshot.count(
                gate_for(snapshot, catalog, audience.reference).admit(catalog.expand(audience.reference))
            )
    except mc.BadInput as error:
        return render(request, "campaigns/splits.html#power", {"unknown": error})
    control, *others = (each["percent"] for each in sorted(shares, key=lambda each: not each["holdout"]))
    rise = verdicts.detectable(rate, people, control, others)
    context = {"people": people, "rate": rate, "rise": rise, "raised": rate + (rise or 0)}
    return render(request, "campaigns/splits.html#power", context)


def _usual_percent(snapshot: mc.Snapshot, audience: Audience) -> str:
    """How many of it met the usual goal lately. That says nothing of an audience that is chosen by it."""
    share = 0.0
    if (goal := goals.usual(snapshot.spec)) and isinstance(goal.converted, mc.Condition):
        members = AudienceCatalog(audience.dataset).expand(audience.reference)
        size, recent = snapshot.count_many([None, goal.converted.within(goals.USUAL_DAYS)], within=members)
        share = recent / (size or 1)
    return f"{100 * share:.2g}" if 0.001 < share < 0.9 else "5"


def _page(request: Request, audience: Audience, problem: Exception | None = None) -> HttpResponse:
    with audience.dataset.open().snapshot() as snapshot:
        running = [_experiment(snapshot, split) for split in audience.splits.select_related("user")]
        usual = _usual_percent(snapshot, audience)
    rows = [
        GroupForm(request.POST or None, prefix=f"group{number}", initial=suggested)
        for number, suggested in enumerate([*SUGGESTED, *[{}] * (limits.SPLIT_GROUPS - len(SUGGESTED))])
    ]
    context: dict[str, Any] = {
        "audience": audience,
        "experiments": running,
        "rows": rows,
        "problem": problem,
        "usual": usual,
    }
    context["ended"] = audience.experiments.exclude(ended=None)
    return render(request, "campaigns/splits.html", context, status=422 if problem else 200)


def _experiment(snapshot: mc.Snapshot, split: Split) -> dict[str, Any]:
    experiment, members = (
        experiments.of(split),
        AudienceCatalog(split.audience.dataset).expand(split.audience.reference),
    )
    sizes = snapshot.count_many([each.people for each in split.groups], within=members)
    entered, traits = snapshot.count_many(experiment.entrants.values()), balance.traits_of(experiment)
    return {
        "split": split,
        "experiment": experiment,
        "groups": list(zip(split.groups, sizes, entered, strict=True)),
        "are_sizes_off": verdicts.are_sizes_off(entered, [each.percent for each in split.groups]),
        "traits": traits,
        "uneven": [each.label for each in traits if each.is_uneven],
        "is_kept": not splits.unkept(snapshot, split),
        "job": splits.latest_job(split),
        "lists": [each for each in snapshot.lists if each.id in split.list_ids],
    }
