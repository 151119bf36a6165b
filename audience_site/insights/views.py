from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST, require_safe

import meeseeks_core as mc
from audience_site.accounts import privacy
from audience_site.accounts.once import repeatable
from audience_site.accounts.roles import MARKETER, VIEWER, require
from audience_site.accounts.web import Request
from audience_site.audiences import viewers
from audience_site.audiences.models import Audience
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.audiences.sentence import Wording
from audience_site.datasets.middleware import on_snapshot
from audience_site.datasets.models import Dataset
from audience_site.insights import charts, people
from audience_site.insights.overlap import LETTERS, any_of, overlap
from audience_site.platform import limits

MEMBERS_A_PAGE = 50
DEFAULT_COLUMNS = 7
CHARTS_BESIDE_THE_BUILDER = 16
MATCHES_SHOWN = 50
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
    fields = _charted_fields(request, snapshot.spec)
    room = CHARTS_BESIDE_THE_BUILDER if editable else limits.CHARTED_FIELDS
    profile = charts.AudienceProfile(snapshot, fields, members)
    context = {
        "size": profile.size,
        "charts": profile.charts(room),
        "lifts": profile.distinctive(),
        "left_out": len(fields[room:]),
        "scope": None if editable else catalog.with_names(snapshot, query),
    }
    return render(request, "insights/panel.html", context)


def _charted_fields(request: Request, spec: mc.Spec) -> list[mc.Field]:
    return list(filter(charts.is_charted, privacy.visible_fields(request.user, spec)))


@require(MARKETER)
@require_safe
def members(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience = get_object_or_404(dataset.audiences, pk=pk)
    catalog = AudienceCatalog(dataset)
    query = catalog.expand(audience.query)
    with dataset.open().snapshot() as snapshot:
        columns = _columns(request, dataset, snapshot.spec)
        page = Paginator(range(snapshot.count(query)), MEMBERS_A_PAGE).get_page(request.GET.get("page"))
        start = (page.number - 1) * MEMBERS_A_PAGE
        frame = snapshot.page(query, [field.name for field in columns], start=start, size=MEMBERS_A_PAGE)
        marks = people.marks(snapshot, catalog, audience, frame["id"].to_list())
    rows = [
        people.member(request.user, snapshot.spec, columns, row, marks.get(row[0])) for row in frame.rows()
    ]
    context = {
        "audience": audience,
        "page": page,
        "rows": rows,
        "columns": columns,
        "fields": snapshot.spec.fields,
    }
    return render(request, "insights/members.html", context)


def _columns(request: Request, dataset: Dataset, spec: mc.Spec) -> list[mc.Field]:
    """The user's last choice for this dataset, or else who the people are and the first few fields."""
    key = f"columns of {dataset.key}"
    if "choose" in request.GET:
        chosen = request.GET.getlist("column")
        limits.enforce(len(chosen), limits.MEMBER_COLUMNS, "columns")
        request.session[key] = [field.id for field in spec.fields if field.id in chosen]
    ordered = sorted(
        spec.fields,
        key=lambda field: (field.role not in people.NAME_ROLES, not mc.kind_of(field).finds_people),
    )
    if key in request.session:
        return [field for field in ordered if field.id in request.session[key]]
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
    someone = people.Person(snapshot, wording, person_id)
    asked = _audience(wording.catalog, request.GET.get("audience", ""))
    return {
        "person": someone,
        "memberships": people.memberships(snapshot, wording.catalog, person_id),
        "mark": people.marks(snapshot, wording.catalog, asked, [person_id]).get(person_id),
        "asked": asked,
        "reason": asked and someone.why(asked),
        "audiences": [each for each in wording.catalog.audiences if not each.archived or each == asked],
    }


def _audience(catalog: AudienceCatalog, pk: str) -> Audience | None:
    return catalog.find(f"#{pk}") if pk else None


@require(VIEWER)
@require_safe
def compare(request: Request, dataset: Dataset) -> HttpResponse:
    catalog = AudienceCatalog(dataset)
    keys = list(dict.fromkeys(filter(None, request.GET.getlist("a"))))
    limits.enforce(len(keys), len(LETTERS), "audiences to compare")
    chosen = [catalog.find(f"#{key}") for key in keys]
    context: dict[str, Any] = {
        "choices": [each for each in catalog.audiences if not each.archived or each in chosen],
        "slots": list(zip(LETTERS, [*chosen, None, None, None], strict=False)),
    }
    if len(chosen) > 1:
        with dataset.open().snapshot() as snapshot:
            if all(
                privacy.sees_breakdown(request.user, snapshot, catalog.expand(each.query)) for each in chosen
            ):
                context |= _comparison(snapshot, catalog, chosen, _charted_fields(request, snapshot.spec))
            else:
                context |= TOO_FEW
    return render(request, "insights/compare.html", context)


def _comparison(
    snapshot: mc.Snapshot, catalog: AudienceCatalog, chosen: list[Audience], fields: list[mc.Field]
) -> dict[str, Any]:
    picture = overlap(snapshot, catalog, chosen)
    differences = []
    for circle in picture.circles:
        others = [each for each in picture.circles if each is not circle]
        own = catalog.expand(circle.audience.query)
        rest = catalog.expand(any_of([each.audience for each in others]))
        lifts = charts.AudienceProfile(snapshot, fields, own, against=rest).distinctive()
        differences.append((circle, " or ".join(each.letter for each in others), lifts))
    return {"overlap": picture, "differences": differences}
