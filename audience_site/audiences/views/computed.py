"""The list of computed fields, and the menus that make one."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods, require_POST, require_safe

import meeseeks_core as mc
from audience_site.accounts.once import repeatable
from audience_site.accounts.roles import MARKETER, require
from audience_site.accounts.web import Request
from audience_site.audiences import computed
from audience_site.audiences.computed import FUNCTIONS, OF_A_PROPERTY, Recipe
from audience_site.datasets.meanings import OF_AMOUNTS, Meanings, parts_of, value_text
from audience_site.datasets.models import Dataset
from audience_site.datasets.uses import InUse, all_uses, users_of
from audience_site.platform.errors import status_of

DAYS = ("7", "30", "90", "180", "365", "730")
VALUES_OFFERED = 24
POINTS = {"Lowest": 0, "Median": 0.5, "Highest": 1}


@require(MARKETER)
@require_safe
def index(request: Request, dataset: Dataset) -> HttpResponse:
    spec, uses = dataset.open().spec, all_uses(dataset)
    rows = [
        (each, computed.describe(spec, each), users_of(dataset, each, uses)) for each in spec.computed_fields
    ]
    has_events = any(mc.kind_of(each).timed for each in spec.fields)
    return render(request, "audiences/computed/index.html", {"rows": rows, "has_events": has_events})


@require(MARKETER)
@require_http_methods(["GET", "HEAD", "POST"])
def edit(request: Request, dataset: Dataset, key: str = "") -> HttpResponse:
    with dataset.open().snapshot() as snapshot:
        field, context, status = _stored(snapshot.spec, key) if key else None, dict[str, Any](), 200
        if not (meanings := Meanings(snapshot, snapshot.spec.fields)).events:
            return redirect("audiences:computed", dataset)
        recipe = _recipe(request.POST, meanings, field)
        formula = recipe.formula if recipe else snapshot.spec.formula_of(_stored(snapshot.spec, key))
        if request.method == "POST":
            try:
                return _save(request, dataset, field, recipe, formula)
            except mc.BadInput as error:
                context, status = {"problem": error}, status_of(error)
        context |= _menus(meanings, recipe, "") | _figures(dataset, snapshot, formula)
    context |= {"field": field, "name": request.POST.get("name", field.name if field else "")}
    if field:
        context |= {
            "uses": users_of(dataset, field),
            "barrier": computed.barrier(dataset, field, request.user),
        }
    return render(request, "audiences/computed/edit.html", context, status=status)


def _save(
    request: Request, dataset: Dataset, field: mc.Field | None, recipe: Recipe | None, formula: mc.Formula
) -> HttpResponse:
    if not (name := " ".join(request.POST.get("name", "").split())):
        raise mc.BadInput("Give the field a name.")
    if recipe and recipe.part and not recipe.values:
        raise mc.BadInput(f"Tick at least one {recipe.part}, or count every line.")
    if field is None:
        computed.add(dataset, request.user, name, formula)
    elif request.POST.get("seen") != field.formula:
        raise mc.BadInput(
            "Someone changed this field while you were editing it. Save again to replace theirs."
        )
    else:
        computed.change(dataset, request.user, field, name, formula)
    messages.success(request, f'Saved "{name}". It is in the builder, insights, members and exports.')
    return redirect("audiences:computed", dataset)


@repeatable
@require(MARKETER)
@require_POST
def preview(request: Request, dataset: Dataset) -> HttpResponse:
    with dataset.open().snapshot() as snapshot:
        meanings = Meanings(snapshot, snapshot.spec.fields)
        if not meanings.events or not (recipe := _recipe(request.POST, meanings, None)):
            raise mc.BadInput("This dataset has no events to compute a field from.")
        context = _menus(meanings, recipe, request.POST.get("find", "")[:200]) | _figures(
            dataset, snapshot, recipe.formula
        )
    return render(request, "audiences/computed/edit.html#menus", context)


@require(MARKETER)
@require_POST
def delete(request: Request, dataset: Dataset, key: str) -> HttpResponse:
    field = _stored(dataset.open().spec, key)
    try:
        computed.drop(dataset, request.user, field)
    except InUse as error:
        messages.error(request, str(error))
        return redirect("audiences:edit_computed", dataset, key)
    messages.success(request, f'Deleted "{field.name}".')
    return redirect("audiences:computed", dataset)


def _stored(spec: mc.Spec, key: str) -> mc.Field:
    if (field := spec.find(key)) is None or field.formula is None:
        raise Http404
    return field


def _recipe(data: QueryDict, meanings: Meanings, field: mc.Field | None) -> Recipe | None:
    """A choice that an earlier menu has made impossible is dropped."""
    spec = meanings.snapshot.spec
    if "events" not in data:
        if field:
            return Recipe.of_formula(spec.formula_of(field))
        name = meanings.events[0].name if meanings.orders is None else meanings.orders.field
        return Recipe(name, "total" if meanings.snapshot.has_amounts(name) else "count")
    events = spec.field(data.get("events", ""))
    parts, function, of, part = (
        parts_of(events),
        data.get("function", ""),
        data.get("of", ""),
        data.get("part", ""),
    )
    return Recipe(
        events.name,
        function if function in FUNCTIONS else "count",
        of if of in parts else parts[0],
        part if part in parts else "",
        tuple(data.getlist(f"{events.id} {part}")),
        data.get("days", ""),
    )


def _menus(meanings: Meanings, recipe: Recipe | None, find: str) -> dict[str, Any]:
    if recipe is None:
        return {}
    snapshot, events = meanings.snapshot, meanings.snapshot.spec.field(recipe.events)
    found = (
        snapshot.event_breakdown(None, events.id, recipe.part, top=VALUES_OFFERED, containing=find)
        if recipe.part
        else []
    )
    counts = {str(each.value): each.people for each in found if each.value is not None}
    return {
        "recipe": recipe,
        "events": events,
        "event_fields": meanings.events,
        "functions": FUNCTIONS,
        "parts": parts_of(events),
        "reads_a_property": recipe.function in OF_A_PROPERTY,
        "lacks_amounts": recipe.function in OF_AMOUNTS and not snapshot.has_amounts(events.id),
        "values": {value: None for value in recipe.values if value not in counts} | counts,
        "periods": dict.fromkeys(filter(None, (*DAYS, recipe.days))),
        "outlasts": recipe.days.isdecimal()
        and len(recipe.days) < 9
        and int(recipe.days) > (events.retention_days or 10**9),
    }


def _figures(dataset: Dataset, snapshot: mc.Snapshot, formula: mc.Formula) -> dict[str, Any]:
    field = snapshot.field(formula)
    if mc.kind_of(field).ordered:
        points = snapshot.quantiles(formula, list(POINTS.values()))
        figures = [
            (label, value_text(field, each, dataset.currency))
            for label, each in zip(POINTS, points, strict=False)
        ]
    else:
        figures = [(value, f"{count:,}") for value, count in snapshot.breakdown(None, formula, top=5)]
    return {"formula": formula, "figures": figures, "having": snapshot.count(formula.events)}
