"""Reads that share round trips.

A task is a generator. It yields the commands that it needs, each with its shard's ID, and is sent their
replies, all of which it must take. `together` runs many tasks in step, so that a query over every part and
field takes as many round trips as its slowest task, and a task that finds its data cached takes none.
"""

from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from meeseeks_core.storage.server import Command

T = TypeVar("T")
Request = tuple[str, Command]
Task = Generator[list[Request], Iterator[Any], T]


def together(tasks: Iterable[Task[T]]) -> Task[list[T]]:
    results: list[Any] = []
    waiting: list[tuple[int, Task[T], list[Request]]] = []
    for index, task in enumerate(tasks):
        try:
            waiting.append((index, task, next(task)))
            results.append(None)
        except StopIteration as finished:
            results.append(finished.value)
    while waiting:
        replies = yield [request for _, _, requests in waiting for request in requests]
        resumed, waiting = waiting, []
        for index, task, requests in resumed:
            try:
                waiting.append((index, task, task.send(islice(replies, len(requests)))))
            except StopIteration as finished:
                results[index] = finished.value
    return results


def done(result: T) -> Task[T]:
    return result
    yield


def in_turns(tasks: Iterable[Task[T]], at_once: int) -> Task[list[T]]:
    """A few together at a time, for tasks that hold much memory while they wait."""
    results: list[T] = []
    remaining = iter(tasks)
    while some := list(islice(remaining, at_once)):
        results += yield from together(some)
    return results
