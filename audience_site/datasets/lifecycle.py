"""Renaming and deleting a dataset."""

from django.conf import settings

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.datasets.changes import previews
from audience_site.datasets.engine import store
from audience_site.datasets.models import Dataset
from audience_site.exports.files import remove
from audience_site.jobs.receipts import audited


def rename(dataset: Dataset, name: str, user: User | None) -> Dataset:
    if name != dataset.name:
        with audited(user, "renamed dataset", name, was=dataset.name):
            store().rename_dataset(dataset.name, name)
    return Dataset.objects.live().get(key=dataset.key)


def delete(dataset: Dataset, user: User | None) -> None:
    """With all that is kept about its people: exports, uploads and the feed's dead letters too."""
    with audited(user, "deleted dataset", dataset.name, audiences=dataset.audiences.count()):
        store().drop_dataset(dataset.name)
    for export in dataset.exports.all():
        remove(export)
    for record in dataset.imports.all():
        record.discard()
    previews(dataset).delete()
    dataset.delete()
    mc.Feed.forget(settings.JOBS_URL, dataset.key)
