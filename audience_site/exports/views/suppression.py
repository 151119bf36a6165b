"""The admin's "Never export" page."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

import meeseeks_core as mc
from audience_site.accounts.roles import ADMIN, require
from audience_site.accounts.web import Request
from audience_site.audiences import resolve, rules, suppression
from audience_site.audiences.lists import changes
from audience_site.audiences.models import Audience, NeverExport
from audience_site.datasets.models import Dataset
from audience_site.exports import planning, running
from audience_site.exports.models import Export


@require(ADMIN)
@require_http_methods(["GET", "POST"])
def index(request: Request, dataset: Dataset) -> HttpResponse:
    if request.method == "GET":
        return _page(request, dataset)
    kind, _, name = request.POST.get("subject", "").partition(":")
    thing: mc.ListInfo | Audience = (
        resolve.find(dataset, name) if kind == "audience" else changes.find(dataset, name)
    )
    channel = request.POST.get("channel", "")
    try:
        suppression.mark(request.user, dataset, thing, channel=channel, confirmed="confirmed" in request.POST)
    except suppression.MatchesNobody as doubt:
        return _page(request, dataset, doubt=doubt)
    scope = f", unless it is for another channel than {channel}" if channel else ""
    messages.success(request, f'People in "{thing.name}" are now left out of every sample and export{scope}.')
    return redirect("exports:suppression", dataset)


@require(ADMIN)
@require_POST
def lift(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    rule = get_object_or_404(dataset.never_export, pk=pk)
    with dataset.open().snapshot() as snapshot:
        name = _name(snapshot, rule)
    suppression.lift(request.user, rule, name)
    messages.success(request, f'"{name}" no longer keeps anyone out of exports.')
    return redirect("exports:suppression", dataset)


@require(ADMIN)
@require_POST
def exclusion(request: Request, dataset: Dataset) -> HttpResponse:
    export = planning.order_exclusion(
        request.user, dataset, request.POST.get("format", ""), via=Export.Via.SITE
    )
    return redirect(f"{running.start(export).get_absolute_url()}?download")


def _page(request: Request, dataset: Dataset, doubt: Exception | None = None) -> HttpResponse:
    marked = list(dataset.never_export.select_related("audience", "user"))
    people = rules.suppressed(dataset)
    with dataset.open().snapshot() as snapshot:
        rows = [_row(snapshot, rule) for rule in marked]
        is_broken = any("problem" in row for row in rows)
        context = {
            "rows": rows,
            "total": None if people is None or is_broken else snapshot.count(people),
            "everyone": snapshot.count(None),
            "lists": [each for each in snapshot.lists if each.id not in {rule.list_id for rule in marked}],
            "audiences": dataset.audiences.filter(never_export=None, archived=False),
            "formats": [each for each in mc.FORMATS.values() if each.for_ads],
            "channels": rules.CHANNELS,
            "has_ad_rules": any(rule.channel in ("", "ads") for rule in marked),
            "doubt": doubt,
        }
    return render(request, "exports/suppression.html", context)


def _row(snapshot: mc.Snapshot, rule: NeverExport) -> dict[str, Any]:
    """A program can break a rule by dropping its list. It must still show, so that it can be lifted."""
    url = (
        rule.audience.get_absolute_url()
        if rule.audience
        else reverse("lists:detail", args=[rule.dataset, rule.list_id])
    )
    row = {"rule": rule, "name": _name(snapshot, rule), "url": url}
    try:
        return row | {"people": snapshot.count(rules.covered_by(rule.dataset, rule.query))}
    except mc.QueryError as error:
        return row | {"problem": error}


def _name(snapshot: mc.Snapshot, rule: NeverExport) -> str:
    if rule.audience:
        return rule.audience.name
    return next((each.name for each in snapshot.lists if each.id == rule.list_id), "A deleted list")
