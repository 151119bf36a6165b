from itertools import zip_longest

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST, require_safe

import meeseeks_core as mc
from audience_site.accounts.roles import MARKETER, VIEWER, require
from audience_site.accounts.web import Request
from audience_site.audiences import form, history, saving
from audience_site.audiences.draft import draft_of
from audience_site.audiences.models import Audience
from audience_site.audiences.rows import Sheet
from audience_site.audiences.sentence import Wording
from audience_site.audiences.tally import DraftCounts
from audience_site.audiences.trend import Trend
from audience_site.audiences.views.shelf import possible_owners
from audience_site.datasets.models import Dataset
from audience_site.datasets.uses import InUse, users_of

VERSIONS_A_PAGE = 20
HISTORY_DAYS = 365


@require(VIEWER)
@require_safe
def detail(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience = get_object_or_404(dataset.audiences, pk=pk)
    with dataset.open().snapshot() as snapshot:
        wording = Wording(dataset, snapshot, request.user)
        tally = DraftCounts(draft_of(audience.query, snapshot.spec), snapshot, wording.catalog, audience)
        sizes = history.sizes_before(snapshot.today, HISTORY_DAYS, [audience])[pk] | {
            snapshot.today: tally.size
        }
    context = {
        "audience": audience,
        "tally": tally,
        "problem": tally.problem,
        "sheet": Sheet(tally, wording, editable=False),
        "sentence": wording.sentence(audience.query),
        "trend": Trend(sizes),
        "uses": users_of(dataset, audience),
        "barrier": request.user.is_marketer and saving.barrier(audience, request.user),
        "owners": possible_owners(),
    }
    return render(request, "audiences/detail.html", context)


@require(VIEWER)
@require_safe
def insights(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    return render(
        request, "audiences/insights.html", {"audience": get_object_or_404(dataset.audiences, pk=pk)}
    )


@require(VIEWER)
@require_safe
def versions(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience = get_object_or_404(dataset.audiences, pk=pk)
    saved = audience.versions.select_related("author")
    page = Paginator(saved, VERSIONS_A_PAGE).get_page(request.GET.get("page"))
    earlier = saved[page.start_index() : page.end_index() + 1]
    with dataset.open().snapshot() as snapshot:
        wording = Wording(dataset, snapshot, request.user)
    changes = [(new, old, history.difference(old, new, wording)) for new, old in zip_longest(page, earlier)]
    return render(
        request, "audiences/versions.html", {"audience": audience, "page": page, "changes": changes}
    )


@require(MARKETER)
@require_POST
def restore(request: Request, dataset: Dataset, pk: int, number: int) -> HttpResponse:
    audience = get_object_or_404(dataset.audiences, pk=pk)
    version = get_object_or_404(audience.versions, number=number)
    try:
        saving.restore(version, request.user, form.based_on(request.POST))
        messages.success(request, f"Restored the definition of version {number}.")
    except mc.BadInput as error:
        messages.error(request, f"Version {number} was not restored. {error}")
    return redirect("audiences:versions", dataset, pk)


@require(MARKETER)
@require_POST
def duplicate(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    original = get_object_or_404(dataset.audiences, pk=pk)
    copy = saving.save_copy(original, original.query, request.user, original.name, original.description)
    mention_splits(request, copy)
    return redirect("audiences:edit", dataset, copy.pk)


def mention_splits(request: Request, copy: Audience) -> None:
    if names := [f"“{split}”" for split in copy.splits.all()]:
        messages.info(
            request,
            f"The copy keeps the split{pluralize(names)} {', '.join(names)}, so the same people are in each "
            "group and any holdout stays out of exports. You can end a split under Experiments.",
        )


@require(MARKETER)
@require_POST
def archive(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience = get_object_or_404(dataset.audiences, pk=pk)
    saving.archive(audience, request.user, archived="undo" not in request.POST)
    messages.success(request, f'"{audience}" is {"archived" if audience.archived else "out of the archive"}.')
    return redirect("audiences:list", dataset)


@require(MARKETER)
@require_POST
def delete(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience = get_object_or_404(dataset.audiences, pk=pk)
    try:
        saving.delete(audience, request.user)
    except InUse as error:
        messages.error(request, str(error))
        return redirect(audience)
    messages.success(request, f'Deleted "{audience}".')
    return redirect("audiences:list", dataset)
