"""The servers, the worker, the readers and the model, and one trial after another."""

import math
import shutil
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from unittest import mock

import meeseeks_core as mc
from meeseeks_core.reading import warming
from tests.faults.cluster import wait_until
from tests.faults.harness import model
from tests.faults.harness.faults import FAULTS
from tests.faults.harness.model import State, Work
from tests.faults.harness.proxy import Proxy, Trigger
from tests.faults.harness.worker import Worker
from tests.servers import Server

AT_THE_SWAP = 0.25  # the share of faults that are aimed at it
ATOMIC = {*model.WRITES, *model.IMPORTS}
STALLED = ("lost its turn", "stalled while")


@dataclass
class Trial:
    fault: str
    work: Work
    step: float | None
    on_reply: bool
    victims: Sequence[Server] = ()  # the servers that errors may name
    is_full: bool = False
    rival: Work | None = None  # what another process wrote meanwhile

    def __str__(self):
        step = "the swap" if self.step is None else f"step {self.step}"
        return f"{self.fault}, at the {'reply' if self.on_reply else 'request'} of {step} of {self.work.kind}"


def folder_and_servers(stack, count):
    """They go when the stack closes."""
    folder = Path(tempfile.mkdtemp(prefix="mc"))
    stack.callback(shutil.rmtree, folder)
    servers = [Server() for _ in range(count)]
    for server in servers:
        stack.callback(server.remove)
    return folder, servers


class World:
    faults = FAULTS
    reads_a_second = 10
    slack = 1  # for `hurry`
    delays = STALLED

    def __init__(self, seed):
        self.random = Random(seed)
        self.tally = Counter()
        self.state = State({})
        self._steps = {}  # how many each kind of work last took

    def __enter__(self):
        with ExitStack() as stack:
            self.folder, servers = folder_and_servers(stack, 4)
            *self.shards, self.queue = servers
            self.urls = [server.url for server in self.shards]
            self.store = stack.enter_context(mc.Store(self.urls))
            self._fill()
            self.readers = [stack.enter_context(self._connect(size)) for size in (0, 1 << 26)]
            stack.enter_context(mock.patch.object(warming, "LEAST_ROWS", 1))
            self.cache_folder = self.folder / "cache"
            self.readers.append(self._connect(1 << 26, cache_folder=self.cache_folder))
            stack.callback(lambda: self.readers[-1].close())
            self.proxy = Proxy(servers, self._identify)
            stack.callback(self.proxy.close)
            self._start_worker()
            stack.callback(lambda: self.worker.stop())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def strike(self, fault, kind=None, share=None):
        """Tries work after work until the fault has really struck one, `share` of the way through."""
        while True:
            work = Work.draw(self.random, kind or self.random.choice(self._kinds(fault)))
            trial = Trial(fault, work, self._step_of(work.kind, share), self._toss())
            try:
                if self._try(trial):
                    return
            except Exception as error:
                error.add_note(f"In the trial: {trial}")
                raise

    def write(self):
        work = Work.draw(self.random, "update")
        self.patiently(lambda: self.db.update_many(work.profiles))
        return work

    def write_and_settle(self):
        self.state = self.write().applied_to(self.state)

    def patiently(self, action):
        """With leases this short, a busy machine can cost a writer its turn."""
        for _ in range(20):
            try:
                return action()
            except (mc.WriteFailed, mc.SnapshotExpired) as error:
                assert any(words in str(error) for words in STALLED), error
        return action()

    def _step_of(self, kind, share):
        if kind not in self._steps:
            return math.inf  # a rehearsal, to count them
        if share:
            return int(share * self._steps[kind])
        if self.random.random() < AT_THE_SWAP and kind not in model.READS:
            return None
        return self.random.randrange(self._steps[kind])

    def _toss(self):
        return self.random.random() < 0.5

    def _connect(self, cache_bytes, **options):
        return mc.connect(self.urls, model.DATASET, cache_bytes=cache_bytes, **options)

    def restart_the_warmed_reader(self):
        self.readers.pop().close()
        self.readers.append(self._connect(1 << 26, cache_folder=self.cache_folder))
        self.patiently(self.readers[-1].warm)

    def _fill(self):
        self.db = self.patiently(lambda: self.store.open(model.DATASET, spec=model.SPEC))
        self.patiently(lambda: self.db.index_many({"id": id} for id in model.IDS))
        self.patiently(lambda: self.db.save_list("chosen", []))
        self.ranking = list(self.db.sample(None, len(model.IDS), seed=model.SEED))
        self.state = State({id: {} for id in model.IDS})
        self.write_and_settle()
        [self.home] = [
            self.shards[self.urls.index(each.address)] for each in self.store.shards() if each.home
        ]

    def _kinds(self, fault):
        return model.KINDS

    def _identify(self, connection):
        return "the worker"

    def _watches(self, trial, client):
        return True

    def _start_worker(self):
        *urls, feed_url = (f"{url}?socket_timeout=0.5" for url in self.proxy.urls)
        self.worker = Worker(urls, feed_url, self.folder)

    def _try(self, trial):
        self.patiently(self.readers[-1].warm)
        if trial.work.kind == "feed":
            with mc.Feed(self.db, self.queue.url) as feed:
                feed.apply_batch()  # seeing it empty shows that what follows is newer than any erasure
        with self.faults[trial.fault](self, trial) as action, self._reading() as readings:
            trigger = Trigger(trial.step, trial.on_reply, action, partial(self._watches, trial))
            self.proxy.arm(trigger)
            if trial.work.kind == "feed":
                self.queue.client.rpush(f"meeseeks:feed:{model.DATASET}", *trial.work.messages())
            outcome = self.worker.do(trial.work)
            ended, steps = time.monotonic(), self.proxy.steps
            self.proxy.arm(None)
            has_struck = trigger.retire()
            self._settle(trial, outcome, has_struck)
        if outcome.result == "finished":
            self._steps[trial.work.kind] = steps
        self._judge(trial, outcome, ended, readings, has_struck)
        return has_struck

    def _settle(self, trial, outcome, has_struck):
        if outcome.was_killed or (has_struck and trial.fault == "kill the worker"):
            self.worker.stop()
            wait_until(lambda: not self.proxy.clients)
            self._start_worker()

    @contextmanager
    def _reading(self):
        """Gives a list that fills with (start, end, answer or error), from each reader."""
        readings, stop, pauses = [], threading.Event(), Random()

        def read(db):
            is_last = False
            while not is_last:
                is_last, began = stop.wait(pauses.expovariate(self.reads_a_second)), time.monotonic()
                try:
                    answer = model.observe(db)
                except Exception as error:
                    answer = error
                readings.append((began, time.monotonic(), answer))

        threads = [threading.Thread(target=read, args=(db,)) for db in self.readers]
        for thread in threads:
            thread.start()
        try:
            yield readings
        finally:
            stop.set()
            for thread in threads:
                thread.join()

    def _judge(self, trial, outcome, ended, readings, has_struck):
        work, final = trial.work, self._stored_state()
        if outcome.error:
            self._judge_error(trial, *outcome.error, of_worker=True)
        is_acknowledged = outcome.result == "finished" and work.kind != "feed"
        is_refused = outcome.result == "error" and work.kind in ATOMIC
        possible = list(self._histories(trial))
        histories = [
            states
            for states, is_applied in possible
            if states[-1] == final and (not is_refused if is_applied else not is_acknowledged)
        ]
        assert histories, (
            f"A write was lost, half applied or applied though refused. Outcome: {outcome.error}"
        )
        if outcome.answer is not None:
            assert any(outcome.answer == state.people for states in histories for state in states), "Bad file"
        self._judge_readings(trial, readings, histories, ended if is_acknowledged else None)
        self.state = final
        if work.kind == "feed":
            self._finish_feed([states[-1] for states, is_applied in possible if is_applied])
        self._judge_recovery()
        if has_struck:
            self.tally.update([("fault", trial.fault, outcome.result), ("work", work.kind)])
            self.tally["at the swap"] += trial.step is None

    def _histories(self, trial):
        """Each order in which things may have happened, and whether the work is in it."""
        rivals = [trial.rival] if trial.rival else []
        writes = trial.work.writes()
        for made in range(len(writes) + 1):
            for place in range(made + 1):
                states = [self.state]
                for work in (*writes[:place], *rivals, *writes[place:made]):
                    states.append(work.applied_to(states[-1]))
                yield states, made == len(writes)

    def _judge_error(self, trial, name, message, *, of_worker):
        causes = [*self.delays, "Timeout"]
        for victim in trial.victims:
            causes += [str(victim.folder), f'"{model.DATASET}" is damaged']
        if of_worker and trial.is_full and trial.work.kind not in ("delete", *model.READS):
            causes.append("is full")
        if of_worker and trial.fault.startswith("cut"):
            causes.append("proxy.sock")
        assert name != "Unforeseen", message
        assert any(cause in message for cause in causes), f"An error without its cause: {name}: {message}"

    def _judge_readings(self, trial, readings, histories, acknowledged):
        answers = []
        for began, ended, answer in readings:
            if isinstance(answer, mc.StorageError):
                self._judge_error(trial, type(answer).__name__, str(answer), of_worker=False)
                self.tally["read errors"] += 1
            elif isinstance(answer, Exception):
                raise answer
            else:
                answers.append((began, ended, answer))
        fits = (self._fits(answers, states, acknowledged, trial) for states in histories)
        assert any(fits), "An answer was not right for any moment of its call."
        self.tally["answers"] += len(answers)

    def _fits(self, answers, states, acknowledged, trial):
        """Whether each answer is of a state no older than any that had been seen when its call began."""
        expected = [state.answers(self.ranking) for state in states]
        seen = [(acknowledged, len(states) - 1 - bool(trial.rival))] if acknowledged else []
        for began, ended, answer in sorted(answers, key=lambda each: each[0]):
            oldest = max((place for when, place in seen if when < began), default=0)
            if answer not in expected[oldest:]:
                return False
            seen.append((ended, expected.index(answer, oldest)))
        return True

    def _stored_state(self):
        def read():
            with self._connect(1 << 26) as db, db.snapshot() as view:
                people = model.people_in(view.sample(None, 1000, seed=1, fields=list(model.SPEC)))
                assert len(people) == view.count(), "Someone is stored twice."
                return State(people, self._list_of(db, view))

        return self.patiently(read)

    def _list_of(self, db, view):
        """An erased entry has no text, so those are found by asking what a removal would do."""
        spelled = set(*view.list_entries("chosen"))
        hidden = self.state.chosen - spelled
        erased = {id for id in hidden if db.remove_from_list("chosen", [id], dry_run=True).changed}
        assert len(spelled | erased) == view.lists[0].size
        return frozenset(spelled | erased)

    def _finish_feed(self, allowed):
        with mc.Feed(self.db, self.queue.url) as feed:
            wait_until(lambda: not (self.patiently(feed.apply_batch) or feed.status().backlog))
        before, self.state = self.state, self._stored_state()
        assert self.state in allowed, "The feed lost a batch."
        assert before == self.state or before not in allowed, "The feed applied a batch twice."

    def _judge_recovery(self):
        """With no repair, the worker's own `db` reads the truth, and nothing is damaged."""
        for _ in range(20):
            outcome = self.worker.do(Work("observe"))
            if not (outcome.error and "Timeout" in outcome.error[1]):
                break
        assert outcome.answer == self.state.answers(self.ranking), outcome.error
        assert self.store.check().problems == []
