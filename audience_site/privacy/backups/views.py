"""There is no download: a backup holds password hashes, and everyone who must never be exported."""

import shlex

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST, require_safe

from audience_site.accounts.roles import ADMIN, require
from audience_site.accounts.web import Request
from audience_site.privacy.backups import schedule
from audience_site.privacy.models import Erasure
from audience_site.server import backup_folder


@require(ADMIN)
@require_safe
def index(request: Request) -> HttpResponse:
    backups = backup_folder.backups()
    context = {
        "backups": [(each, Erasure.objects.filter(created__gt=each.made).count()) for each in backups],
        "newest": backups[0] if backups else None,
        "restore_from": backups and shlex.quote(str(backups[0].path)),
        "is_overdue": backups and schedule.is_overdue(backups[0]),
        "job": schedule.latest_job(),
        "folder": backup_folder.path(),
        "free": backup_folder.free_bytes() if backup_folder.path().is_dir() else None,
        "is_in_the_home": backup_folder.path().is_relative_to(settings.HOME),
        "hours": settings.BACKUP_HOURS,
        "days": settings.BACKUP_DAYS,
    }
    return render(request, "privacy/backups/index.html", context)


@require(ADMIN)
@require_POST
def make(request: Request) -> HttpResponse:
    schedule.start_job(request.user)
    return redirect("backups:index")


@require(ADMIN)
@require_POST
def delete(request: Request) -> HttpResponse:
    schedule.delete(request.user, request.POST.get("name", ""))
    return redirect("backups:index")
