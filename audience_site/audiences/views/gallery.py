from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

import meeseeks_core as mc
from audience_site.accounts import privacy
from audience_site.accounts.roles import VIEWER, require
from audience_site.accounts.web import Request
from audience_site.audiences.gallery import offers
from audience_site.datasets.meanings import Meanings
from audience_site.datasets.middleware import on_snapshot
from audience_site.datasets.models import Dataset


@require(VIEWER)
@require_safe
@on_snapshot
def gallery(request: Request, dataset: Dataset, snapshot: mc.Snapshot) -> HttpResponse:
    fields = Meanings(snapshot, privacy.visible_fields(request.user, snapshot.spec))
    return render(request, "audiences/gallery.html", {"offers": offers(fields)})
