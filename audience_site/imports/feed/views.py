import shlex
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_GET, require_POST

from audience_site.accounts import audit
from audience_site.accounts.roles import ADMIN, require
from audience_site.accounts.web import Request
from audience_site.datasets.models import Dataset
from audience_site.imports.feed.feeds import eviction_risk, open_feed

LETTERS_SHOWN = 50


@require(ADMIN)
@require_GET
def index(request: Request, dataset: Dataset) -> HttpResponse:
    return render(request, "imports/feed/index.html", figures(dataset))


@require(ADMIN)
@require_GET
def status(request: Request, dataset: Dataset) -> HttpResponse:
    """The letters are sent only if they have changed, so that a selection or the focus in them lasts."""
    context = figures(dataset)
    is_stale = request.GET.get("shown") != context["shown"]
    return render(request, "imports/feed/index.html#status", context | {"is_stale": is_stale})


@require(ADMIN)
@require_POST
def retry(request: Request, dataset: Dataset) -> HttpResponse:
    with open_feed(dataset) as feed:
        return clear(request, dataset, "retried", feed.retry_dead_letters)


@require(ADMIN)
@require_POST
def discard(request: Request, dataset: Dataset) -> HttpResponse:
    with open_feed(dataset) as feed:
        return clear(request, dataset, "discarded", feed.discard_dead_letters)


def figures(dataset: Dataset) -> dict[str, Any]:
    with open_feed(dataset) as feed:
        # The letters first: "all" then ends at one that is shown, and is never more than the count.
        letters, now = feed.dead_letters(LETTERS_SHOWN), feed.status()
    return {
        "status": now,
        "delay": duration(now.delay),
        "letters": letters,
        "shown": f"{now.dead_letters}:{letters[0].id if letters else ''}",
        "danger": eviction_risk(),
        "key": feed.key,
        "shell_key": shlex.quote(feed.key),
    }


def clear(request: Request, dataset: Dataset, verb: str, act: Callable[..., int]) -> HttpResponse:
    if count := act(only=request.POST.get("only"), through=request.POST.get("through")):
        audit.record(request.user, f"{verb} dead letters", dataset, count=count)
        messages.success(request, f"{verb.capitalize()} {count:,} dead letter{pluralize(count)}.")
    else:
        messages.warning(
            request, f"Nothing was {verb}. The dead letters had changed since the page showed them."
        )
    return redirect("feed:index", dataset.name)


def duration(seconds: float) -> str:
    return f"{round(seconds, 1):g} s" if seconds < 120 else str(timedelta(seconds=round(seconds)))
