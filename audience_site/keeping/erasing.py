"""Erasing a person from a dataset, and from everything that the site keeps about it."""

import time
from collections.abc import Callable, Iterable

from django.conf import settings
from django.db import connection
from django.utils import timezone

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.datasets import engine
from audience_site.datasets.changes import previews
from audience_site.datasets.models import Dataset
from audience_site.exports.files import purge_person
from audience_site.feed.feeds import open_feed
from audience_site.imports.erasure import purge
from audience_site.jobs.models import Job
from audience_site.jobs.running import start
from audience_site.keeping import scrubbing
from audience_site.keeping.models import Erasure
from meeseeks_core import limits

Step = Callable[[int, int, str], None]

NEVER_REACHED = (
    "Earlier backups, and files that were downloaded or exported to a path.",
    "Other datasets, and other people's profiles that mention this person.",
    "The cache of a program of yours that uses the library, until it next reads this dataset.",
    "The systems that send you data: a later import or feed message can add the person again.",
)
_STEPS = 4


def request(dataset: Dataset, person: str, user: User | None, traces: Iterable[str] = ()) -> Erasure:
    """Recorded before the person is deleted, since their addresses cannot be learned afterwards."""
    limits.enforce(len(person.encode(errors="replace")), limits.ID_BYTES, "bytes in an ID")
    if "\0" in person:
        raise mc.BadInput("An ID cannot hold a null character.")
    db, person = dataset.open(), person.strip()
    found = [*db.traces(person), *traces]
    erasure = dataset.erasures.filter(person=person).first() or Erasure(dataset=dataset, person=person)
    erasure.user, erasure.traces = user, sorted({*erasure.traces, *found})
    erasure.was_found = erasure.was_found or db.fetch(person) is not None
    erasure.save()
    audit.record(user, "began erasure", erasure, dataset=dataset.name)
    return erasure


def start_job(erasure: Erasure) -> None:
    if not erasure.is_busy:
        erasure.job = start(run_job, str(erasure), erasure.user, erasure_id=erasure.pk)
        erasure.attempts += 1
        erasure.save(update_fields=["job", "attempts"])


def run_job(job: Job, erasure_id: int) -> None:
    carry_out(Erasure.objects.get(pk=erasure_id), job.progress)


def carry_out(erasure: Erasure, step: Step) -> None:
    """Safe to repeat after an interruption at any point."""
    if erasure.person:
        _erase_everywhere(erasure, step)
        erasure.person, erasure.traces = "", []
        erasure.save(update_fields=["person", "traces", "done", "unreached"])
    scrubbing.rewrite_database()
    erasure.finished = timezone.now()
    erasure.save(update_fields=["finished"])
    audit.record(erasure.user, "finished erasure", erasure, dataset=erasure.dataset.name)


def _erase_everywhere(erasure: Erasure, step: Step) -> None:
    dataset, person, db = erasure.dataset, erasure.person, erasure.dataset.open()
    traces = sorted({*erasure.traces, *db.traces(person)})
    step(0, _STEPS, "Rewriting the stored profiles")
    audiences = scrubbing.move_into_lists(dataset, traces, str(erasure))
    lists = scrubbing.rename_lists(dataset, traces)  # first, so that the shards' files forget the old names
    stored = db.erase(person, traces=traces)
    caches_emptied = time.monotonic() + 2 * engine.FORGETTING_SECONDS
    step(1, _STEPS, "Searching uploads and exports")
    counts = {
        "Stored exports deleted": purge_person(dataset, person, traces),
        "Uploads and files of rejected rows cleared": purge(dataset, traces),
    }
    step(2, _STEPS, "Clearing the feed's dead letters")
    with open_feed(dataset) as feed:
        counts["Dead letters discarded"] = feed.purge_dead_letters(traces)
    unreached = [*stored.unreached, *mc.rewrite_files_at(settings.JOBS_URL), *NEVER_REACHED]
    step(3, _STEPS, "Clearing the logs")
    previews(dataset).delete()
    counts["Audiences that named the person, and now use a list"] = audiences
    counts["Lists renamed"] = lists
    counts["Entries cleared in the audit log and other records"] = scrubbing.scrub_records(dataset, traces)
    if connection.vendor != "sqlite":
        unreached.append("The site database's old row versions and logs, until it has recycled them.")
    time.sleep(max(caches_emptied - time.monotonic(), 0))
    erasure.done, erasure.unreached = _sentences(erasure, stored, counts), unreached


def _sentences(erasure: Erasure, stored: mc.ErasureReport, counts: dict[str, int]) -> list[str]:
    if erasure.was_found or stored.rows:
        profile = "The profile and its earlier versions are gone from the shards and their files."
    else:
        profile = "Nobody in the dataset had this ID."
    lists = [f"Lists that still match the person, without spelling them out: {', '.join(stored.lists)}."]
    return [
        profile,
        *(lists if stored.lists else ()),
        *(f"{what}: {n:,}." for what, n in counts.items() if n),
    ]
