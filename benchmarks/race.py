"""Times engines on the same questions, and stops the run if their answers differ."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

from benchmarks.engines.base import Engine, Unsupported
from benchmarks.results import Heat
from meeseeks_core import Query

REPEATS = 5
ENOUGH_MS = 100
SLOW_MS = 1000


class Disagreement(Exception):
    pass


@dataclass(frozen=True)
class Contest:
    task: str
    kind: str
    queries: Sequence[Query]
    prepare: Callable[[Engine, Query], Callable[[], Any]]
    digest: Callable[[Query, Any], Any] = lambda query, answer: answer  # to a form that JSON keeps
    warm_ups: int = 1


def expect(found: object, expected: object, what: str) -> None:
    if found != expected:
        raise Disagreement(f"{what}: {found}, where {expected} was expected.")


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    answer = call()
    return (time.perf_counter() - start) * 1000, answer


def p95(timings: Sequence[float]) -> float:
    return sorted(timings)[math.ceil(len(timings) * 0.95) - 1]


def repeated(call: Callable[[], Any]) -> tuple[float, Any]:
    """The median of a few calls, or of as many as fill a tenth of a second, and the last answer."""
    timings: list[float] = []
    while len(timings) < REPEATS and sum(timings) < ENOUGH_MS:
        ms, answer = timed(call)
        timings.append(ms)
    return median(timings), answer


def race(contest: Contest, engine: Engine, heat: Heat, budget_ms: float | None = None) -> None:
    """A peer is given a budget. It stops once that is spent, unless it is the fastest so far."""
    timings: list[float] = []
    spent = 0.0
    for index, query in enumerate(contest.queries):
        try:
            call = contest.prepare(engine, query)
        except Unsupported:
            break
        start = time.perf_counter()
        ms, first = timed(call)
        _check(contest.digest(query, first), heat, index, f"{engine.name}, {contest.task} of `{query}`")
        if budget_ms is None or ms < SLOW_MS or not _beaten([*timings, ms / 2], heat):
            for _ in range(contest.warm_ups - 1):
                call()
            ms, last = repeated(call)
            _check(contest.digest(query, last), heat, index, f"{engine.name}, repeating `{query}`")
        timings.append(round(ms, 3))
        spent += (time.perf_counter() - start) * 1000
        if budget_ms is not None and spent > budget_ms and _beaten(timings, heat):
            break
    if timings:
        heat["ms"][engine.name] = timings


def _beaten(timings: list[float], heat: Heat) -> bool:
    rivals = [other[: len(timings)] for other in heat["ms"].values() if len(other) >= len(timings)]
    return any(sum(rival) < sum(timings) for rival in rivals)


def _check(answer: Any, heat: Heat, index: int, what: str) -> None:
    if index == len(heat["answers"]):
        heat["answers"].append(answer)
    expect(answer, heat["answers"][index], what)
