import shlex
from datetime import timedelta

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_GET, require_POST

from audience_site.accounts import audit
from audience_site.accounts.roles import ADMIN, require
from audience_site.datasets.models import Dataset
from audience_site.feed.feeds import open_feed, status_of
from audience_site.web import Request

LETTERS_SHOWN = 50


@require(ADMIN)
@require_GET
def index(request: Request, dataset: Dataset) -> HttpResponse:
    with open_feed(dataset) as feed:
        now = feed.status()
        context = {"status": now, "delay": duration(now.delay), "letters": feed.dead_letters(LETTERS_SHOWN)}
    return render(request, "feed/index.html", context | {"key": feed.key, "shell_key": shlex.quote(feed.key)})


@require(ADMIN)
@require_GET
def status(request: Request, dataset: Dataset) -> HttpResponse:
    now = status_of(dataset)
    return render(request, "feed/index.html#status", {"status": now, "delay": duration(now.delay)})


@require(ADMIN)
@require_POST
def retry(request: Request, dataset: Dataset) -> HttpResponse:
    with open_feed(dataset) as feed:
        return done(request, dataset, "retried", feed.retry_dead_letters())


@require(ADMIN)
@require_POST
def discard(request: Request, dataset: Dataset) -> HttpResponse:
    with open_feed(dataset) as feed:
        return done(request, dataset, "discarded", feed.discard_dead_letters())


def done(request: Request, dataset: Dataset, verb: str, count: int) -> HttpResponse:
    audit.record(request.user, f"{verb} dead letters", dataset, count=count)
    messages.success(request, f"{verb.capitalize()} {count:,} dead letter{pluralize(count)}.")
    return redirect("feed:index", dataset.name)


def duration(seconds: float) -> str:
    return f"{round(seconds, 1):g} s" if seconds < 120 else str(timedelta(seconds=round(seconds)))
