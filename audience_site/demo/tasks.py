from datetime import timedelta

from audience_site.datasets.models import Dataset
from audience_site.demo.loader import now, renew
from audience_site.jobs.periodic import every


@every(timedelta(minutes=10))
def keep_demo_recent() -> None:
    for dataset in Dataset.objects.live():
        renew(dataset, now())
