"""Erasing a person from a dataset, and from everything that the site keeps about it."""

import time
from collections import Counter
from collections.abc import Callable, Iterable

import polars as pl
from django.conf import settings
from django.db import DatabaseError, connection
from django.utils import timezone

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.connections.erasure import tell, told
from audience_site.connections.sources.models import Source
from audience_site.datasets.holders import HOLDERS
from audience_site.datasets.models import Dataset
from audience_site.datasets.uses import all_uses
from audience_site.jobs.models import Job
from audience_site.jobs.running import start
from audience_site.platform import engine, home
from audience_site.privacy.models import Erasure
from meeseeks_core import limits

Step = Callable[[int, int, str], None]

NEVER_REACHED = (
    "Earlier backups, and files that were downloaded or exported to a path.",
    "Other datasets, other people's profiles that mention this person, and an address that they share.",
    "The cache of a program of yours that uses the library, until it next reads this dataset.",
    "The systems that send you data: a later import or feed message can add the person again.",
)
NOBODY = "Nobody in the dataset had this ID, email address or phone number."
CACHES_SECONDS = 2 * engine.FORGETTING_SECONDS  # by when every process has emptied its cache
_STEPS = 5


def checked(text: str) -> str:
    limits.enforce(len(text.encode(errors="replace")), limits.ID_BYTES, "bytes in an ID")
    if "\0" in text:
        raise mc.BadInput("An ID cannot hold a null character.")
    if not text.strip():
        raise mc.BadInput("Give the ID, email address or phone number of the person to erase.")
    return text.strip()


def request(dataset: Dataset, person: str, user: User | None, traces: Iterable[str] = ()) -> Erasure:
    """Recorded before the person is deleted, since their addresses cannot be learned afterwards."""
    db, person = dataset.open(), checked(person)
    erasure = dataset.erasures.filter(person=person).first() or Erasure(dataset=dataset, person=person)
    erasure.was_found = erasure.was_found or db.fetch(person) is not None
    as_phone = [] if erasure.was_found else _as_phone(person, db.spec)
    erasure.user, erasure.traces = user, db.note_erasure(person, traces=[*erasure.traces, *traces, *as_phone])
    erasure.save()
    audit.record(user, "began erasure", erasure, dataset=dataset.name)
    return erasure


def _as_phone(text: str, spec: mc.Spec) -> list[str]:
    """For a text that is nobody's ID."""
    is_digits = not any(map(str.isalpha, text))
    return mc.international(pl.Series([text]), spec.country).drop_nulls().to_list() if is_digits else []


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
        erasure.save(update_fields=["person", "traces", "was_found", "done", "unreached"])
    rewrite_database()
    erasure.finished = timezone.now()
    erasure.save(update_fields=["finished"])
    audit.record(erasure.user, "finished erasure", erasure, dataset=erasure.dataset.name)


def erase_again(dataset: Dataset, people: mc.Traces) -> None:
    """From what a restore has brought back. The engine has already left out their profiles."""
    if _ask_holders(dataset, people, writing_to_shards=True).total():
        dataset.open().erase_from_lists(people)
        _remove_snapshots()
    _ask_holders(dataset, people, writing_to_shards=False)
    rewrite_database()


def rewrite_database() -> None:
    """SQLite keeps old text in its log, and in the free space of its pages."""
    if connection.vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("VACUUM")
            is_blocked, _, _ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_blocked:
            raise DatabaseError("a long read is keeping its log from being emptied")


def _erase_everywhere(erasure: Erasure, step: Step) -> None:
    dataset, db = erasure.dataset, erasure.dataset.open()
    own_id, *addresses = db.note_erasure(erasure.person, traces=erasure.traces)
    person = mc.Traces([own_id], addresses, db.spec)
    step(0, _STEPS, "Applying the feed's backlog, and searching audiences")
    counts = _ask_holders(dataset, person, writing_to_shards=True)
    step(1, _STEPS, "Rewriting the stored profiles")
    stored = db.erase(own_id, traces=addresses)
    caches_emptied = time.monotonic() + CACHES_SECONDS
    step(2, _STEPS, "Searching uploads, exports, dead letters and logs")
    counts += _ask_holders(dataset, person, writing_to_shards=False)
    step(3, _STEPS, "Telling destinations")
    elsewhere = tell(dataset)
    step(4, _STEPS, "Rewriting the feed's files")
    erasure.unreached = [
        *elsewhere,
        *_still_mentioning(dataset, person),
        *stored.unreached,
        *mc.rewrite_files_at(settings.JOBS_URL),
        *NEVER_REACHED,
    ]
    _remove_snapshots()
    if connection.vendor != "sqlite":
        erasure.unreached.append("The site database's old row versions and logs, until it has recycled them.")
    time.sleep(max(caches_emptied - time.monotonic(), 0))
    erasure.done = _sentences(erasure.was_found or bool(stored.rows), stored, counts)
    erasure.was_found = erasure.done != [NOBODY]
    erasure.done += told(dataset)


def _ask_holders(dataset: Dataset, person: mc.Traces, *, writing_to_shards: bool) -> Counter[str]:
    counts = Counter[str]()
    for each in sorted(HOLDERS, key=lambda holder: holder.is_last):
        if each.writes_to_shards == writing_to_shards:
            counts[each.counted_as] += each.remove(dataset, person)
    return counts


def _still_mentioning(dataset: Dataset, person: mc.Traces) -> list[str]:
    """Such as a test of a number, which may equal their ID or phone by chance."""
    uses = (person.redact(str(use)) for use in all_uses(dataset) if person.is_in(str(use.query)))
    filters = {
        each.name: f"{each.query} {each.options.get('where', '')}"
        for each in Source.objects.filter(dataset=dataset)
    }
    # What these leave out of an import cannot be worked out here, so they are not rewritten.
    sources = (person.redact(f'the source "{name}"') for name, text in filters.items() if person.is_in(text))
    return [f"A condition in {use} mentions the person. Change it or delete it." for use in (*uses, *sources)]


def _remove_snapshots() -> None:
    """The built-in servers never read one, and it would outlast a dataset that is deleted later."""
    for path in home.folder("redis").glob("*/dump.rdb"):
        path.unlink(missing_ok=True)


def _sentences(had_profile: bool, stored: mc.ErasureReport, counts: Counter[str]) -> list[str]:
    profile = "The profile and its earlier versions are gone from the shards and their files."
    lists = [f"Lists that still match the person, without spelling them out: {', '.join(stored.lists)}."]
    return [
        profile if had_profile else NOBODY,
        *(lists if stored.lists else ()),
        *(f"{what}: {n:,}." for what, n in counts.items() if n),
    ]
