import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.utils import timezone

import meeseeks_core as mc
from audience_site.campaigns import experiments, membership, results
from audience_site.campaigns.models import SentBatch
from audience_site.datasets.models import Dataset
from audience_site.jobs.periodic import every
from audience_site.platform import limits

EXACT_DAYS = 3  # older records are known only by their day
OWN_LOG = re.compile(r"(members|entered|left|split) #\d+|experiment [0-9a-f]{32}")

log = logging.getLogger(__name__)


@every(timedelta(hours=1))
def record_membership() -> None:
    for dataset in Dataset.objects.live():
        for audience in dataset.audiences.exclude(tracking=None):
            with _on_its_own(f"Audience {audience.pk}"):
                membership.record(audience)


@every(timedelta(hours=12))
def follow_experiments() -> None:
    recent = timezone.now() - timedelta(limits.HISTORY_DAYS)
    for dataset in Dataset.objects.live():
        for experiment in experiments.running(dataset):
            with _on_its_own(f"Experiment {experiment.pk}"):
                if not experiments.is_starting(experiment):
                    experiments.enrol(experiment)
        for experiment in dataset.experiments.exclude(ended__lt=recent):
            with _on_its_own(f"Experiment {experiment.pk}"):
                results.note_rates(experiment)


@every(timedelta(days=1))
def tidy_logs() -> None:
    SentBatch.objects.filter(created__lt=timezone.now() - timedelta(EXACT_DAYS)).delete()
    for dataset in Dataset.objects.live():
        with _on_its_own(f"Dataset {dataset.pk}"):
            _tidy(dataset)


def _tidy(dataset: Dataset) -> None:
    db = dataset.open()
    with db.snapshot() as snapshot:  # first: a log is written only after the row that owns it
        logs, today = snapshot.logs, snapshot.today
    tracked = [membership.logs_of(each) for each in dataset.audiences.exclude(tracking=None)]
    owned = {*dataset.experiments.values_list("log", flat=True), *(name for own in tracked for name in own)}
    for name in filter(OWN_LOG.fullmatch, logs - owned):
        db.drop_records(name)
    for name in (mc.SENDS, *(name for _, *moves in tracked for name in moves)):
        db.drop_records(name, today - timedelta(limits.HISTORY_DAYS))
        db.merge_records(name, today - timedelta(EXACT_DAYS))


@contextmanager
def _on_its_own(what: str) -> Iterator[None]:
    """Its own page says what is broken, and the others must not wait for it."""
    try:
        yield
    except (mc.BadInput, mc.DataDamaged) as error:
        log.warning("%s could not be recorded: %s", what, type(error).__name__)
