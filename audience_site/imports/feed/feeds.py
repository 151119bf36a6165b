"""The site's feeds: one for each dataset, on the Redis server that also holds the jobs."""

import logging
from contextlib import closing
from dataclasses import dataclass, field
from threading import Event, Thread

from django.conf import settings
from django.db import DatabaseError, close_old_connections, connection

import meeseeks_core as mc
from audience_site.audiences.rules import consent_lists, never_export_lists, suppressed
from audience_site.datasets.models import Dataset
from audience_site.platform.engine import store

LOOK_SECONDS = 0.25  # for feeds that have work
LINGER_SECONDS = 10.0  # then the consumer of an idle feed ends
RETRY_SECONDS = 2.0
STOP_SECONDS = 3.0  # a batch that takes longer is picked up again after the restart

log = logging.getLogger(__name__)


def open_feed(dataset: Dataset) -> mc.Feed:
    def forbidden() -> set[tuple[str, str]]:
        """The list changes that could let someone under a "never export" rule be exported."""
        close_old_connections()  # a consumer has no requests between which Django would do it
        removals = {("remove_from_list", each) for each in never_export_lists(dataset)}
        return removals | {("add_to_list", each) for each in consent_lists(dataset)}

    def rules() -> mc.Query | None:
        close_old_connections()
        return suppressed(dataset)

    # On a server that evicts, to stop applying messages would only lose more of them.
    return mc.Feed(dataset.open(), settings.JOBS_URL, forbidden, rules=rules, despite_eviction=True)


def status_of(dataset: Dataset) -> mc.FeedStatus:
    with open_feed(dataset) as feed:
        return feed.status()


def eviction_risk() -> str:
    """Why the server may lose messages, if it may. One that is down is another matter."""
    try:
        mc.probe_queue_server(settings.JOBS_URL)
    except mc.StorageError as error:
        return str(error) if isinstance(error, mc.ShardRefused) else ""
    return ""


@dataclass
class Consumer:
    """A thread for each busy feed, so that one that waits for an import holds up no other."""

    name: str
    stop: Event = field(default_factory=Event)

    def __post_init__(self) -> None:
        self.thread = Thread(target=self.consume, name=f"feed of {self.name}", daemon=True)
        self.thread.start()

    def consume(self) -> None:
        try:
            with open_feed(Dataset.objects.named(self.name)) as feed:
                feed.run(self.stop, linger=LINGER_SECONDS)
        except (mc.MeeseeksError, DatabaseError) as error:
            log.info("The feed of %s has stopped: %s", self.name, error)
            self.stop.wait(RETRY_SECONDS)
        finally:
            connection.close()


Consumers = dict[tuple[mc.Store, str, str], Consumer]


def consume_all(stop: Event) -> None:
    consumers: Consumers = {}
    try:
        with closing(mc.FeedWatcher(settings.JOBS_URL)) as watcher:
            while not stop.is_set():
                try:
                    consumers = follow_datasets(consumers, watcher)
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


def follow_datasets(consumers: Consumers, watcher: mc.FeedWatcher) -> Consumers:
    """A running consumer for each busy feed, under its dataset's present name and on the present shards."""
    engine = store()
    datasets = engine.datasets()
    running = {}
    for (shards, name, key), consumer in consumers.items():
        if shards is not engine or datasets.get(name) != key:
            consumer.stop.set()
        elif consumer.thread.is_alive():
            running[shards, name, key] = consumer
    for name, key in watcher.busy(datasets).items():
        if (engine, name, key) not in running:
            running[engine, name, key] = Consumer(name)
    return running
