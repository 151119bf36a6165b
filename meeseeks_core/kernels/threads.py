"""A thread for each other core. The caller works too, and never waits for one that has not begun."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_every_core(work: Callable[[], object], most: int) -> None:
    """Runs `work` in up to `most` threads at once. Each run must go on until nothing is left to begin."""
    turns = [threading.Lock() for _ in range(min(most, _CORES) - 1)]
    errors: list[BaseException] = []
    for turn in turns:
        _requests(os.getpid()).put((work, turn, errors))
    try:
        work()
    finally:
        for turn in turns:
            turn.acquire()  # for good, so that a thread which comes later does nothing
    if errors:
        raise errors[0]


def in_parallel(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """For a function that spends its time in a kernel or in numpy."""
    results: list[Any] = [None] * len(items)
    places = iter(range(len(items)))

    def work() -> None:
        for place in places:
            results[place] = function(items[place])

    on_every_core(work, len(items))
    return results


@cache
def _requests(process: int) -> SimpleQueue[Any]:
    """Not a pool of the standard library's, which takes longer to hand work over than a count does."""
    requests: SimpleQueue[Any] = SimpleQueue()
    with suppress(RuntimeError):  # Python is shutting down, so the caller does it all
        for _ in range(_CORES - 1):
            threading.Thread(target=_serve, args=[requests], name="meeseeks-kernel", daemon=True).start()
    return requests


def _serve(requests: SimpleQueue[Any]) -> None:
    while True:
        _help(*requests.get())


def _help(work: Callable[[], object], turn: threading.Lock, errors: list[BaseException]) -> None:
    if turn.acquire(blocking=False):
        try:
            work()
        except BaseException as error:
            errors.append(error)
        finally:
            turn.release()
