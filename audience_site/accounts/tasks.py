from datetime import timedelta

from django.core.management import call_command

from audience_site.jobs.periodic import every


@every(timedelta(days=1))
def drop_expired_sessions() -> None:
    call_command("clearsessions")
