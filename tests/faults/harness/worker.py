"""The process whose work the faults strike. It keeps one `db` for as long as it lives."""

import io
import logging
import multiprocessing
import os
import signal
import sys
import traceback
from dataclasses import dataclass
from zipfile import ZipFile

import polars as pl

import meeseeks_core as mc
import meeseeks_core.sources.importing.running  # loaded once, before the forks
from meeseeks_core.feed import ledger, queue_server
from meeseeks_core.writing import building, editing
from tests.faults import timings
from tests.faults.harness import model

PATIENCE = 120

processes = multiprocessing.get_context("forkserver")  # which has never called polars
processes.set_forkserver_preload([__name__])


def hurry(assign=setattr, slack=1):
    timings.shorten(assign, slack)
    assign(building, "PART_ROWS", 120)
    assign(editing, "LEAST_ROWS", 5)
    assign(editing, "PATCHED_SHARE", 1)
    assign(ledger, "LEASE_SECONDS", timings.LEASE)


def perform(work, store, db, feed_url, folder):
    """Returns the people that it read, if it is work that reads."""
    match work.kind:
        case "update":
            db.update_many(work.profiles)
        case "replace":
            db.index_many(work.profiles)
        case "delete":
            db.unindex_many(work.ids)
        case "erase":
            db.erase(*work.ids)
        case "import":
            pl.DataFrame(work.profiles).write_csv(folder / "people.csv")
            db.import_file(folder / "people.csv", id_column="id")
        case "add to list":
            db.add_to_list("chosen", work.ids)
        case "remove from list":
            db.remove_from_list("chosen", work.ids)
        case "people and list":
            with db.transaction() as tx:
                tx.update(work.profiles)
                tx.change_list("chosen", add=work.ids)
        case "feed":
            with mc.Feed(db, feed_url) as feed:
                feed.apply_batch()
        case "compact":
            db.compact()
        case "move":
            roster = store.catalog.shards.membership.roster
            shard = [each.id for each in roster.members if each.id != roster.home][work.shard]
            store.drain_shard(shard)
            store.undrain_shard(shard)
            store.rebalance()
        case "export":
            with db.snapshot() as view:
                mc.export(view, None, file := io.BytesIO(), format="parquet", fields=list(model.SPEC))
            return model.people_in(pl.read_parquet(file.getvalue()).to_dicts())
        case "backup":
            store.back_up(folder / "backup.zip")
            return people_in_backup(folder / "backup.zip")
        case "observe":
            return model.observe(db)
    return None


def people_in_backup(path):
    with ZipFile(path) as archive:
        tables = [pl.read_parquet(archive.read(name)) for name in archive.namelist() if "/profiles/" in name]
    return model.people_in(row for table in tables for row in table.to_dicts())


@dataclass(frozen=True)
class Outcome:
    """Its `error` is a name and a message."""

    answer: object = None
    error: tuple[str, str] | None = None
    was_killed: bool = False

    @property
    def result(self):
        if self.error:
            return "OutcomeUnknown" if self.error[0] == "OutcomeUnknown" else "error"
        return "killed" if self.was_killed else "finished"


def serve(pipe, urls, feed_url, folder):
    hurry()
    logging.disable(logging.WARNING)
    queue_server.TIMEOUT = 0.5
    for name, module in list(sys.modules.items()):
        if name.startswith("meeseeks_core") and hasattr(module, "WRITE_TIMEOUT"):
            module.WRITE_TIMEOUT = 1.0
    store = mc.Store(urls)
    db = store.open(model.DATASET)
    while work := pipe.recv():
        try:
            pipe.send(Outcome(perform(work, store, db, feed_url, folder)))
        except mc.StorageError as error:
            pipe.send(Outcome(error=(type(error).__name__, str(error))))
        except Exception:
            pipe.send(Outcome(error=("Unforeseen", traceback.format_exc())))


class Worker:
    def __init__(self, urls, feed_url, folder):
        self._pipe, theirs = processes.Pipe()
        self._process = processes.Process(target=serve, args=(theirs, urls, feed_url, folder), daemon=True)
        self._process.start()
        theirs.close()

    def do(self, work):
        try:
            self._pipe.send(work)
            assert self._pipe.poll(PATIENCE), f"The work hung: {work.kind}"
            return self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            assert self._process.exitcode == -signal.SIGKILL, "The worker crashed."
            return Outcome(was_killed=True)

    def signal(self, number):
        os.kill(self._process.pid, number)

    def stop(self):
        self._process.kill()
        self._process.join()
        self._pipe.close()
