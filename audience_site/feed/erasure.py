"""Takes a person out of the feed."""

import meeseeks_core as mc
from audience_site.datasets.holders import holder
from audience_site.datasets.models import Dataset
from audience_site.feed.feeds import open_feed


@holder("", writes_to_shards=True)
def apply_backlog(dataset: Dataset, person: mc.Traces) -> int:
    """Their updates are dropped on the way. Their opt-out reaches its list, and loses its text there."""
    with open_feed(dataset) as feed:
        feed.catch_up()
    return 0


@holder("Dead letters cleared of the person")
def purge_dead_letters(dataset: Dataset, person: mc.Traces) -> int:
    with open_feed(dataset) as feed:
        feed.catch_up()  # with what came while the shards were being rewritten
        return feed.purge_dead_letters(person)
