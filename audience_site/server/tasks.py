from datetime import timedelta

from django.conf import settings
from django.core.management import call_command
from django.utils import timezone

from audience_site.accounts.models import Submission
from audience_site.exports.models import Export
from audience_site.jobs.models import Status
from audience_site.jobs.periodic import every
from audience_site.server.leftovers import abandon


@every(timedelta(seconds=10))
def clear_up_after_jobs() -> None:
    abandon(Export.objects.filter(job__status=Status.FAILED))


@every(timedelta(days=1))
def drop_expired_sessions() -> None:
    call_command("clearsessions")


@every(timedelta(days=1))
def drop_old_submissions() -> None:
    """They are kept for as long as a session lasts."""
    Submission.objects.filter(at__lt=timezone.now() - timedelta(seconds=settings.SESSION_COOKIE_AGE)).delete()
