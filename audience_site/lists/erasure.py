"""Takes a person out of lists' names. The engine sees to their entries."""

import meeseeks_core as mc
from audience_site.datasets.holders import holder
from audience_site.datasets.models import Dataset


@holder("Lists renamed", writes_to_shards=True)
def rename_lists(dataset: Dataset, person: mc.Traces) -> int:
    db = dataset.open()
    named = [each for each in db.lists if person.is_in(each.name)]
    for each in named:
        db.rename_list(each.id, f"{person.redact(each.name)[:180]} ({each.id})")
    return len(named)
