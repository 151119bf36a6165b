"""Starts jobs from any process, and runs them in a worker."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import redis
import rq
from django.db import DatabaseError, close_old_connections, connection, transaction
from django.utils import timezone
from django.utils.module_loading import import_string
from rq.serializers import JSONSerializer

from audience_site.accounts.models import User
from audience_site.jobs.models import HEARTBEAT_SECONDS, Cancelled, Job, Status, path_of, running_job
from audience_site.platform import disk
from audience_site.platform.engine import jobs_redis
from meeseeks_core import BadInput, MeeseeksError, write_options
from meeseeks_core.common.background import in_background

WAITING = "Waiting for an earlier write to this dataset"
SLOW_SECONDS = 10

log = logging.getLogger(__name__)
waiting = threading.Event()  # set once this process's job has had to wait, as for a dataset


def queue() -> rq.Queue:
    return rq.Queue("meeseeks", connection=jobs_redis(), serializer=JSONSerializer)


def start(function: Callable[..., Any], title: str, user: User | None, /, **arguments: Any) -> Job:
    """Has a worker call `function(job, **arguments)`. The arguments and the result are JSON."""
    job = Job.objects.create(title=title, user=user, function=path_of(function), arguments=arguments)
    transaction.on_commit(lambda: enqueue(job))
    return job


def enqueue(job: Job) -> None:
    """Safe to repeat, and to fail: a job is claimed once, and one that is left waiting is offered again."""
    try:
        queue().enqueue(run, job.pk, job_timeout=-1, result_ttl=0, failure_ttl=3600)
    except redis.RedisError as error:
        log.warning("Job %s will wait until the queue is back: %s", job.pk, error)


def run(job_id: int) -> None:
    row = Job.objects.filter(pk=job_id)
    if row.filter(status=Status.QUEUED).update(status=Status.RUNNING, heartbeat=timezone.now()):
        job = row.get()
        with in_background(partial(beat, job)), working_on(job):
            outcome = attempt(job)
        row.update(finished=timezone.now(), **outcome)


def attempt(job: Job) -> dict[str, Any]:
    try:
        result = import_string(job.function)(job, **job.arguments)
    except Cancelled:
        return {"status": Status.CANCELLED if job.row(stopping=True).exists() else Status.FAILED}
    except (MeeseeksError, OSError) as error:
        # A complaint about the input may quote personal data, which must stay out of the log.
        log.warning("Job %s failed: %s", job.pk, "bad input" if isinstance(error, BadInput) else error)
        return {"status": Status.FAILED, "error": disk.explain(error)}
    except MemoryError:
        return {"status": Status.FAILED, "error": "The server ran out of memory."}
    except Exception:
        log.exception("Job %s failed", job.pk)
        return {
            "status": Status.FAILED,
            "error": "Something went wrong. The details are in the server's log.",
        }
    return {"status": Status.DONE, "result": result, "error": ""}


@contextmanager
def working_on(job: Job) -> Iterator[None]:
    def wait_in_line(seconds: float) -> None:
        if seconds > 1:
            job.progress(0, None, WAITING)  # where it can be cancelled
            waiting.set()

    token = running_job.set(job.pk)
    try:
        with write_options(on_wait=wait_in_line):
            yield
    finally:
        running_job.reset(token)


@contextmanager
def freeing_the_worker() -> Iterator[None]:
    """For work that may wait long for another server, which must not hold up opt-outs and exports."""
    timer = threading.Timer(SLOW_SECONDS, waiting.set)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def beat(job: Job, over: threading.Event) -> None:
    while not over.wait(HEARTBEAT_SECONDS):
        close_old_connections()
        with suppress(DatabaseError):
            job.row().update(heartbeat=timezone.now())
    connection.close()
