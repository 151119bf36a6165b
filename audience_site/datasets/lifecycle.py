"""Renaming and deleting a dataset."""

from collections.abc import Callable

from django.conf import settings

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.datasets.changes import previews
from audience_site.datasets.models import Dataset
from audience_site.jobs import schedules
from audience_site.jobs.receipts import audited
from audience_site.platform.engine import store
from audience_site.platform.registry import Registry

# Rows go with their dataset by cascade. These remove the rest, such as files, while the rows are still there.
ON_DELETE = Registry[Callable[[Dataset], None]]("holdings")
COUNTS = Registry[Callable[[Dataset], dict[str, int]]]("holdings")


def counts(dataset: Dataset) -> dict[str, int]:
    """How many things of each sort would go with it."""
    return {sort: number for count in COUNTS for sort, number in count(dataset).items()}


def rename(dataset: Dataset, name: str, user: User | None) -> Dataset:
    if name != dataset.name:
        with audited(user, "renamed dataset", name, was=dataset.name):
            store().rename_dataset(dataset.name, name)
    return Dataset.objects.live().get(key=dataset.key)


def delete(dataset: Dataset, user: User | None) -> None:
    """With all that is kept about its people: exports, uploads and the feed's dead letters too."""
    with audited(user, "deleted dataset", dataset.name, **counts(dataset)):
        store().drop_dataset(dataset.name)
    for discard in ON_DELETE:
        discard(dataset)
    previews(dataset).delete()
    schedules.clear_dataset(dataset.key)
    dataset.delete()
    mc.Feed.forget(settings.JOBS_URL, dataset.key)
