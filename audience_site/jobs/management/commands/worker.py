import os
import threading
import time
from importlib import import_module
from types import FrameType
from typing import Any

import redis
import rq
from django.conf import settings
from django.db import connections
from rq.worker import WorkerStatus

from audience_site.jobs.models import Job
from audience_site.jobs.running import queue, waiting
from audience_site.platform import commands

WORKER_TTL = 30  # rq counts a worker that has ended for a minute longer than this
WATCH_SECONDS = 0.2
MOST_SET_ASIDE = 8  # each is a process


class Command(commands.Command):
    help = "Without `up`: run jobs, one at a time, setting aside those that wait for a dataset."

    def handle(self, **options: Any) -> None:
        import_module(settings.ROOT_URLCONF)  # once here, not in each job's own process
        jobs = queue()
        connection = redis.Redis.from_url(settings.JOBS_URL)  # its own, since rq lengthens the timeout
        worker = Worker(
            jobs.name,
            connection=connection,
            serializer=jobs.serializer,
            worker_ttl=WORKER_TTL,
            work_horse_killed_handler=fail,
        )
        worker.work(logging_level="WARNING")


class Worker(rq.Worker):
    """A job that must wait for a dataset keeps its process and its place in line, but not the worker."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.set_aside: dict[int, rq.job.Job] = {}  # by process ID

    def execute_job(self, job: rq.job.Job, queue: rq.Queue) -> None:
        self.job = job
        self.listening, self.telling = os.pipe()
        try:
            super().execute_job(job, queue)
        finally:
            os.close(self.listening)

    def monitor_work_horse(self, *arguments: Any) -> None:
        os.close(self.telling)
        super().monitor_work_horse(*arguments)

    def wait_for_horse(self) -> Any:
        """The pipe gives a byte when the job waits, and nothing when its process ends."""
        if os.read(self.listening, 1) and len(self.set_aside) < MOST_SET_ASIDE:
            self.set_aside[self.horse_pid] = self.job
            return self.horse_pid, os.EX_OK, None
        return super().wait_for_horse()

    def heartbeat(self, *arguments: Any, **options: Any) -> None:
        super().heartbeat(*arguments, **options)
        self.reap(os.WNOHANG)

    def teardown(self) -> None:
        self.reap()
        super().teardown()  # type: ignore[no-untyped-call]

    def reap(self, flags: int = 0) -> None:
        for pid in list(self.set_aside):
            if os.waitpid(pid, flags)[0]:
                fail(self.set_aside.pop(pid))  # unless it has ended

    def subscribe(self) -> None:
        """We send rq no commands, and stopping the thread that listens for them can take it a minute."""

    def request_stop(self, signum: int, frame: FrameType | None) -> None:
        """rq would end an idle worker by raising an exception, which redis-py sometimes swallows."""
        if self.get_state() != WorkerStatus.BUSY:
            self.reap()
            os._exit(0)
        super().request_stop(signum, frame)  # type: ignore[no-untyped-call]

    def main_work_horse(self, job: rq.job.Job, queue: rq.Queue) -> None:
        self.set_aside = {}
        threading.Thread(target=self.tell_of_waiting, daemon=True).start()
        threading.Thread(target=self.end_with_the_worker, args=[job], daemon=True).start()
        super().main_work_horse(job, queue)

    def tell_of_waiting(self) -> None:
        waiting.wait()
        os.write(self.telling, b".")

    def end_with_the_worker(self, job: rq.job.Job) -> None:
        """rq gives a job's process a group of its own, and would let it run on."""
        while os.getppid() == self.pid:
            time.sleep(WATCH_SECONDS)
        try:
            fail(job)
        finally:
            os._exit(1)


def fail(killed: rq.job.Job, *_: object) -> None:
    Job.objects.fail(pk=killed.args[0])
    connections.close_all()  # a connection must not be shared with the next fork
