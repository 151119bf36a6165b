"""Figures for Prometheus. Each is read when it is asked for, so every web process gives the same ones."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress

import redis
from django.conf import settings
from django.db.models import Count
from django.utils import timezone
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from rq import Worker

from audience_site.datasets.models import Dataset
from audience_site.imports.feed.feeds import status_of
from audience_site.jobs.models import Alert, Job, Status
from audience_site.jobs.running import queue
from audience_site.platform.engine import store
from audience_site.server import backup_folder
from meeseeks_core import MeeseeksError


def gauge(name: str, meaning: str, label: str, values: dict[str, float]) -> Metric:
    family = GaugeMetricFamily(f"meeseeks_{name}", meaning, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def column(records: Mapping[str, object], attribute: str) -> dict[str, float]:
    return {key: getattr(record, attribute) for key, record in records.items()}


def shards() -> Iterator[Metric]:
    every = store().shards()
    up = {shard.address: shard for shard in every if not shard.problem}
    yield gauge("shard_up", "1 if the shard can be used.", "shard", {s.address: not s.problem for s in every})
    for name, meaning, attribute in [
        ("shard_memory_bytes", "Memory in use.", "memory"),
        ("shard_max_memory_bytes", "The memory limit, or 0 for none.", "max_memory"),
        ("shard_profiles", "Profiles held.", "profiles"),
        ("shard_durable", "1 if each write is on disk when it returns.", "durable"),
    ]:
        yield gauge(name, meaning, "shard", column(up, attribute))


def datasets() -> Iterator[Metric]:
    sizes: dict[str, float] = {dataset.name: dataset.open().count() for dataset in Dataset.objects.live()}
    yield gauge("dataset_profiles", "Profiles in the dataset.", "dataset", sizes)


def feeds() -> Iterator[Metric]:
    statuses = {dataset.name: status_of(dataset) for dataset in Dataset.objects.live()}
    for name, meaning, attribute in [
        ("feed_backlog", "Messages not yet applied.", "backlog"),
        ("feed_dead_letters", "Messages that could not be applied.", "dead_letters"),
    ]:
        yield gauge(name, meaning, "dataset", column(statuses, attribute))


def jobs() -> Iterator[Metric]:
    counts = dict(Job.objects.order_by().values_list("status").annotate(Count("pk")))
    yield gauge(
        "jobs", "Jobs by status.", "status", {status: counts.get(status, 0) for status in Status.values}
    )
    oldest = Job.objects.filter(status=Status.QUEUED).last()
    waited = (timezone.now() - oldest.created).total_seconds() if oldest else 0
    yield GaugeMetricFamily("meeseeks_job_wait_seconds", "How long the oldest queued job has waited.", waited)
    workers = Worker.all(queue=queue())  # not Worker.count, which includes those long dead
    yield GaugeMetricFamily("meeseeks_workers", "Job workers.", len(workers))


def alerts() -> Iterator[Metric]:
    titles: dict[str, float] = dict.fromkeys(Alert.objects.values_list("title", flat=True), 1)
    yield GaugeMetricFamily("meeseeks_alerts", "Failures that last.", len(titles))
    yield gauge("alert", "1 for each failure that lasts.", "title", titles)


def machine() -> Iterator[Metric]:
    free = shutil.disk_usage(settings.HOME).free
    yield GaugeMetricFamily("meeseeks_disk_free_bytes", "Free on the home folder's disk.", free)
    for newest in backup_folder.backups()[:1]:
        age = newest.age.total_seconds()
        yield GaugeMetricFamily("meeseeks_backup_age_seconds", "The age of the site's newest backup.", age)


class SiteCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        for source in (shards, datasets, feeds, jobs, alerts, machine):
            with suppress(MeeseeksError, redis.RedisError):  # a figure that cannot be read is absent, not 0
                yield from source()
