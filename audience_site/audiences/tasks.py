from contextlib import suppress
from datetime import timedelta

from audience_site.audiences import consent, refusals
from audience_site.audiences.history import record_sizes
from audience_site.datasets.models import Dataset
from audience_site.jobs.periodic import every
from meeseeks_core import DataDamaged


@every(timedelta(hours=1))
def record_daily_sizes() -> None:
    """Hourly, because each dataset's day ends in its own time zone. A day keeps its last size."""
    for dataset in Dataset.objects.live():
        with suppress(DataDamaged):  # its pages say so, and the other datasets must not wait for it
            record_sizes(dataset)


@every(timedelta(minutes=5))
def keep_new_refusals() -> None:
    """For an import that was killed, and for rules from before an upgrade."""
    for dataset in Dataset.objects.live():
        with suppress(DataDamaged):
            refusals.keep(dataset)
            consent.make_awaited(None, dataset)
