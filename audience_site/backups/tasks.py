import time
from datetime import timedelta

from audience_site.backups import schedule
from audience_site.jobs.periodic import every

# An admin who has just started the product may be about to restore, which a running job would prevent.
QUIET_UNTIL = time.monotonic() + 600


@every(timedelta(minutes=5))
def back_up_when_due() -> None:
    if time.monotonic() > QUIET_UNTIL and schedule.is_due():
        schedule.start_job(None)
