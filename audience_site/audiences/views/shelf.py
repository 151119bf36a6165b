"""The list of audiences, and what keeps it in order: favourites, tags, owners and the archive."""

from collections.abc import Callable
from dataclasses import dataclass

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.accounts.roles import MARKETER, VIEWER, require
from audience_site.accounts.web import Request
from audience_site.audiences import browsing, history, saving
from audience_site.audiences.models import Audience
from audience_site.audiences.sentence import Wording
from audience_site.audiences.trend import Trend
from audience_site.datasets.models import Dataset
from audience_site.platform.web import search_text

AUDIENCES_A_PAGE = 50
TREND_DAYS = 30
ORDERS = {
    "changed": "Last changed",
    "name": "By name",
    "largest": "Largest first",
    "smallest": "Smallest first",
}


@dataclass
class Summary:
    audience: Audience
    about: str
    size: int | None = None
    trend: Trend | None = None
    problem: str = ""


@require(VIEWER)
@require_safe
def index(request: Request, dataset: Dataset) -> HttpResponse:
    search, tag, order = search_text(request), search_text(request, "tag"), request.GET.get("order", "")
    favourites = browsing.favourites(dataset, request.user)
    shelf = _shelf(request, dataset, favourites)
    tagged = [each for each in shelf if not tag or browsing.has_tag(each, tag)]
    with dataset.open().snapshot() as snapshot:
        wording = Wording(dataset, snapshot, request.user)
        found = browsing.matching(tagged, search, wording, request.user)
        if order in ("largest", "smallest"):
            found = _by_size(history.current_sizes(snapshot, wording.catalog, found), found, order)
        page = Paginator(found, AUDIENCES_A_PAGE).get_page(request.GET.get("page"))
        context = {"summaries": _summaries(snapshot, wording, list(page)), "everyone": snapshot.count(None)}
    context |= {"page": page, "search": search, "tag": tag, "tags": browsing.tags_of(shelf)}
    context |= {"orders": ORDERS, "favourites": favourites, "owners": possible_owners()}
    return render(request, "audiences/index.html", context | {"archived": "archived" in request.GET})


def _shelf(request: Request, dataset: Dataset, favourites: set[int]) -> list[Audience]:
    found = dataset.audiences.filter(archived="archived" in request.GET).select_related("owner", "changed_by")
    if "favourites" in request.GET:
        found = found.filter(pk__in=favourites)
    return list(found.order_by("folded_name" if request.GET.get("order") == "name" else "-changed"))


def _by_size(sizes: dict[Audience, int | str], audiences: list[Audience], order: str) -> list[Audience]:
    """Those that cannot be counted come last."""
    sign = -1 if order == "largest" else 1
    ranks = {each: (0, sign * size) if isinstance(size, int) else (1, 0) for each, size in sizes.items()}
    return sorted(audiences, key=ranks.__getitem__)


def _summaries(snapshot: mc.Snapshot, wording: Wording, audiences: list[Audience]) -> list[Summary]:
    sizes = history.current_sizes(snapshot, wording.catalog, audiences)
    earlier = history.sizes_before(snapshot.today, TREND_DAYS, audiences)
    summaries = [Summary(each, each.description or wording.sentence(each.query)) for each in audiences]
    for summary in summaries:
        if isinstance(size := sizes[summary.audience], str):
            summary.problem = size
        else:
            summary.size, summary.trend = size, Trend(earlier[summary.audience.pk] | {snapshot.today: size})
    return summaries


def possible_owners() -> list[User]:
    return [each for each in User.objects.filter(is_active=True).order_by("username") if each.is_marketer]


@require(VIEWER)
@require_POST
def favour(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience = get_object_or_404(dataset.audiences, pk=pk)
    if is_favourite := request.POST.get("favourite") == "yes":
        audience.favourites.get_or_create(user=request.user)
    else:
        audience.favourites.filter(user=request.user).delete()
    context = {"audience": audience, "favourites": {pk} if is_favourite else set()}
    return render(request, "audiences/index.html#star", context)


@require(MARKETER)
@require_POST
def organise(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    audience = get_object_or_404(dataset.audiences, pk=pk)
    try:
        if "owner" in request.POST:
            saving.hand_over(audience, _owner(request), request.user)
        else:
            saving.retag(audience, request.POST.get("tags", "").split(","))
    except mc.BadInput as error:
        messages.error(request, str(error))
    return redirect(audience)


@require(MARKETER)
@require_POST
def change_many(request: Request, dataset: Dataset) -> HttpResponse:
    """One that cannot be changed says why, and does not stop the rest."""
    keys, changed = set(request.POST.getlist("chosen")), 0
    try:
        done, change = _bulk_change(request)
        for audience in [each for each in dataset.audiences.all() if str(each.pk) in keys]:
            changed += _attempt(request, change, audience)
        if changed:
            messages.success(request, f"{done} {changed:,} audience{pluralize(changed)}.")
    except mc.BadInput as error:
        messages.error(request, str(error))
    return redirect(f"{reverse('audiences:list', args=[dataset])}?{request.GET.urlencode()}")


def _attempt(request: Request, change: Callable[[Audience], None], audience: Audience) -> bool:
    try:
        change(audience)
    except mc.BadInput as error:
        messages.error(request, str(error) if f'"{audience}"' in str(error) else f'"{audience}": {error}')
        return False
    return True


def _bulk_change(request: Request) -> tuple[str, Callable[[Audience], None]]:
    user, tags = request.user, request.POST.get("tags", "").split(",")
    match request.POST.get("do"):
        case "archive":
            return "Archived", lambda each: saving.archive(each, user)
        case "unarchive":
            return "Unarchived", lambda each: saving.archive(each, user, archived=False)
        case "tag" if "".join(tags).strip():
            return "Tagged", lambda each: saving.retag(each, [*each.tags, *tags])
        case "hand over":
            owner = _owner(request)
            return f"Made {owner} the owner of", lambda each: saving.hand_over(each, owner, user)
    raise mc.BadInput("Nothing was changed. Type a tag, or choose what to do.")


def _owner(request: Request) -> User:
    owner = next((each for each in possible_owners() if str(each.pk) == request.POST.get("owner")), None)
    if owner is None:
        raise mc.BadInput("Choose a marketer or an admin as the owner.")
    return owner
