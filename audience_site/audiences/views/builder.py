from http import HTTPStatus
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRedirect

import meeseeks_core as mc
from audience_site.accounts import privacy
from audience_site.accounts.once import repeatable
from audience_site.accounts.roles import MARKETER, VIEWER, require
from audience_site.accounts.web import Request
from audience_site.audiences import choices, form, saving, viewers
from audience_site.audiences.clauses import Leaf
from audience_site.audiences.draft import AudienceDraft, draft_of
from audience_site.audiences.models import Audience
from audience_site.audiences.operators import BY_KEY
from audience_site.audiences.rows import Sheet
from audience_site.audiences.rules import protects
from audience_site.audiences.sentence import Wording
from audience_site.audiences.tally import DraftCounts
from audience_site.audiences.views.pages import mention_splits
from audience_site.datasets.middleware import on_snapshot
from audience_site.datasets.models import Dataset
from audience_site.datasets.uses import users_of
from audience_site.platform.errors import status_of
from audience_site.platform.web import search_text


@require(VIEWER)
@require_safe
def new(request: Request, dataset: Dataset) -> HttpResponse:
    text = request.GET.get("q", "").strip()
    draft, context, status = AudienceDraft(), {}, 200
    with dataset.open().snapshot() as snapshot:
        wording = Wording(dataset, snapshot, request.user)
        try:
            if text:
                viewers.check_query(request.user, snapshot, wording.catalog, query := mc.Query.parse(text))
                draft = draft_of(wording.catalog.checked(snapshot, query), snapshot.spec)
        except mc.BadInput as error:
            context, status = {"problem": str(error), "text": text, "bad_text": True}, status_of(error)
        context = _figures(request, snapshot, wording, draft, None) | context
    context["name"] = request.GET.get("name", "")[: mc.limits.NAME_CHARACTERS]
    return render(request, "audiences/builder.html", context, status=status)


@require(MARKETER)
@require_safe
def edit(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience = dataset.audiences.filter(pk=pk).first()
    with dataset.open().snapshot() as snapshot:
        draft = draft_of(audience.query, snapshot.spec) if audience else AudienceDraft()
        context = _figures(request, snapshot, Wording(dataset, snapshot, request.user), draft, audience)
    if audience is None:  # still the builder, so that a reload brings back the draft that the browser kept
        return render(request, "audiences/builder.html", context | {"gone": True}, status=404)
    context |= {"uses": users_of(dataset, audience), "protected": protects(audience)}
    context["barrier"] = saving.barrier(audience, request.user)
    return render(request, "audiences/builder.html", context)


@repeatable
@require(VIEWER)
@require_POST
@on_snapshot
def count(request: Request, dataset: Dataset, snapshot: mc.Snapshot, pk: int | None = None) -> HttpResponse:
    audience = dataset.audiences.filter(pk=pk).first() if pk else None  # a draft outlives its audience
    wording = Wording(dataset, snapshot, request.user)
    editor = form.edited(request.POST, snapshot, wording.catalog)
    context = _figures(request, snapshot, wording, editor.draft, audience)
    return render(request, "audiences/builder_reply.html", context | {"focus": editor.focus})


def _figures(
    request: Request, snapshot: mc.Snapshot, wording: Wording, draft: AudienceDraft, audience: Audience | None
) -> dict[str, Any]:
    viewers.check_query(request.user, snapshot, wording.catalog, query := draft.query())
    for leaf in draft.walk():  # those that are unfinished are not in the query
        if wording.is_for_viewer and isinstance(leaf, Leaf) and leaf.field_id is not None:
            privacy.check_field(request.user, snapshot.spec, leaf.field_id)
    tally = DraftCounts(draft, snapshot, wording.catalog, audience)
    return {
        "audience": audience,
        "tally": tally,
        "sheet": Sheet(tally, wording),
        "problem": tally.problem,
        "query": mc.Everyone() if query.active() is None else query,
        "sentence": wording.sentence(query),
        "text": str(wording.named(query)) if draft.include.clauses or draft.exclude.clauses else "",
        "switched_off": sum(clause.off for clause in draft.walk()),
        "unfinished": len(tally.unfinished - {draft.include}),
        "blocked": bool(tally.problem or tally.unfinished or draft.includes_nothing),
    }


@require(MARKETER)
@require_POST
def save(request: Request, dataset: Dataset, pk: int | None = None) -> HttpResponse:
    is_new = pk is None or "as_new" in request.POST
    audience = Audience(dataset=dataset) if is_new else dataset.audiences.filter(pk=pk or 0).first()
    if audience is None:
        return render(request, "audiences/conflict.html", status=HTTPStatus.CONFLICT)
    name, description = request.POST.get("name", ""), request.POST.get("description", "")
    query = form.query_from_post(dataset, request.POST)
    try:
        if audience.pk and "as_copy" in request.POST:
            audience = saving.save_copy(audience, query, request.user, name, description)
            mention_splits(request, audience)
        else:
            audience.name, audience.description = name, description
            saving.save(audience, query, request.user, form.based_on(request.POST))
    except saving.Conflict as conflict:
        return render(request, "audiences/conflict.html", {"conflict": conflict}, status=HTTPStatus.CONFLICT)
    messages.success(request, f'Saved "{audience}".')
    return HttpResponseClientRedirect(audience.get_absolute_url())


@require(VIEWER)
@require_safe
@on_snapshot
def search(request: Request, dataset: Dataset, snapshot: mc.Snapshot) -> HttpResponse:
    text, given, user = search_text(request), request.GET, request.user
    if "field" in given:
        name, operator = given.get("field", ""), BY_KEY.get(given.get("operator", ""))
        found = choices.values(
            snapshot, user, name, given.get("property"), text, given.get("counting", ""), operator
        )
    elif "properties" in given:
        found = choices.properties(snapshot, user, given.get("properties", ""), text)
    elif "events" in given:
        found = choices.steps(snapshot, user, text)
    else:
        found = choices.subjects(dataset, snapshot, user, text, given.get("editing", ""))
    return render(request, "audiences/choices.html", {"choices": found, "search": text})


@require(VIEWER)
@require_safe
@on_snapshot
def span(request: Request, dataset: Dataset, snapshot: mc.Snapshot) -> HttpResponse:
    name = request.GET.get("field", "")
    return JsonResponse({"span": choices.span(snapshot, request.user, name, dataset.currency)})
