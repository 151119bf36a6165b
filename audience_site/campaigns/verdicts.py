"""What may be said of an experiment, however often it is looked at and however many groups it has."""

import math
from collections.abc import Sequence
from typing import Literal

import meeseeks_core as mc
from meeseeks_core import statistics

Verdict = Literal["win", "loss", "too early", "no difference"]

RISK = 0.025  # of a false call at any of the looks on the way, and as much again at the final one
SIZE_ALARMS = 0.001


def judge(group: mc.GroupResult, control: mc.GroupResult, rivals: int, *, is_final: bool) -> Verdict:
    """On conversion. `rivals` is how many groups are compared with the control."""
    z = statistics.z_score(*(statistics.proportion(each.converted, each.people) for each in (group, control)))
    hits, people = group.converted + control.converted, group.people + control.people
    bar = statistics.sequential_critical(RISK / rivals, hits, people)
    # With fewer expected in a group, the z-score is too far from normal to trust.
    is_ample = min(hits, people - hits) * min(group.people, control.people) >= 5 * people
    if is_ample and abs(z) > (statistics.critical(RISK / rivals) if is_final else bar):
        return "win" if z > 0 else "loss"
    return "no difference" if is_final else "too early"


def are_sizes_off(sizes: Sequence[int], percents: Sequence[float]) -> bool:
    """Whether some group is further from its share than chance would put it."""
    total, bar = sum(sizes), statistics.critical(SIZE_ALARMS / len(sizes))
    return any(
        abs(size - total * percent / 100) - 1 > bar * math.sqrt(total * percent * (100 - percent)) / 100
        for size, percent in zip(sizes, percents, strict=True)
    )


def detectable(rate: float, people: int, control: float, others: Sequence[float]) -> float | None:
    """The rise in conversion that the final verdict would find in the smallest group. Sizes are percents."""
    sizes = people * min(others) / 100, people * control / 100
    if min(sizes) < 1:
        return None
    rise = statistics.detectable(rate, *sizes, statistics.critical(RISK / len(others)))
    return rise if rate + rise < 1 else None
