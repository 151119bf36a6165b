"""One size of data: its files, its loaded engines, and the peers' timings so far in this run."""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from multiprocessing import get_context
from pathlib import Path

import psutil

from benchmarks import data, servers
from benchmarks.engines import ours
from benchmarks.engines.base import Peer
from benchmarks.engines.clickhouse import ClickHouse
from benchmarks.engines.duck import DuckDB
from benchmarks.engines.sets import RedisSets
from benchmarks.race import Contest, race, timed
from benchmarks.results import REAL, Heat, Result, peers_in
from benchmarks.say import say

MOST_IN_SETS = 1_000_000  # ten million would need about 10 GB, and many minutes


@dataclass
class Run:
    size: str
    folder: Path
    seed: int
    each: int  # random queries of each kind
    budget_ms: float  # for each peer, on each kind
    tuning: bool = False  # the peers stay idle, and `peer_heats` holds an earlier run's
    peer_heats: dict[tuple[str, str], Heat] = field(default_factory=dict)

    @cached_property
    def data(self) -> data.Data:
        folder = self.folder / "data"
        return data.real(folder) if self.size == REAL else data.generated(folder, int(self.size))

    @property
    def profiles(self) -> int:
        return self.data.head.height if self.size == REAL else int(self.size)

    def blank(self, name: str) -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir(parents=True)
        return self.folder / name

    def load_ours(self) -> dict[str, float]:
        """Imports in a process of its own, so that the peak memory is the import's alone."""
        files = self.data
        say("loading Meeseeks")
        with servers.shards(self.blank("fresh")) as urls:
            others = set(psutil.Process().children())
            importer = servers.PeakMemory(lambda: list(set(psutil.Process().children()) - others))
            with ProcessPoolExecutor(1, get_context("spawn")) as pool, importer:
                seconds = pool.submit(ours.load_people, files, urls).result()
            memory = servers.redis_memory(urls)
            ours.load_rest(files, urls)
        (self.folder / "fresh" / "whole").touch()
        return {"import s": seconds, "import MB": importer.megabytes, "Redis bytes": memory / self.profiles}

    def load_peers(self) -> dict[str, float]:
        folder, figures = self.blank("peers"), {}
        with self._opened_peers() as peers:
            for peer in peers:
                name = type(peer).__name__
                say(f"loading {name}")
                seconds = timed(peer.load_people)[0] / 1000
                if not isinstance(peer, RedisSets):
                    figures[f"{name} import s"] = seconds
                elif peer.whole:
                    figures["RedisSets bytes"] = servers.redis_memory([peer.url]) / self.profiles
                peer.load_rest()
        (folder / "whole").touch()
        return figures

    @contextmanager
    def shards(self, copy: bool = False) -> Iterator[list[str]]:
        """The loaded shards. A section that writes asks for a copy, so the load serves later runs too."""
        folder = self.folder / "fresh"
        if not (folder / "whole").exists():
            self.load_ours()
        if copy:
            folder = shutil.copytree(folder, self.blank("copy"), dirs_exist_ok=True)
        with servers.shards(folder) as urls:
            yield urls

    @contextmanager
    def _opened_peers(self) -> Iterator[list[Peer]]:
        folder = self.folder / "peers"
        with ExitStack() as stack:
            peers: list[Peer] = [
                stack.enter_context(closing(ClickHouse(self.data, folder / "clickhouse"))),
                stack.enter_context(closing(DuckDB(self.data, folder))),
            ]
            url = stack.enter_context(servers.redis_server(folder, folder / "sets.sock"))
            sets = RedisSets(self.data, url, whole=self.profiles <= MOST_IN_SETS)
            yield [*peers, stack.enter_context(closing(sets))]

    def recall(self, earlier: Sequence[Result], section: str) -> None:
        """Takes the seed, the answers and the peers' timings from a saved run that asked the same."""
        alike = {"counts", "updates"} if section == "updates" else {section}
        for result in [result for result in earlier if result.section in alike][:1]:
            self.seed = result.seed
            for task, kinds in result.heats.items():
                self.peer_heats |= {(task, kind): heat for kind, heat in kinds.items()}

    def time_peers(self, contests: Sequence[Contest], result: Result) -> None:
        """Gives the result its heats. The peers run each contest once in a run, for all its sections."""
        new = [contest for contest in contests if (contest.task, contest.kind) not in self.peer_heats]
        for contest in new:
            self.peer_heats[contest.task, contest.kind] = Heat(answers=[], ms={})
        if new and not self.tuning:
            self._race_peers(new)
        for contest in contests:
            heat = self.peer_heats[contest.task, contest.kind]
            ms = {name: heat["ms"][name][: len(contest.queries)] for name in peers_in(heat)}
            heat = Heat(answers=heat["answers"][: len(contest.queries)], ms=ms)
            result.heats.setdefault(contest.task, {})[contest.kind] = heat

    def _race_peers(self, contests: Sequence[Contest]) -> None:
        if not (self.folder / "peers" / "whole").exists():
            self.load_peers()
        with self._opened_peers() as peers:
            for engine in [engine for peer in peers for engine in peer.engines()]:
                say(f"timing {engine.name}")
                for contest in contests:
                    race(contest, engine, self.peer_heats[contest.task, contest.kind], self.budget_ms)
