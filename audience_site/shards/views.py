from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import HttpResponseClientRefresh

import meeseeks_core as mc
from audience_site.accounts.roles import ADMIN, require
from audience_site.datasets.engine import store
from audience_site.shards import changes
from audience_site.shards.models import Shard
from audience_site.web import Request


@require(ADMIN)
@require_safe
def index(request: Request) -> HttpResponse:
    names = {
        mc.public_address(shard.url): shard.location for shard in Shard.objects.all() if shard.is_private
    }
    shards = [(status, names.get(status.address)) for status in store().shards()]
    return render(request, "shards/index.html", {"shards": shards})


@require(ADMIN)
@require_POST
def add(request: Request) -> HttpResponse:
    """Answers with a fragment: the URL may hold a password, so it is never sent back in a form."""
    url = request.POST.get("url", "").strip()
    try:
        if "test" in request.POST:
            changes.probe(url)
            return render(request, "shards/index.html#verdict", {"address": mc.public_address(url)})
        changes.add(request.user, url)
    except mc.MeeseeksError as error:
        return render(request, "shards/index.html#verdict", {"problem": str(error)})
    messages.success(request, f"{mc.public_address(url)} is added. New data goes to the emptiest shard.")
    return HttpResponseClientRefresh()
