import time
from datetime import timedelta

from audience_site.datasets.shards import changes
from audience_site.jobs.models import WORKER_DIED
from audience_site.jobs.periodic import every
from audience_site.privacy import erasing
from audience_site.privacy.backups import schedule
from audience_site.privacy.models import Erasure

ATTEMPTS = 3  # work that kills its own worker must not be started for ever


@every(timedelta(seconds=10))
def resume_interrupted_work() -> None:
    for erasure in Erasure.objects.filter(finished=None, job__error=WORKER_DIED, attempts__lt=ATTEMPTS):
        erasing.start_job(erasure)
    errors = list(changes.jobs().values_list("error", flat=True)[:ATTEMPTS])
    if errors[:1] == [WORKER_DIED] and errors.count(WORKER_DIED) < ATTEMPTS:
        killed = changes.jobs()[0]
        changes.start_job(killed.user, **killed.arguments)


# An admin who has just started the product may be about to restore, which a running job would prevent.
QUIET_UNTIL = time.monotonic() + 600


@every(timedelta(minutes=5))
def back_up_when_due() -> None:
    if time.monotonic() > QUIET_UNTIL and schedule.is_due():
        schedule.start_job(None)
