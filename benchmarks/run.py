"""One size of data: its files, its loaded engines, and what has been measured so far."""

import gc
import hashlib
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import psutil

from benchmarks import data, servers
from benchmarks.engines import ours
from benchmarks.engines.base import Peer
from benchmarks.engines.sets import RedisSets
from benchmarks.race import Contest, race, timed
from benchmarks.results import Heat, Results
from benchmarks.say import say

_LEAST_TO_SETTLE = 1_000_000  # a smaller run only shows that the benchmark works
MOST_IN_SETS = 1_000_000  # ten million would need about 10 GB, and many minutes


@dataclass
class Run:
    folder: Path
    results: Results
    each: int  # random queries of each kind
    budget_ms: float  # for each peer, on each kind
    tuning: bool = False  # the results came with an earlier run's timings of the peers
    _scratch: list[Path] = field(default_factory=list)

    @cached_property
    def data(self) -> data.Data:
        return data.generated(self.folder / "data", self.profiles)

    @property
    def profiles(self) -> int:
        return self.results.profiles

    @property
    def seed(self) -> int:
        return self.results.seed

    def blank(self, name: str) -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir(parents=True)
        return self.folder / name

    def scratch(self, name: str) -> Path:
        """A blank folder that goes when the section ends."""
        self._scratch.append(folder := self.blank(name))
        return folder

    def clear_scratch(self) -> None:
        while self._scratch:
            shutil.rmtree(self._scratch.pop(), ignore_errors=True)

    def settle(self) -> None:
        """Before a timing: a shard that rewrites its log, or the system freeing memory, takes a core."""
        if self.profiles < _LEAST_TO_SETTLE:
            return
        gc.collect()
        gc.freeze()  # or a collection of the benchmark's own objects lands in some timing
        os.sync()
        deadline = time.monotonic() + 120
        while psutil.cpu_percent(1) > 8 and time.monotonic() < deadline:
            pass

    def load_ours(self) -> dict[str, float]:
        """Imports in a process of its own, so that the peak memory is the import's alone."""
        files = self.data
        say("loading Meeseeks")
        self.blank("cache")
        with servers.shards(self.blank("fresh")) as urls:
            self._before_import()
            others = set(psutil.Process().children())
            importer = servers.PeakMemory(lambda: list(set(psutil.Process().children()) - others))
            with importer:
                seconds = servers.in_new_process(ours.load_people, files, urls)
            memory = servers.redis_memory(urls)
            ours.load_rest(files, urls)
        (self.folder / "fresh" / "whole").touch()
        return {"import s": seconds, "import MB": importer.megabytes, "Redis bytes": memory / self.profiles}

    def load_peers(self) -> dict[str, float]:
        """Only ClickHouse's time counts towards a goal, so the others are loaded once and kept."""
        folder, figures = self.folder / "peers", {}
        are_kept = (folder / "whole").exists()
        (folder / "whole").unlink(missing_ok=True)
        self.blank("peers/clickhouse" if are_kept else "peers")
        with self._opened_peers() as peers:
            for peer in peers[:1] if are_kept else peers:
                name = type(peer).__name__
                say(f"loading {name}")
                self._before_import()
                seconds = timed(peer.load_people)[0] / 1000
                if not isinstance(peer, RedisSets):
                    figures[f"{name} import s"] = seconds
                elif peer.whole:
                    figures["RedisSets bytes"] = servers.redis_memory([peer.url]) / self.profiles
                peer.load_rest()
        (folder / "whole").touch()
        return figures

    def _before_import(self) -> None:
        """Or whoever imports first would wait for the disk, and the others find the file in memory."""
        with self.data.csv.open("rb") as file:
            hashlib.file_digest(file, "sha1")
        self.settle()

    @contextmanager
    def shards(self, copy: bool = False) -> Iterator[list[str]]:
        """The loaded shards. A section that writes asks for a copy, so the load serves later runs too."""
        folder = self.folder / "fresh"
        if not (folder / "whole").exists():
            self.load_ours()
        if copy:
            folder = shutil.copytree(folder, self.scratch("copy"), dirs_exist_ok=True)
        with servers.shards(folder) as urls:
            yield urls

    @contextmanager
    def _opened_peers(self) -> Iterator[list[Peer]]:
        from benchmarks.engines.clickhouse import (
            ClickHouse,
        )  # here, so that our own processes never load them
        from benchmarks.engines.duck import DuckDB

        folder = self.folder / "peers"
        with ExitStack() as stack:
            peers: list[Peer] = [
                stack.enter_context(closing(ClickHouse(self.data, folder / "clickhouse"))),
                stack.enter_context(closing(DuckDB(self.data, folder))),
            ]
            url = stack.enter_context(servers.redis_server(folder, folder / "sets.sock"))
            sets = RedisSets(self.data, url, whole=self.profiles <= MOST_IN_SETS)
            yield [*peers, stack.enter_context(closing(sets))]

    def time_peers(self, contests: Sequence[Contest]) -> list[Heat]:
        """The peers run each contest once in a run, for all its sections."""
        heats = [self.results.heat(contest.task, contest.kind) for contest in contests]
        if new := [contest for contest, heat in zip(contests, heats, strict=True) if not heat.answers]:
            self._race_peers(new)
        return heats

    def _race_peers(self, contests: Sequence[Contest]) -> None:
        if not (self.folder / "peers" / "whole").exists():
            self.load_peers()
        with self._opened_peers() as peers:
            for engine in [engine for peer in peers for engine in peer.engines()]:
                say(f"timing {engine.name}")
                self.settle()
                for contest in contests:
                    race(contest, engine, self.results.heat(contest.task, contest.kind), self.budget_ms)
