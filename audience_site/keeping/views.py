from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods, require_POST

import meeseeks_core as mc
from audience_site.accounts.roles import ADMIN, require
from audience_site.datasets.models import Dataset
from audience_site.keeping import erasing
from audience_site.web import Request

SHOWN = 50


@require(ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def erase(request: Request, dataset: Dataset) -> HttpResponse:
    person, problem = (request.POST or request.GET).get("id", ""), None
    if request.method == "POST":
        try:
            erasing.start_job(erasing.request(dataset, person, request.user))
        except mc.BadInput as error:
            problem = str(error)
        else:
            dataset.open().unindex(person)  # here, since the job may have to wait for a worker
            return redirect("keeping:erase", dataset)
    erasures = dataset.erasures.select_related("job", "user")[:SHOWN]
    context = {"dataset": dataset, "person": person, "problem": problem, "erasures": erasures}
    return render(request, "keeping/erase.html", context, status=422 if problem else 200)


@require(ADMIN)
@require_POST
def resume(request: Request, dataset: Dataset, pk: int) -> HttpResponse:
    erasure = get_object_or_404(dataset.erasures, pk=pk)
    if not erasure.finished:
        erasing.start_job(erasure)
    return redirect("keeping:erase", dataset)
