"""The Sample panel, the export form, and the record of exports."""

import json
from collections.abc import Sequence
from typing import Any

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect

import meeseeks_core as mc
from audience_site.accounts.once import repeatable
from audience_site.accounts.roles import MARKETER, require
from audience_site.accounts.web import Request
from audience_site.audiences import rules, sentence
from audience_site.audiences.form import chosen_audience, query_from_post
from audience_site.audiences.models import Audience
from audience_site.datasets.meanings import mail_tools_order
from audience_site.datasets.models import Dataset
from audience_site.exports import files, planning, running
from audience_site.exports.forms import SampleForm, cleaned
from audience_site.exports.models import Export

PAGE = 50
COLUMNS = "export columns"


@require(MARKETER)
@require_GET
def index(request: Request, dataset: Dataset) -> HttpResponse:
    return render(request, "exports/index.html", _page(request, dataset.exports.all()))


@require(MARKETER)
@require_GET
def of_audience(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience = get_object_or_404(dataset.audiences, pk=pk)
    return render(
        request, "exports/audience.html", {"audience": audience} | _page(request, audience.exports.all())
    )


@require(MARKETER)
@require_GET
def detail(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    export = get_object_or_404(dataset.exports, pk=pk)
    return render(request, "exports/detail.html", {"job": export.job} | _checked(export))


@require(MARKETER)
@require_GET
def status(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    """A table of exports asks row by row, since checking a large one takes a while."""
    return render(request, "exports/_table.html#status", _checked(get_object_or_404(dataset.exports, pk=pk)))


def _checked(export: Export) -> dict[str, Any]:
    try:
        return {"export": export, "outdated": files.staleness(export)}
    except mc.MeeseeksError as error:
        return {"export": export, "blocked": error}


@require(MARKETER)
@require_GET
def download(request: Request, dataset: Dataset, pk: int, number: int) -> HttpResponseBase:
    export = get_object_or_404(dataset.exports, pk=pk)
    try:
        return files.download(request.user, export, number)
    except files.Outdated as error:
        return render(request, "exports/detail.html", {"export": export, "outdated": error}, status=422)


@require(MARKETER)
@require_POST
def download_current(request: Request, dataset: Dataset, pk: int, number: int) -> HttpResponseBase:
    earlier = get_object_or_404(dataset.exports, pk=pk)
    return running.download_current(request.user, earlier, number, via=Export.Via.SITE)


@require(MARKETER)
@require_POST
def sample(request: Request, dataset: Dataset) -> HttpResponse:
    """Takes the builder's own form, so that it samples what is on the screen, saved or not."""
    try:
        export = planning.order(
            request.user,
            dataset,
            query_from_post(dataset, request.POST),
            via=Export.Via.SITE,
            audience=chosen_audience(dataset, request.GET),
            split=planning.NO_SPLIT,
            with_holdout="with_holdout" in request.POST,
            with_holdout_of=request.POST.getlist("with_holdout_of"),
            one_per=request.POST.get("one_per", ""),
            **cleaned(SampleForm(request.POST)),
        )
        return render(request, "exports/_panel.html#outcome", {"export": running.start(export)})
    except mc.MeeseeksError as error:
        return render(request, "exports/_panel.html#outcome", {"problem": error})


@require(MARKETER)
@require_GET
def new(request: Request, dataset: Dataset) -> HttpResponse:
    if (again := request.GET.get("again", "")[:18]).isdecimal():
        earlier = get_object_or_404(dataset.exports, pk=again)
        choices = {"format": earlier.format, "k": earlier.k, "seed": int(earlier.seed or 0)}
        choices |= earlier.sampling
        choices["split"] = earlier.split.name if earlier.split else planning.NO_SPLIT
        return _form(request, dataset, earlier.query, earlier.audience, earlier.fields, **choices)
    audience = chosen_audience(dataset, request.GET)
    query = audience.reference if audience else mc.as_query(request.GET.get("q") or None)
    return _form(request, dataset, query, audience)


@repeatable
@require(MARKETER)
@require_POST
def from_builder(request: Request, dataset: Dataset) -> HttpResponse:
    return _form(
        request, dataset, query_from_post(dataset, request.POST), chosen_audience(dataset, request.GET)
    )


@repeatable
@require(MARKETER)
@require_POST
def preview(request: Request, dataset: Dataset) -> HttpResponse:
    return render(request, "exports/new.html#figures", _figures(request, dataset, request.POST))


@require(MARKETER)
@require_POST
def create(request: Request, dataset: Dataset) -> HttpResponse:
    try:
        export = running.start(_order(request, dataset, request.POST))
    except mc.MeeseeksError as error:
        return render(request, "exports/new.html#figures", {"problem": error})
    if not export.file_format.for_ads:
        dataset.prefer(request.user, COLUMNS, request.POST.getlist("fields"))
    return HttpResponseClientRedirect(f"{export.get_absolute_url()}?download")


def _page(request: Request, exports: QuerySet[Export]) -> dict[str, Any]:
    rows = exports.select_related("user", "job", "dataset", "split").defer("definition", "wording")
    return {"page": Paginator(rows, PAGE).get_page(request.GET.get("page"))}


def _form(
    request: Request,
    dataset: Dataset,
    query: mc.Query,
    audience: Audience | None,
    ticked: Sequence[str] | None = None,
    **choices: Any,
) -> HttpResponse:
    with dataset.open().snapshot() as snapshot:
        spec = snapshot.spec
        ticked = (
            _usual_columns(request, dataset, spec)
            if ticked is None
            else [each for each in ticked if spec.find(each)]
        )
        choices |= {
            "audience": audience,
            "fields": [] if mc.find_format(choices.get("format", "csv")).for_ads else ticked,
        }
        export = planning.order(request.user, dataset, query, via=Export.Via.SITE, **choices)
        portions = planning.plan(export, snapshot)
        audience = export.audience
        shown = audience.query if audience and export.query == audience.reference else export.query
        context = {
            "portions": portions,
            "sentence": sentence.describe(dataset, snapshot, shown),
            "fields": sorted(
                (each for each in spec.fields if not mc.kind_of(each).timed), key=mail_tools_order
            ),
            "event_fields": [each for each in spec.fields if mc.kind_of(each).timed],
            "ticked": ticked,
            "holdouts": planning.gate_of(export, snapshot, export.catalog()).holdouts,
        }
    return render(
        request,
        "exports/new.html",
        context
        | {"export": export, "definition": json.dumps(export.definition), "formats": mc.FORMATS.values()}
        | {"channels": rules.CHANNELS if dataset.never_export.exclude(channel="").exists() else {}},
    )


def _usual_columns(request: Request, dataset: Dataset, spec: mc.Spec) -> list[str]:
    """The user's last, or else the email. Events are bulky and telling, so they are asked for each time."""
    emails = [each.id for each in spec.fields if mail_tools_order(each) == 0]
    kept = dataset.preference(request.user, COLUMNS, emails[:1])
    return [each.name for each in spec.fields if each.id in kept and not mc.kind_of(each).timed]


def _figures(request: Request, dataset: Dataset, data: QueryDict) -> dict[str, Any]:
    try:
        export = _order(request, dataset, data)
        with dataset.open().snapshot() as snapshot:
            return {"export": export, "portions": planning.plan(export, snapshot)}
    except mc.MeeseeksError as error:
        return {"problem": error}


def _order(request: Request, dataset: Dataset, data: QueryDict) -> Export:
    """The form also sends the inputs that its other choices have hidden. They are ignored."""
    form = mc.find_format(data.get("format", "csv"))
    return planning.order(
        request.user,
        dataset,
        mc.Query.from_json(data.get("definition", "")),
        via=Export.Via.SITE,
        audience=chosen_audience(dataset, data),
        format=form.name,
        fields=[] if form.for_ads else data.getlist("fields"),
        one_per=data.get("one_per", ""),
        split=data.get("split"),
        channel="" if form.for_ads else data.get("channel", ""),
        with_holdout="with_holdout" in data,
        with_holdout_of=data.getlist("with_holdout_of"),
        **(cleaned(SampleForm(data)) if data.get("who") == "sample" else {}),
    )
