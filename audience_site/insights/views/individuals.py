"""Pages that show people one by one, which viewers never see."""

from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

import meeseeks_core as mc
from audience_site.accounts.roles import MARKETER, require
from audience_site.accounts.web import Request
from audience_site.audiences.models import Audience
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.audiences.sentence import Wording
from audience_site.datasets.models import Dataset
from audience_site.insights import people
from audience_site.insights.reasons import Explainer
from audience_site.platform import limits

MEMBERS_A_PAGE = 50
DEFAULT_COLUMNS = 7
MATCHES_SHOWN = 50
ENTRIES_A_PAGE = 15


@require(MARKETER)
@require_safe
def members(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience = get_object_or_404(dataset.audiences, pk=pk)
    catalog = AudienceCatalog(dataset)
    query = catalog.expand(audience.query)
    with dataset.open().snapshot() as snapshot:
        columns = _columns(request, dataset, snapshot.spec, audience)
        page = Paginator(range(snapshot.count(query)), MEMBERS_A_PAGE).get_page(request.GET.get("page"))
        start = (page.number - 1) * MEMBERS_A_PAGE
        names, descending = [field.name for field in columns], request.GET.get("order") == "descending"
        sort = next(
            (key for key in ("id", *(each.id for each in columns)) if key == request.GET.get("sort")), None
        )
        frame = snapshot.page(query, names, start, MEMBERS_A_PAGE, sort=sort, descending=descending)
        marks = people.marks(snapshot, catalog, audience, frame["id"].to_list())
    rows = [
        people.member(request.user, snapshot.spec, columns, row, marks.get(row[0]), dataset.currency)
        for row in frame.rows()
    ]
    context = {
        "audience": audience,
        "page": page,
        "rows": rows,
        "columns": columns,
        "sort": sort,
        "descending": descending,
        "fields": snapshot.spec.fields,
    }
    return render(request, "insights/members.html", context)


def _columns(request: Request, dataset: Dataset, spec: mc.Spec, audience: Audience) -> list[mc.Field]:
    """The user's last choice for this dataset, or else who the people are, what it tests, and some more."""
    if "choose" in request.GET:
        chosen = request.GET.getlist("column")
        limits.enforce(len(chosen), limits.MEMBER_COLUMNS, "columns")
        dataset.prefer(
            request.user, "member columns", [field.id for field in spec.fields if field.id in chosen]
        )
    tested = {each.name for each in audience.query.references() if each.to == "field"}
    ordered = sorted(
        spec.fields,
        key=lambda field: (
            field.role not in people.NAME_ROLES,
            not mc.kind_of(field).finds_people,
            field.id not in tested or mc.kind_of(field).timed,
        ),
    )
    if (kept := dataset.preference(request.user, "member columns")) is not None:
        return [field for field in ordered if field.id in kept]
    return ordered[:DEFAULT_COLUMNS]


@require(MARKETER)
@require_safe
def person(request: Request, dataset: Dataset) -> HttpResponse:
    wanted = request.GET.get("id", "").strip()
    with dataset.open().snapshot() as snapshot:
        found = people.find(snapshot, wanted) if wanted else []
        context = {"wanted": wanted, "found": len(found), "matches": found[:MATCHES_SHOWN]}
        if len(found) == 1:
            return render(
                request, "insights/person.html", context | _dossier(request, dataset, snapshot, found[0])
            )
        examples = [] if wanted else snapshot.page(None, size=3)["id"].to_list()
        marks = people.marks(snapshot, AudienceCatalog(dataset), None, examples)
        examples = [each for each in examples if each not in marks]
    return render(request, "insights/search.html", context | {"examples": examples})


def _dossier(request: Request, dataset: Dataset, snapshot: mc.Snapshot, person_id: str) -> dict[str, Any]:
    wording = Wording(dataset, snapshot)
    someone = people.Person(snapshot, person_id, dataset.currency)
    only = [each for each in someone.event_fields if each.id == request.GET.get("events")]
    timeline: Any = someone.timeline(only or someone.event_fields)
    asked = _audience(wording.catalog, request.GET.get("audience", ""))
    return {
        "person": someone,
        "memberships": people.memberships(snapshot, wording.catalog, person_id),
        "mark": people.marks(snapshot, wording.catalog, asked, [person_id]).get(person_id),
        "asked": asked,
        "reason": asked and Explainer(someone, wording).why(asked),
        "only": only,
        "page": Paginator(timeline, ENTRIES_A_PAGE).get_page(request.GET.get("page")),
        "audiences": [each for each in wording.catalog.audiences if not each.archived or each == asked],
    }


def _audience(catalog: AudienceCatalog, pk: str) -> Audience | None:
    return catalog.find(f"#{pk}") if pk else None
