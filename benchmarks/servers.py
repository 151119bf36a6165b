"""The processes that a benchmark starts, and a watch on their memory."""

import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import psutil
import redis

REDIS = shutil.which("redis-server") or "valkey-server"
DURABLE = (
    *("--appendonly", "yes", "--appendfsync", "always"),
    *("--auto-aof-rewrite-min-size", "1gb", "--rdbcompression", "no"),
)
SHARDS = 2  # as `meeseeks up` has it
T = TypeVar("T")


def in_new_process(function: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def wait_until(done: Callable[[], object], what: str, seconds: float = 900, pause: float = 0.01) -> None:
    deadline = time.monotonic() + seconds
    while not done():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(pause)


@contextmanager
def running(
    command: Sequence[object], ready: Callable[[], object], **options: Any
) -> Iterator[psutil.Process]:
    """Yields once `ready` stops raising a connection error, and stops the process afterwards."""
    with subprocess.Popen([str(word) for word in command], **options) as process:

        def answers() -> bool:
            if process.poll() is not None:
                raise RuntimeError(f"{command} ended with status {process.returncode}.")
            with suppress(OSError, redis.ConnectionError, redis.TimeoutError):
                ready()
                return True
            return False

        try:
            wait_until(answers, f"{command[0]} to start")
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


@contextmanager
def redis_server(folder: Path, socket: Path, *options: str) -> Iterator[str]:
    folder.mkdir(parents=True, exist_ok=True)
    url = f"unix://{socket}"
    command = [REDIS, "--port", 0, "--unixsocket", socket, "--dir", folder, "--save", "", *options]
    with redis.Redis.from_url(url) as client, running(command, client.ping, stdout=subprocess.DEVNULL):
        yield url


@contextmanager
def shards(folder: Path) -> Iterator[list[str]]:
    """Folders that share a parent share their addresses too, so that one can be a copy of another."""
    with ExitStack() as stack:
        yield [
            stack.enter_context(redis_server(folder / str(n), folder.parent / f"{n}.sock", *DURABLE))
            for n in range(SHARDS)
        ]


def redis_memory(urls: Sequence[str]) -> int:
    total = 0
    for url in urls:
        with redis.Redis.from_url(url) as client:
            wait_until(lambda: not client.info("memory")["lazyfree_pending_objects"], "Redis to free memory")
            memory = client.info("memory")
        total += memory["used_memory"] - memory["mem_not_counted_for_evict"]  # less the disk's write buffer
    return total


def bytes_received(urls: Sequence[str]) -> int:
    total = 0
    for url in urls:
        with redis.Redis.from_url(url) as client:
            total += client.info("stats")["total_net_input_bytes"]
    return total


class PeakMemory:
    """The most resident memory, in MB, that any one of the processes held while the block ran.

    Its `own` leaves out files mapped into memory, such as libraries, which processes share.
    """

    def __init__(self, processes: Callable[[], Sequence[psutil.Process]], own: bool = False) -> None:
        self.processes, self.own = processes, own
        self.megabytes = 0.0
        self.over = threading.Event()
        self.watcher = threading.Thread(target=self.watch)

    def __enter__(self) -> "PeakMemory":
        self.watcher.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.over.set()
        self.watcher.join()

    def watch(self) -> None:
        while True:
            for process in self.processes():
                with suppress(psutil.NoSuchProcess):
                    memory = process.memory_info()
                    shared = getattr(memory, "shared", 0) if self.own else 0  # only Linux tells
                    self.megabytes = max(self.megabytes, (memory.rss - shared) / 1e6)
            if self.over.wait(0.05):
                return
