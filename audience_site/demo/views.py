from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from audience_site.accounts.roles import ADMIN, require
from audience_site.accounts.web import Request
from audience_site.datasets.models import DEMO, Dataset
from audience_site.demo import loader
from audience_site.jobs.models import Job
from audience_site.jobs.running import start


@require(ADMIN)
@require_http_methods(["GET", "HEAD", "POST"])
def load(request: Request) -> HttpResponse:
    """Makes the demo if there is none, and goes there once there is."""
    job = Job.objects.of(loader.load_demo_job).first()
    if job is None or job.is_over:
        if demo := Dataset.objects.live().filter(name=DEMO).first():
            return redirect("audiences:list", demo)
        if request.method == "POST":
            start(loader.load_demo_job, "Making the demo", request.user)
            return redirect("demo:load")
    return render(request, "demo/load.html", {"job": job})
