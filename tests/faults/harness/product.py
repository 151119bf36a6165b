"""The same trials on the product's own processes. Linux only, which says who is at a socket's other end."""

import socket
import struct
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import psutil

from tests.faults import timings
from tests.faults.harness.admin import DIED, Admin
from tests.faults.harness.world import World
from tests.running.installation import eventually, is_alive

JOBS = ("import job", "retype", "move", "export")
# The processes whose requests are the steps of each kind of work.
DOERS = dict.fromkeys(JOBS, ("worker", "job")) | {
    "import": ("import",),
    "feed": ("feed",),
    **dict.fromkeys(("update", "upload", "small export"), ("web",)),
}
# Each fault's victim, and the work that it strikes.
KILLS = {
    "kill `meeseeks import`": ("import", ["import"]),
    "kill a job's process": ("job", JOBS),
    "kill a job's worker": ("worker", JOBS),
    "kill the feed's consumer": ("feed", ["feed"]),
    "kill a web process": ("web", ["update"]),
    "kill `meeseeks up` and every Redis": ("up", [kind for kind in DOERS if kind != "import"]),
}
LATER_SECONDS = 0.02


@dataclass(frozen=True)
class Client:
    process: psutil.Process | None = None
    role: str | None = None


@contextmanager
def kill(role, world, trial):
    """Half of the kills come a moment after their step, among the writes to files and the database."""
    delay = world.random.choice([0, world.random.uniform(0, LATER_SECONDS)])
    trial.victims = [*world.shards, world.queue] if role == "up" else []

    def strike(link, data):
        victim = world.victim(role, link.client)
        world.doomed += [victim, *victim.children(recursive=True)]
        if delay:
            link.send(data)
            time.sleep(delay)
        with world.killing, suppress(psutil.NoSuchProcess):
            victim.kill()
            for server in trial.victims:
                server.kill()
        if not delay:
            link.send(data)

    yield strike


class Product(World):
    faults = {name: partial(kill, role) for name, (role, _) in KILLS.items()}
    reads_a_second = 3
    slack = timings.PRODUCT_SLACK
    delays = (*World.delays, "is still running")  # a request does not wait out a killed writer's lease

    def __init__(self, seed):
        super().__init__(seed)
        self.killing = threading.Lock()
        self.doomed = []  # the killed, and their descendants

    def victim(self, role, client):
        if role == "up":
            return self.worker.up
        return client.process if client.role == role else client.process.parent()

    def restart_if_killed(self):
        if self.worker.up.poll() is not None:
            self._outwait_the_doomed()
            with self.killing:
                for server in [*self.shards, self.queue]:
                    assert server.process.poll() is not None, "`meeseeks up` stopped by itself."
                    server.start()
            self.worker.up = self.worker.site.up()

    def _kinds(self, fault):
        return KILLS[fault][1]

    def _identify(self, connection):
        pid, _, _ = struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        with suppress(psutil.NoSuchProcess, StopIteration):
            process = psutil.Process(pid)
            role = next(word for word in process.cmdline() if word in ("import", "worker", "feed", "web"))
            is_forked = role == "worker" and process.parent().cmdline() == process.cmdline()
            return Client(process, "job" if is_forked else role)
        return Client()

    def _watches(self, trial, client):
        if KILLS[trial.fault][0] == "job":
            return client.role == "job"
        return client.role in DOERS[trial.work.kind]

    def _start_worker(self):
        self.patiently(lambda: self.db.add_fields({"note": "text"}))
        self.worker = Admin(self)

    def _settle(self, trial, outcome, has_struck):
        assert has_struck or not outcome.was_killed, "Work stopped by itself."
        self._outwait_the_doomed()
        self.restart_if_killed()
        eventually(lambda: not self._owes_a_move() and self.worker.has_no_jobs())
        if "export" in trial.work.kind:
            self.worker.try_the_newest_export()

    def _outwait_the_doomed(self):
        """No orphan is left, and nothing that the dead had sent is still on its way."""
        eventually(lambda: not any(map(is_alive, self.doomed)), seconds=20)
        eventually(lambda: not any(client.process in self.doomed for client in self.proxy.clients))
        self.doomed.clear()

    def _owes_a_move(self):
        """One that was killed resumes by itself."""
        query = "SELECT error FROM jobs_job WHERE function LIKE '%.shards.%' ORDER BY id DESC LIMIT 1"
        return any(DIED in error for (error,) in self.worker.site.rows(query))

    def _judge_recovery(self):
        super()._judge_recovery()
        with suppress(AssertionError):
            eventually(lambda: not self._leftovers(), seconds=15)
        assert not self._leftovers(), f"Left behind: {self._leftovers()}"
        assert "Traceback" not in (log := self.worker.site.log.read_text()), log

    def _leftovers(self):
        """Unfinished exports, and files that belong to no finished export and no listed import."""
        site = self.worker.site
        unfinished = [each for each in self.worker.call("exports") if each["status"] == "working"]
        owners = site.rows(
            "SELECT key FROM exports_export WHERE finished UNION SELECT token FROM imports_import"
        )
        folders = [site.home / name for name in ("exports", "uploads", "rejected", "incoming")]
        paths = [path for folder in [*folders, self.folder / "temporary"] for path in folder.glob("*")]
        return unfinished + [path for path in paths if (path.stem,) not in owners]
