"""Pages about groups of people, which viewers see too."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import trigger_client_event

import meeseeks_core as mc
from audience_site.accounts import privacy
from audience_site.accounts.once import repeatable
from audience_site.accounts.roles import VIEWER, require
from audience_site.accounts.web import Request
from audience_site.audiences import viewers
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.datasets.meanings import Meanings, parts_of
from audience_site.datasets.middleware import on_snapshot
from audience_site.datasets.models import Dataset
from audience_site.insights import cards, charts
from audience_site.insights.activity import PERIODS, Activity
from audience_site.insights.overlap import LETTERS, Side, any_of, overlap
from audience_site.insights.rfm import grid
from audience_site.platform import limits

CHARTS_BESIDE_THE_BUILDER = 16
TOO_FEW = {"too_few": limits.FEWEST_IN_A_BREAKDOWN}


@repeatable
@require(VIEWER)
@require_POST
@on_snapshot
def panel(request: Request, dataset: Dataset, snapshot: mc.Snapshot) -> HttpResponse:
    query, editable = mc.Query.from_json(request.POST.get("query", "")), "editable" in request.POST
    catalog = AudienceCatalog(dataset)
    viewers.check_query(request.user, snapshot, catalog, query)
    if not privacy.sees_breakdown(request.user, snapshot, members := catalog.expand(query)):
        return render(request, "insights/panel.html", TOO_FEW)
    offered = _cards(request, dataset, snapshot.spec)
    room = CHARTS_BESIDE_THE_BUILDER if editable else limits.CHARTED_FIELDS
    profile = charts.AudienceProfile(snapshot, offered, members)
    context = {
        "size": profile.size,
        "charts": profile.charts(room, dataset.currency),
        "lifts": profile.distinctive(),
        "hidden": [each for each in offered if each.is_hidden] + profile.codes,
        "left_out": max(len({each.field.id for each in offered if not each.is_hidden}) - room, 0),
        "scope": None if editable else catalog.with_names(snapshot, query),
    }
    return render(request, "insights/panel.html", context)


def _cards(request: Request, dataset: Dataset, spec: mc.Spec) -> list[cards.Card]:
    places = dataset.preference(request.user, cards.PREFERENCE, {})
    return cards.cards_of(privacy.visible_fields(request.user, spec), places)


@require(VIEWER)
@require_POST
def arrange(request: Request, dataset: Dataset) -> HttpResponse:
    """Pins, hides or shows a card, for this user in every audience of the dataset."""
    places = {each.key: each.place for each in _cards(request, dataset, dataset.open().spec)}
    key, place = request.POST.get("card", ""), request.POST.get("place", "")
    if key not in places or place not in cards.PLACES:
        raise mc.BadInput("That card is no longer there. Reload the page.")
    chosen = {key: each for key, each in (places | {key: place}).items() if each}
    dataset.prefer(request.user, cards.PREFERENCE, chosen)
    return trigger_client_event(HttpResponse(status=204), "arranged")


@require(VIEWER)
@require_safe
@on_snapshot
def activity(request: Request, dataset: Dataset, snapshot: mc.Snapshot, pk: int) -> HttpResponse:
    """It reads every event of a field, so it is asked for apart from the panel, which it would hold up."""
    audience, catalog = get_object_or_404(dataset.audiences, pk=pk), AudienceCatalog(dataset)
    members, meanings = catalog.expand(audience.query), _meanings(request, snapshot)
    if not (
        meanings.events
        and snapshot.count(members)
        and privacy.sees_breakdown(request.user, snapshot, members)
    ):
        return HttpResponse()
    field, events = _chosen_events(request, meanings)
    parts = parts_of(field)
    by = asked if (asked := request.GET.get("by", "")) in parts else parts[0]
    days = asked if (asked := request.GET.get("days", "")) in PERIODS else ""
    found = Activity(snapshot, members, events.within(int(days)) if days else events, by, _fewest(request))
    context = {
        "activity": found,
        "field": field,
        "fields": meanings.events,
        "parts": parts,
        "periods": PERIODS,
    }
    context |= {"audience": audience, "days": days, "scope": mc.InAudience(audience.name)}
    return render(request, "insights/activity.html", context)


def _meanings(request: Request, snapshot: mc.Snapshot) -> Meanings:
    return Meanings(snapshot, privacy.visible_fields(request.user, snapshot.spec))


def _chosen_events(request: Request, meanings: Meanings) -> tuple[mc.Field, mc.Condition]:
    """The field asked for, or else that of the orders."""
    usual = (
        meanings.events[0] if meanings.orders is None else meanings.snapshot.spec.field(meanings.orders.field)
    )
    field = next((each for each in meanings.events if each.id == request.GET.get("field")), usual)
    return field, mc.field(field.name).is_set()


def _fewest(request: Request) -> int:
    return 0 if privacy.sees_people(request.user) else limits.FEWEST_IN_A_BREAKDOWN


@require(VIEWER)
@require_safe
def rfm(request: Request, dataset: Dataset) -> HttpResponse:
    with dataset.open().snapshot() as snapshot:
        if not (meanings := _meanings(request, snapshot)).events:
            return render(request, "insights/rfm.html")
        field, events = _chosen_events(request, meanings)
        if meanings.orders is not None and meanings.orders.field == field.name:
            events = meanings.orders
        context: dict[str, Any] = {"field": field, "fields": meanings.events, "fewest": _fewest(request)}
        if privacy.sees_breakdown(request.user, snapshot, events):
            context |= {"grid": grid(snapshot, events), "has_amounts": snapshot.has_amounts(field.id)}
    return render(request, "insights/rfm.html", context)


@require(VIEWER)
@require_safe
def compare(request: Request, dataset: Dataset) -> HttpResponse:
    catalog = AudienceCatalog(dataset)
    keys = list(dict.fromkeys(filter(None, request.GET.getlist("a"))))
    limits.enforce(len(keys), len(LETTERS), "audiences to compare")
    with dataset.open().snapshot() as snapshot:
        choices = _sides(request, snapshot, catalog, keys)
        by_key = {side.key: side for sides in choices.values() for side in sides}
        if not by_key.keys() >= set(keys):
            raise mc.BadInput("One of those audiences or lists is no longer there. Choose again.")
        chosen = [by_key[key] for key in keys]
        context: dict[str, Any] = {"choices": choices, "can_compare": len(by_key) > 1}
        context["slots"] = list(zip(LETTERS, [*chosen, None, None, None], strict=False))
        if len(chosen) > 1:
            sides = (catalog.expand(each.reference) for each in chosen)
            if all(privacy.sees_breakdown(request.user, snapshot, each) for each in sides):
                context |= _comparison(snapshot, catalog, chosen, _cards(request, dataset, snapshot.spec))
            else:
                context |= TOO_FEW
    return render(request, "insights/compare.html", context)


def _sides(
    request: Request, snapshot: mc.Snapshot, catalog: AudienceCatalog, keys: list[str]
) -> dict[str, list[Side]]:
    def url(of: mc.ListInfo) -> str:
        return reverse("lists:detail", args=[catalog.dataset, of.id]) if request.user.is_marketer else ""

    audiences = [each for each in catalog.audiences if not each.archived or str(each.pk) in keys]
    return {
        "Audience": [
            Side(str(each.pk), each.name, each.get_absolute_url(), each.reference) for each in audiences
        ],
        "List": [
            Side(f"list:{each.id}", each.name, url(each), mc.in_list(each.id)) for each in snapshot.lists
        ],
    }


def _comparison(
    snapshot: mc.Snapshot, catalog: AudienceCatalog, chosen: list[Side], offered: list[cards.Card]
) -> dict[str, Any]:
    picture = overlap(snapshot, catalog, chosen)
    differences = []
    for circle in picture.circles:
        others = [each for each in picture.circles if each is not circle]
        own = catalog.expand(circle.side.reference)
        rest = catalog.expand(any_of([each.side for each in others]))
        lifts = charts.AudienceProfile(snapshot, offered, own, against=rest).distinctive()
        differences.append((circle, " or ".join(each.letter for each in others), lifts))
    return {"overlap": picture, "differences": differences}
