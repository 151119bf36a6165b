"""What syncs depend on, and what goes with their dataset."""

from collections.abc import Iterable

import meeseeks_core as mc
from audience_site.connections import running
from audience_site.datasets.lifecycle import COUNTS, ON_DELETE
from audience_site.datasets.models import Dataset
from audience_site.datasets.uses import RUNNING_USES, USES, Use


@RUNNING_USES.add
@USES.add
def syncs(dataset: Dataset) -> Iterable[Use]:
    for sync in dataset.syncs.exclude(audience=None).select_related("audience"):
        needed = mc.Or((sync.query, *(mc.field(each).is_set() for each in sync.fields)))
        yield Use("sync", sync.name, sync.get_absolute_url(), needed, "Delete the sync first.")


@COUNTS.add
def count_syncs(dataset: Dataset) -> dict[str, int]:
    return {"syncs": count} if (count := dataset.syncs.count()) else {}


@ON_DELETE.add
def discard_syncs(dataset: Dataset) -> None:
    for sync in dataset.syncs.all():
        running.discard(sync)
