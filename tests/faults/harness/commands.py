"""The product's commands, in a process that kills itself at a chosen step and is then forked again."""

import io
import logging
import os
import re
import signal
import sys
import traceback
from dataclasses import dataclass
from importlib import import_module

from django.core.management import CommandError, call_command
from django.db import connection

from audience_site import cli
from meeseeks_core.destinations.services import DESTINATIONS, http
from meeseeks_core.storage.catalog import Catalog
from tests.faults import timings
from tests.faults.harness.worker import PATIENCE, hurry, processes

BATCH = 3
ANSWER_SECONDS = 1
EVENTS = {"os.rename": "file", "os.remove": "file", "http.client.send": "call"}


@dataclass(frozen=True)
class Ending:
    steps: int = 0
    error: str = ""
    was_killed: bool = False


class Steps:
    """One comes before each write to the site's database, a file, a shard's manifest or a service."""

    def __init__(self):
        self.count, self.fatal = 0, None
        sys.addaudithook(lambda event, _: event in EVENTS and self.take(EVENTS[event]))
        connection.execute_wrappers.append(self._execute)
        commit = Catalog.commit

        def committing(*arguments, **named):
            self.take("before the swap")
            result = commit(*arguments, **named)
            self.take("after the swap")
            return result

        Catalog.commit = committing

    def take(self, name):
        self.count += 1
        if self.fatal in (self.count, name):
            os.kill(os.getpid(), signal.SIGKILL)

    def _execute(self, execute, sql, *arguments):
        if sql.startswith(("INSERT", "UPDATE", "DELETE")):
            self.take("row")
        return execute(sql, *arguments)


class Commands:
    def __init__(self, **variables):
        self._pipe, theirs = processes.Pipe()
        self._process = processes.Process(target=_keep_serving, args=(theirs, variables), daemon=True)
        self._process.start()
        theirs.close()

    def run(self, *words, dying_at=None):
        """The first word may be a function instead. `dying_at` is a step's number or name."""
        self._pipe.send((words, dying_at))
        assert self._pipe.poll(PATIENCE), f"It hung: {words}"
        ending = self._pipe.recv()
        assert not re.search("Traceback|went wrong", ending.error), ending.error
        return ending

    def stop(self):
        self._pipe.close()
        self._process.join()


def _keep_serving(pipe, variables):
    """It never calls polars, so that it can fork."""
    for name in [name for name in os.environ if re.match("MEESEEKS_|DATABASE_URL", name)]:
        del os.environ[name]
    os.environ.update(variables)
    cli.set_up()
    for name in ("audience_site.urls", "pandas", "pyarrow.compute", "urllib3"):  # once, for all the forks
        import_module(name)
    _shorten_waits()
    is_successor = False
    while True:
        if not (child := os.fork()):
            _serve(pipe, is_successor)
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
            return
        pipe.send(Ending(was_killed=True))
        is_successor = True


def _shorten_waits():
    hurry(slack=timings.PRODUCT_SLACK)
    logging.disable(logging.WARNING)
    import_module("audience_site.privacy.erasing").CACHES_SECONDS = 0
    http.PAUSES = (0.01,) * len(http.PAUSES)
    for each in DESTINATIONS.values():
        each.batch_size, each.answer_seconds, each.rates = BATCH, ANSWER_SECONDS, {1: 1000}


def _serve(pipe, is_successor):
    from audience_site.jobs.models import Job

    try:
        if is_successor:
            Job.objects.fail()  # as the clock would, once the heartbeat had stopped
        steps = Steps()
        while True:
            words, fatal = pipe.recv()
            steps.count, steps.fatal = 0, fatal
            error = _attempt(*words)
            steps.fatal = None
            pipe.send(Ending(steps.count, error))
    finally:
        os._exit(0)


def _attempt(first, *others):
    try:
        if callable(first):
            first(*others)
        else:
            call_command(first, *map(str, others), stdout=io.StringIO(), stderr=io.StringIO())
    except CommandError as error:
        return str(error)
    except Exception:
        return traceback.format_exc()
    return ""
