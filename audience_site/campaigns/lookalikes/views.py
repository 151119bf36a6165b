"""An audience's Lookalikes tab."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_GET, require_POST

from audience_site.accounts.roles import MARKETER, require
from audience_site.accounts.web import Request
from audience_site.audiences import resolve
from audience_site.campaigns.lookalikes import training
from audience_site.campaigns.lookalikes.models import Lookalike
from audience_site.campaigns.lookalikes.training import BROADEST, USUAL
from audience_site.campaigns.views.overview import saying_why_not
from audience_site.datasets.models import Dataset
from audience_site.datasets.uses import users_of
from audience_site.exports.forms import WholeNumber, cleaned
from audience_site.jobs import schedules

REFRESHES = {"": "Only when asked", "0 5 * * *": "Every day at 05:00", "0 5 * * MON": "Every Monday at 05:00"}


class ReachForm(forms.Form):
    percent = WholeNumber("The share of people", 1, BROADEST)


@require(MARKETER)
@require_GET
def detail(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience, spec = get_object_or_404(dataset.audiences, pk=pk), dataset.open().spec
    lookalike = Lookalike.objects.filter(audience=audience).first()
    schedule = schedules.find(lookalike.key) if lookalike else None
    cron = schedule.cron if schedule else ""  # the API and the command take any
    context: dict[str, Any] = {
        "audience": audience,
        "lookalike": lookalike,
        "schedule": schedule,
        "fields": [each for each in spec.fields if not (each.personal or each.score)],
        "refreshes": REFRESHES if cron in REFRESHES else REFRESHES | {cron: schedules.in_words(cron)},
    }
    if lookalike and (report := lookalike.report) and (score := spec.find(lookalike.field_id)):
        context |= _reach(dataset, lookalike, request.GET) | {
            "report": report,
            "score": score,
            "uses": users_of(dataset, score),
            "broadest": BROADEST,
            "points": " ".join(f"{x},{100 - 100 * share:.1f}" for x, share in enumerate(report.gains)),
        }
    return render(request, "campaigns/lookalikes/detail.html", context)


@require(MARKETER)
@require_POST
def train(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience = get_object_or_404(dataset.audiences, pk=pk)
    with saying_why_not(request):
        ignored, cron = request.POST.getlist("ignored"), request.POST.get("cron", "")
        lookalike = training.keep(request.user, audience, ignored, cron)
        if not schedules.start_now(lookalike.key, request.user):
            messages.info(request, "It is already learning. Your choices apply from the next time.")
    return redirect("lookalikes:detail", dataset, pk)


@require(MARKETER)
@require_GET
def reach(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    context = _reach(dataset, training.trained(get_object_or_404(dataset.audiences, pk=pk)), request.GET)
    return render(request, "campaigns/lookalikes/detail.html#reach", context)


@require(MARKETER)
@require_POST
def save(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience, percent = get_object_or_404(dataset.audiences, pk=pk), _percent(request.POST)
    with saying_why_not(request):
        lookalike, name = training.trained(audience), request.POST.get("name", "")
        return redirect(training.make_audience(request.user, lookalike, percent, name))
    return redirect(f"{reverse('lookalikes:detail', args=[dataset, pk])}?percent={percent}")


@require(MARKETER)
@require_POST
def delete(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    with saying_why_not(request):
        training.delete(request.user, get_object_or_404(Lookalike, audience__dataset=dataset, audience=pk))
    return redirect("lookalikes:detail", dataset, pk)


def _percent(data: QueryDict) -> int:
    return int(cleaned(ReachForm(data))["percent"] or USUAL)


def _reach(dataset: Dataset, lookalike: Lookalike, data: QueryDict) -> dict[str, Any]:
    percent = _percent(data)
    return {
        "percent": percent,
        "size": dataset.open().count(resolve.expand(dataset, lookalike.closest(percent))),
        "lift": report.lift_at(percent) if (report := lookalike.report) else None,
    }
