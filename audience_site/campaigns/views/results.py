"""An experiment's Results page."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

import meeseeks_core as mc
from audience_site.accounts.roles import MARKETER, require
from audience_site.accounts.web import Request
from audience_site.campaigns import balance, charts, experiments, goals, results
from audience_site.campaigns.forms import GoalForm
from audience_site.campaigns.models import Experiment
from audience_site.datasets.models import Dataset
from audience_site.exports.forms import cleaned


@require(MARKETER)
@require_http_methods(["GET", "POST"])
def detail(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    experiment = get_object_or_404(dataset.experiments, pk=pk)
    if request.method == "GET":
        return _page(request, experiment)
    try:
        cleaned(form := GoalForm(request.POST))
        goals.choose(request.user, experiment, *form.goal())
    except mc.BadInput as error:
        return _page(request, experiment, error)
    return redirect(experiment)


@require(MARKETER)
@require_POST
def end(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    experiments.end(request.user, experiment := get_object_or_404(dataset.experiments, pk=pk))
    return redirect(experiment)


def _page(request: Request, experiment: Experiment, problem: Exception | None = None) -> HttpResponse:
    context: dict[str, Any] = {"experiment": experiment, "problem": problem}
    with experiment.dataset.open().snapshot() as snapshot:
        try:
            if report := results.report(snapshot, experiment):
                context |= {"report": report, "chart": charts.Curves(report.rows)}
                context["typed"] = _typed(snapshot, experiment, report.goal)
        except mc.BadInput as error:  # a program may have dropped what the goal reads
            context["broken"] = error
        context |= {
            "records": snapshot.records(experiment.log),
            "events_fields": balance.events_fields(list(snapshot.spec.fields)),
            "traits": (traits := balance.traits_of(experiment)),
            "uneven": [each.label for each in traits if each.is_uneven],
        }
    context |= {"typed": request.POST} if problem else {}
    return render(request, "campaigns/results.html", context, status=422 if problem else 200)


def _typed(snapshot: mc.Snapshot, experiment: Experiment, goal: goals.Goal) -> dict[str, Any]:
    """The goal as its form has it."""
    converted, value = goals.in_words(snapshot, experiment, goal)
    if goal.days is None or not isinstance(converted, mc.Condition):
        return {"basis": "condition", "condition": str(converted), "value": value}
    valued = [] if converted.test.op == "set" else [mc.Condition("value", converted.test)]
    tests = (*valued, *([] if converted.where is None else [converted.where]))
    which = str(mc.And(tests)) if tests else ""
    return {"basis": "events", "events": converted.field, "which": which, "days": goal.days, "value": value}
