from datetime import timedelta

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

import meeseeks_core as mc
from audience_site.accounts.roles import ADMIN, require
from audience_site.accounts.web import Request
from audience_site.datasets.shards import changes
from audience_site.platform import disk

NEWS = timedelta(minutes=10)  # how long the outcome of a move stays on the page


@require(ADMIN)
@require_safe
def index(request: Request) -> HttpResponse:
    shards, job = changes.statuses(), changes.jobs().first()
    is_idle = not job or job.is_over
    context = {
        "shards": [(status, row and row.is_private and row.location) for status, row in shards],
        "job": job if job and (not job.finished or timezone.now() - job.finished < NEWS) else None,
        "is_idle": is_idle,
        "can_move": is_idle and not any(status.problem and not status.drained for status, _ in shards),
        "has_lost_writes": any(changes.has_lost_writes(status) for status, _ in shards),
        "disk_problem": disk.problem(),
    }
    return render(request, "datasets/shards/index.html", context)


@require(ADMIN)
@require_POST
def add(request: Request) -> HttpResponse:
    """Answers with a fragment: the URL may hold a password, so it is never sent back in a form."""
    url = request.POST.get("url", "").strip()
    try:
        if "test" in request.POST:
            changes.probe(url)
            return render(request, "datasets/shards/index.html#verdict", {"address": mc.public_address(url)})
        changes.add(request.user, url)
    except mc.MeeseeksError as error:
        return render(request, "datasets/shards/index.html#verdict", {"problem": str(error)})
    messages.success(request, f"{mc.public_address(url)} is added. New data goes to the emptiest shard.")
    return HttpResponseClientRefresh()


@require(ADMIN)
@require_POST
def change(request: Request) -> HttpResponse:
    action, shard = request.POST.get("action"), request.POST.get("shard", "")
    if action in changes.TITLES:
        changes.start_job(request.user, action, "" if action == "rebalance" else changes.find(shard)[0].id)
    elif action == "undrain":
        changes.undrain(request.user, shard)
    elif action == "accept-loss":
        changes.accept_loss(request.user)
    else:
        raise mc.BadInput("Choose what to do with the shard.")
    return redirect("shards:index")


@require(ADMIN)
@require_POST
def move(request: Request) -> HttpResponse:
    url = request.POST.get("url", "").strip()
    try:
        changes.change_address(request.user, request.POST.get("shard", ""), url)
    except mc.MeeseeksError as error:
        return render(request, "datasets/shards/index.html#verdict", {"problem": str(error)})
    messages.success(request, f"The shard is now at {mc.public_address(url)}.")
    return HttpResponseClientRefresh()
