from contextlib import suppress

from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRefresh

from audience_site.accounts.roles import MARKETER, require
from audience_site.accounts.web import Request
from audience_site.jobs import receipts
from audience_site.jobs.models import Job, Status
from meeseeks_core import StorageError


@require(MARKETER)
@require_GET
def progress(request: Request, pk: int) -> HttpResponse:
    Job.objects.fail_abandoned()
    return show(request, get_object_or_404(Job, pk=pk))


@require(MARKETER)
@require_POST
def cancel(request: Request, pk: int) -> HttpResponse:
    job = get_object_or_404(Job, pk=pk)
    if job.user != request.user and not request.user.is_admin:
        raise PermissionDenied("Only an admin, or whoever started this, can cancel it.")
    job.cancel()
    return show(request, job)


def show(request: Request, job: Job) -> HttpResponse:
    if job.status == Status.FAILED:
        with suppress(StorageError):  # the clock tries again
            receipts.settle()  # its write may have been committed
    if job.is_over:
        return HttpResponseClientRefresh()
    return render(request, "jobs/progress.html#state", {"job": job})
