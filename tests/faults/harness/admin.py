"""Does the work as an admin would, through the pages, the API and the commands of a real `meeseeks up`."""

import json
import signal
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

import polars as pl
import redis

import meeseeks_core as mc
from tests.faults.harness import model
from tests.faults.harness.worker import Outcome
from tests.running.installation import ROOT, Installation, Visitor, eventually

PASSWORD = "harness-4c1e"
DIED = "stopped before it finished"
UNKNOWN = "may or may not have been applied"


class Stopped(Exception):
    """The work did not finish. Its argument is the outcome."""


class Admin:
    def __init__(self, world):
        self.world = world
        *urls, jobs_url = world.proxy.urls
        (world.folder / "temporary").mkdir()
        self.site = Installation(
            world.folder,
            PYTHONPATH=f"{Path(__file__).with_name('hurried')}:{ROOT}",
            TMPDIR=str(world.folder / "temporary"),
            MEESEEKS_SHARDS=" ".join(urls),
            MEESEEKS_JOBS_URL=jobs_url,
            MEESEEKS_ADMIN_PASSWORD=PASSWORD,
        )
        self.up = self.site.up("--no-demo")
        self.token = self.site.output("token", "admin").strip()
        self.visitor = Visitor(self.site.port).sign_in(PASSWORD)

    def do(self, work):
        try:
            return Outcome(getattr(self, "_" + work.kind.replace(" ", "_"))(work))
        except Stopped as stopped:
            return stopped.args[0]
        except (OSError, HTTPException, mc.ShardUnavailable):  # no reply
            return Outcome(was_killed=True)

    def stop(self):
        self.site.stop()

    def call(self, path, body=None, method=None):
        status, reply = self.visitor.call(self.token, f"{model.DATASET}/{path}", body, method)
        if status >= 300:
            raise failure(reply["detail"])
        return reply

    def download(self, export):
        path = f"/api/datasets/{model.DATASET}/exports/{export}/files/0"
        status, text = self.visitor.get(path, Authorization=f"Bearer {self.token}")
        if status != 200:
            raise failure(text)
        return model.people_in(map(json.loads, text.splitlines()))

    def try_the_newest_export(self):
        [(export,)] = self.site.rows("SELECT max(id) FROM exports_export WHERE k IS NULL")
        with suppress(Stopped):
            assert self.download(export) == self.world.state.people, "Part of a file was offered."

    def _update(self, work):
        self.call("profiles", {"profiles": work.profiles}, "PATCH")

    def _feed(self, work):
        def is_applied():
            with suppress(redis.ConnectionError):
                return not any(map(self.world.queue.client.keys, ("meeseeks:feed:*", "meeseeks:feed-*:held")))

        self._wait(is_applied)

    def _import(self, work):
        (self.site.folder / "people.csv").write_bytes(as_csv(work))
        result = self.site.run("import", "people.csv", "--dataset", model.DATASET, "--id", "id")
        if result.returncode:
            was_killed = result.returncode == -signal.SIGKILL
            raise Stopped(Outcome(was_killed=True)) if was_killed else failure(result.stderr)

    def _upload(self, work):
        status, page = self.visitor.upload("/imports/new/", as_csv(work), dataset=model.DATASET)
        if status != 200:
            raise failure(page)

    def _import_job(self, work):
        self._upload(work)
        [(record,)] = self.site.rows("SELECT max(id) FROM imports_import")
        check = self._job(f"/imports/{record}/choose/", id_column="id", standard_missing="on")
        self._job(f"/imports/{record}/apply/", check=check)

    def _retype(self, work):
        field = self.world.db.spec.field("plan")
        kind = "tags" if field.kind == "category" else "category"
        self._job(f"/data/{model.DATASET}/fields/{field.id}/", name="plan", kind=kind, do="apply")
        assert self.world.db.spec.field("plan").kind == kind

    def _move(self, work):
        shard = [each.id for each in self.world.store.shards() if not each.home][work.shard]
        self._undrain()
        self._job("/shards/change/", action="drain", shard=shard)
        self._undrain()
        self._job("/shards/change/", action="rebalance")

    def _undrain(self):
        for shard in self.world.store.shards():
            if shard.draining:
                self.visitor.post("/shards/change/", action="undrain", shard=shard.id)

    def _small_export(self, work):
        return self._export(work, fields=list(model.SPEC))

    def _export(self, work, fields=(*model.SPEC, "note")):
        export = self.call("exports", {"query": None, "format": "jsonl", "fields": fields})["id"]

        def is_over():
            self.try_the_newest_export()
            return self.call(f"exports/{export}")["status"] != "working"

        self._wait(is_over)
        return self.download(export)

    def _observe(self, work):
        counts = [self.call("count", {"query": query})["count"] for query in model.QUERIES]
        ids = self.call("sample", {"query": "plan = gold", "k": 15, "seed": model.SEED})["ids"]
        return counts, [(id, self.world.db.fetch(id).get("spend")) for id in ids]

    def _job(self, path, **form):
        """Posts a form that starts a job, and waits for the job."""
        [(last,)] = self.site.rows("SELECT coalesce(max(id), 0) FROM jobs_job")
        _, page = self.visitor.post(path, **form)
        self._wait(self.has_no_jobs)
        jobs = self.site.rows("SELECT id, status, error FROM jobs_job WHERE id > ? ORDER BY id", last)
        assert jobs, page
        id, status, error = jobs[0]
        if status != "done":
            raise failure(error)
        return id

    def has_no_jobs(self):
        return not self.site.rows("SELECT id FROM jobs_job WHERE status IN ('queued', 'running')")

    def _wait(self, condition):
        eventually(lambda: self.world.restart_if_killed() or condition())


def as_csv(work):
    """With a row that is rejected, so that there is a file of those too."""
    return pl.DataFrame([*work.profiles, {"plan": "gold", "spend": 2}]).write_csv().encode()


def failure(message):
    name = "OutcomeUnknown" if UNKNOWN in message else "StorageError"
    return Stopped(Outcome(was_killed=True) if DIED in message else Outcome(error=(name, message)))
