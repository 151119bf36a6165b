"""The site's feeds: one for each dataset, on the Redis server that also holds the jobs."""

import logging
from dataclasses import dataclass, field
from threading import Event, Thread

from django.conf import settings
from django.db import DatabaseError, close_old_connections, connection

import meeseeks_core as mc
from audience_site.datasets.engine import store
from audience_site.datasets.models import Dataset
from audience_site.exports.suppression import consent_lists, never_export_lists

LOOK_SECONDS = 0.5  # for new, renamed and dropped datasets
RETRY_SECONDS = 2.0
STOP_SECONDS = 3.0  # a batch that takes longer is picked up again after the restart

log = logging.getLogger(__name__)


def open_feed(dataset: Dataset) -> mc.Feed:
    def forbidden() -> set[tuple[str, str]]:
        """The list changes that could let someone under a "never export" rule be exported."""
        close_old_connections()  # a consumer has no requests between which Django would do it
        removals = {("remove_from_list", each) for each in never_export_lists(dataset)}
        return removals | {("add_to_list", each) for each in consent_lists(dataset)}

    return mc.Feed(dataset.open(), settings.JOBS_URL, forbidden)


def status_of(dataset: Dataset) -> mc.FeedStatus:
    with open_feed(dataset) as feed:
        return feed.status()


@dataclass
class Consumer:
    """A thread for each dataset, so that one that waits for an import holds up no other."""

    dataset: Dataset
    stop: Event = field(default_factory=Event)

    def __post_init__(self) -> None:
        self.thread = Thread(target=self.consume, name=f"feed of {self.dataset}", daemon=True)
        self.thread.start()

    def consume(self) -> None:
        try:
            with open_feed(self.dataset) as feed:
                feed.run(self.stop)
        except mc.MeeseeksError as error:
            log.info("The feed of %s has stopped: %s", self.dataset, error)
        finally:
            connection.close()


Consumers = dict[tuple[mc.Store, str, str], Consumer]


def consume_all(stop: Event) -> None:
    consumers: Consumers = {}
    try:
        while not stop.is_set():
            try:
                consumers = follow_datasets(consumers)
            except (mc.StorageError, DatabaseError) as error:
                log.warning("Feeds must wait: %s", error)
                close_old_connections()
                stop.wait(RETRY_SECONDS)
            stop.wait(LOOK_SECONDS)
    finally:
        for consumer in consumers.values():
            consumer.stop.set()
        for consumer in consumers.values():
            consumer.thread.join(STOP_SECONDS)


def follow_datasets(consumers: Consumers) -> Consumers:
    """A running consumer for each dataset under its present name, on the present shards."""
    wanted = {(store(), dataset.key, dataset.name): dataset for dataset in Dataset.objects.live()}
    for key in consumers.keys() - wanted.keys():
        consumers[key].stop.set()
    running = {key: consumer for key, consumer in consumers.items() if consumer.thread.is_alive()}
    return {key: running.get(key) or Consumer(dataset) for key, dataset in wanted.items()}
