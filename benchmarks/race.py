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
FAR_BEHIND = 4  # times the leader's time


class Disagreement(Exception):
    pass


def unchanged(query: Query, answer: Any) -> Any:
    return answer


@dataclass(frozen=True)
class Contest:
    task: str
    kind: str
    queries: Sequence[Query]
    prepare: Callable[[Engine, Query], Callable[[], Any]]
    digest: Callable[[Query, Any], Any] = unchanged  # to a form that JSON keeps
    warm_ups: int = 0  # after the first run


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


def first_run(contest: Contest, index: int, engine: Engine, heat: Heat) -> Callable[[], Any]:
    call = contest.prepare(engine, contest.queries[index])
    _record(timed(call), contest, index, engine, heat, heat.first)
    return call


def race(contest: Contest, engine: Engine, heat: Heat, budget_ms: float = math.inf) -> None:
    """A peer is given a budget. Once that is spent it stops, unless it is near the fastest so far."""
    deadline = time.perf_counter() + budget_ms / 1000
    for index in range(len(contest.queries)):
        try:
            call = first_run(contest, index, engine, heat)
        except Unsupported:
            return
        if time.perf_counter() > deadline and _far_behind(heat.first[engine.name], heat):
            return
        for _ in range(contest.warm_ups):
            call()
        _record(repeated(call), contest, index, engine, heat, heat.warm)


def _far_behind(timings: list[float], heat: Heat) -> bool:
    rivals = [other[: len(timings)] for other in heat.first.values() if len(other) >= len(timings)]
    return any(sum(rival) * FAR_BEHIND < sum(timings) for rival in rivals)


def _record(
    run: tuple[float, Any],
    contest: Contest,
    index: int,
    engine: Engine,
    heat: Heat,
    timings: dict[str, list[float]],
) -> None:
    query = contest.queries[index]
    ms, answer = run[0], contest.digest(query, run[1])
    if index == len(heat.answers):
        heat.answers.append(answer)
    expect(answer, heat.answers[index], f"{engine.name}, {contest.task} of `{query}`")
    timings.setdefault(engine.name, []).append(round(ms, 3))
