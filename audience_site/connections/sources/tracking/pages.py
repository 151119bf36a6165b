"""The admin's page: write keys, what became of the messages, and the names to add."""

import re
from collections import Counter
from contextlib import suppress

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

import meeseeks_core as mc
from audience_site.accounts.once import shown_once
from audience_site.accounts.roles import ADMIN, require
from audience_site.accounts.web import Request
from audience_site.audiences import consent, rules
from audience_site.connections.sources.models import WriteKey
from audience_site.connections.sources.tracking import keys
from audience_site.connections.sources.tracking.counts import Counts, Unknown
from audience_site.connections.sources.tracking.messages import names_in, plain_name
from audience_site.datasets.models import Dataset
from audience_site.imports.consent import Decider
from audience_site.jobs.receipts import audited
from meeseeks_core import sources

_PERSONAL = r"name$|street|postal|birth|avatar|website|description|ip$"


@require(ADMIN)
@require_http_methods(["GET", "POST"])
def index(request: Request, dataset: Dataset) -> HttpResponse:
    is_making = request.method == "POST"
    secret = is_making and keys.make(request.user, dataset, for_server=request.POST.get("for") == "server")
    context = {
        "secret": secret,
        "keys": WriteKey.objects.filter(dataset=dataset),
        "closed": _closed_to_web_pages(dataset),
        "outcomes": Counter(Counts(dataset).outcomes()),
        "unknown": _still_unknown(dataset).most_common(),
        "kinds": {
            "trait": [name for name, kind in mc.KINDS.items() if kind.stored and not kind.timed],
            "property": ["category", "number"],
        },
        "host": request.build_absolute_uri("/").rstrip("/"),
    }
    response = render(request, "connections/sources/tracking.html", context)
    return shown_once(response, request.get_full_path()) if is_making else response


@require(ADMIN)
@require_POST
def add_unknown(request: Request, dataset: Dataset) -> HttpResponse:
    of, kind, name = (request.POST.get(each, "") for each in Unknown._fields)
    if "dismiss" in request.POST:
        Counts(dataset).forget(
            *(each for each in Counts(dataset).unknown() if (each.of, each.name) == (of, name))
        )
        return redirect("sources:tracking", dataset)
    fields: dict[str, dict[str, object]]
    if of == "property":
        fields = {keys.EVENTS: {"kind": "events", "properties": {name: kind}}}
    else:
        fields = {
            name: {"kind": kind} | ({"personal": True} if re.search(_PERSONAL, plain_name(name)) else {})
        }
    column = sources.foresee_consent(name, kind, keys.EVENTS if of == "property" else None)
    decider = Decider()
    with (
        audited(
            request.user,
            f"added tracked {'property' if of == 'property' else 'trait'}",
            name,
            dataset=dataset.name,
        ),
        dataset.open().transaction() as tx,
    ):
        tx.add_fields(fields)
        decider.decide(dataset, tx, [column] if column else [])
    consent.make_awaited(request.user, dataset)
    messages.success(request, " ".join([f"“{name}” is kept from now on.", *decider.lines()]))
    return redirect("sources:tracking", dataset)


@require(ADMIN)
@require_POST
def revoke(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    keys.revoke(request.user, get_object_or_404(WriteKey, pk=pk, dataset=dataset))
    return redirect("sources:tracking", dataset)


def _closed_to_web_pages(dataset: Dataset) -> list[str]:
    with suppress(mc.BadInput), dataset.open().snapshot() as snapshot:  # other pages tell of a broken rule
        return sorted(each.name for each in mc.ranked_fields(rules.suppressed(dataset), snapshot))
    return []


def _still_unknown(dataset: Dataset) -> Counter[Unknown]:
    """Each name once, with the kind that it most often suggested. Those added since make room for others."""
    counts, known = Counts(dataset), names_in(dataset.open().spec)
    seen, merged = counts.unknown(), Counter[Unknown]()
    commonest: dict[tuple[str, str], Unknown] = {}
    for each, count in seen.most_common():
        if (plain := plain_name(each.name)) in known[each.of]:
            counts.forget(each)
        else:
            merged[commonest.setdefault((each.of, plain), each)] += count
    return merged
