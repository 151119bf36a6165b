"""Runs syncs and records the runs. Schedules, pages, the API, commands and erasures all come through here."""

import fcntl
import logging
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from functools import partial

import polars as pl
from django.utils import timezone

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.audiences.gate import policies_of
from audience_site.connections import planning
from audience_site.connections.hooks import ON_ADDED, STALENESS
from audience_site.connections.models import Sync, SyncRun
from audience_site.jobs import alerts, running, schedules
from audience_site.jobs.models import Cancelled, Job
from audience_site.platform import home
from meeseeks_core.destinations import syncing

Outcome = SyncRun.Outcome
log = logging.getLogger(__name__)

RUNS_KEPT = 200
WORKER_SECONDS = 10  # a longer run mostly waits for its destination, so it lets the worker go on
LOST = (
    "The record of whom it has sent is not in this home, as after a restore on another machine, so it cannot "
    "remove anyone. Empty the list at the destination, then run it anyway to start afresh."
)
STILL_GOING = "Opt-outs and erasures are still passed on."


class Paused(mc.BadInput):
    """A run went no further than opt-outs and erasures. One that is forced would."""


def run_job(job: Job, key: str, force: bool = False, again: bool = False) -> None:
    """With `again`, everyone is sent once more."""
    sync = Sync.objects.get(key=key)
    with _turn(sync, partial(job.progress, 0, None, "Waiting for opt-outs to be sent")):
        sync.refresh_from_db()
        record = sync.runs.create()
        run = _run(sync, planning.look, _progress(job, record))
        with _recorded(sync, record, run.report):
            _send(sync, record, run, force=force or sync.is_ending, again=again)
        audit.record(
            job.user, "ran sync", sync, dataset=sync.dataset.name, added=record.added, removed=record.removed
        )
        alerts.clear(_removals_key(sync))
        if sync.is_ending:
            discard(sync)


def pass_on_barred(sync: Sync) -> bool:
    """Removes opt-outs and the erased, and nobody else. False if a run is under way, which does so itself."""
    if sync.has_lost_ledger:
        _raise_alert(sync, LOST)
    elif sync.ledger.exists and not _must_wait(sync):
        try:
            with sync.ledger.locked():
                _remove_barred(sync)
        except syncing.AlreadyRunning:
            return False
        except mc.MeeseeksError as error:
            _raise_alert(sync, str(error))
        except Exception:  # whatever the cause, an admin must learn that opt-outs are not going
            log.exception("Sync %s could not pass on opt-outs", sync.pk)
            _raise_alert(sync, "Something went wrong. The details are in the server's log.")
        else:
            alerts.clear(_removals_key(sync))
    return True


def discard(sync: Sync) -> None:
    """With the addresses that it holds."""
    shutil.rmtree(sync.ledger.folder, ignore_errors=True)
    schedules.clear(sync.schedule_key)
    alerts.clear(_removals_key(sync))
    Sync.objects.filter(pk=sync.pk).delete()


def _send(sync: Sync, record: SyncRun, run: syncing.Run, *, force: bool, again: bool) -> None:
    if sync.has_lost_ledger and not force:
        raise Paused(LOST)
    if not sync.is_ending:
        planning.account(sync, record)
    sync.ledger.open()
    sync.set(has_run=True)
    if again:
        sync.ledger.doubt_everyone()
    if not force and (reason := " ".join(why(sync.dataset) for why in STALENESS).strip()):
        run.remove_barred()
        raise Paused(f"Its data is stale. {reason} {STILL_GOING}")
    try:
        run.send_all(force=force)
    except syncing.TooManyRemovals as error:
        raise Paused(f"{error} {STILL_GOING}") from None


def _remove_barred(sync: Sync) -> None:
    with planning.look_for_barred(sync) as wanted:
        fingerprint, has_rules = planning.fingerprint(wanted), wanted.barred is not None
    if sync.ledger.notes() or (has_rules and fingerprint != sync.checked):
        run = _run(sync, planning.look_for_barred, lambda done, total: None)
        with _recorded(sync, SyncRun(sync=sync, only_barred=True), run.report):
            run.remove_barred()
        sync.set(checked=fingerprint)


def _run(sync: Sync, look: planning.Look, progress: Callable[[int, int], None]) -> syncing.Run:
    def on_added(batch_id: str, ids: pl.Series) -> None:
        for hook in ON_ADDED:
            hook(sync, batch_id, ids)

    destination = sync.destination.open(sync.name, sync.target)
    look_now, turn = partial(look, sync), partial(_turn_to_add, sync)
    return syncing.Run(destination, sync.ledger, look_now, on_added=on_added, progress=progress, turn=turn)


@contextmanager
def _turn_to_add(sync: Sync) -> Iterator[None]:
    """Under a cap a dataset's syncs take turns, or each could give someone their last send."""
    with ExitStack() as stack:
        if not sync.is_exclusion and "capped" in policies_of(sync.dataset):
            lock = stack.enter_context((home.folder("syncs") / f"{sync.dataset.key}.lock").open("w"))
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def _recorded(sync: Sync, record: SyncRun, report: syncing.Report) -> Iterator[None]:
    record.outcome = Outcome.FAILED
    try:
        yield
        record.outcome = Outcome.DONE
    except mc.MeeseeksError as error:
        outcomes = {Paused: Outcome.PAUSED, Cancelled: Outcome.CANCELLED}
        record.outcome, record.problem = outcomes.get(type(error), Outcome.FAILED), str(error)
        if isinstance(error, syncing.DeliveryFailed) and error.wait:
            sync.set(not_before=timezone.now() + timedelta(seconds=error.wait))
        raise
    finally:
        vars(record).update(vars(report), finished=timezone.now())
        if (record.removed or not record.only_barred) and Sync.objects.filter(pk=sync.pk).exists():
            record.save()
            sync.runs.filter(pk__in=list(sync.runs.values_list("pk", flat=True)[RUNS_KEPT:])).delete()


def _progress(job: Job, record: SyncRun) -> Callable[[int, int], None]:
    def progress(done: int, total: int) -> None:
        job.progress(done, total, "Sending")
        if timezone.now() > record.started + timedelta(seconds=WORKER_SECONDS):
            running.waiting.set()

    return progress


@contextmanager
def _turn(sync: Sync, on_wait: Callable[[], None]) -> Iterator[None]:
    with ExitStack() as stack:
        while True:
            try:
                stack.enter_context(sync.ledger.locked())
                break
            except syncing.AlreadyRunning:
                on_wait()
                time.sleep(0.2)
        yield


def _must_wait(sync: Sync) -> bool:
    return sync.not_before is not None and timezone.now() < sync.not_before


def _removals_key(sync: Sync) -> str:
    return f"{sync.schedule_key}:removals"


def _raise_alert(sync: Sync, problem: str) -> None:
    title = f'The sync "{sync}" cannot pass on opt-outs and erasures'
    alerts.report(_removals_key(sync), title, problem, sync.get_absolute_url())
