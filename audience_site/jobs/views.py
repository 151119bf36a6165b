from contextlib import suppress

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_GET, require_http_methods, require_POST
from django_htmx.http import HttpResponseClientRefresh

from audience_site.accounts import audit
from audience_site.accounts.roles import ADMIN, MARKETER, require
from audience_site.accounts.web import Request
from audience_site.jobs import alerts, receipts
from audience_site.jobs.models import Alert, AlertChannel, Job, Status
from meeseeks_core import BadInput, StorageError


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


@require(ADMIN)
@require_http_methods(["GET", "POST"])
def alerts_page(request: Request) -> HttpResponse:
    problem = ""
    if request.method == "POST":
        try:
            given = {name: request.POST.get(name, "").strip() for name in ("url", "to", "sender")}
            audit.record(request.user, "added alert channel", alerts.add_channel(**given))
            return redirect("jobs:alerts")
        except BadInput as error:
            problem = str(error)
    context = {"listed": Alert.objects.all(), "channels": AlertChannel.objects.all(), "problem": problem}
    return render(request, "jobs/alerts.html", context)


@require(ADMIN)
@require_POST
def test_channel(request: Request, pk: int) -> HttpResponse:
    channel = get_object_or_404(AlertChannel, pk=pk)
    if alerts.send(channel, "This is a test. Failures will be reported here"):
        messages.success(request, f"A test was sent to {channel}.")
    return redirect("jobs:alerts")


@require(ADMIN)
@require_POST
def delete_channel(request: Request, pk: int) -> HttpResponse:
    channel = get_object_or_404(AlertChannel, pk=pk)
    channel.delete()
    audit.record(request.user, "deleted alert channel", channel)
    return redirect("jobs:alerts")
