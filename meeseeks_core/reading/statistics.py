"""Intervals and tests for comparing groups that were drawn at random."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

_NORMAL = NormalDist()
_Z = _NORMAL.inv_cdf(0.975)
_TUNED_FOR = 50  # conversions. It makes the sequential test keenest from a few hundred to a few thousand


@dataclass(frozen=True)
class Interval:
    """With 95% confidence. The ends are infinite if there are too few people to tell."""

    estimate: float
    low: float
    high: float

    def scaled(self, factor: float) -> Interval:
        return Interval(self.estimate * factor, self.low * factor, self.high * factor)


@dataclass(frozen=True)
class Moments:
    """Of some numbers. Those of two sets add up to those of both."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0  # of the distances from the mean

    @staticmethod
    def of(numbers: NDArray[Any]) -> Moments:
        if not len(numbers):
            return Moments()
        return Moments(len(numbers), float(numbers.mean()), float(numbers.var()) * len(numbers))

    def __add__(self, other: Moments) -> Moments:
        if not (self.count and other.count):
            return self if self.count else other
        count, gap = self.count + other.count, other.mean - self.mean
        between = gap * gap * self.count * other.count / count
        return Moments(count, self.mean + gap * other.count / count, self.squares + other.squares + between)


def proportion(hits: int, people: int) -> Moments:
    return Moments(hits, 1.0) + Moments(people - hits)


def newcombe(hits: int, people: int, other_hits: int, other_people: int) -> Interval:
    """For the difference of two rates."""
    own, other = _wilson(hits, people), _wilson(other_hits, other_people)
    gap = own.estimate - other.estimate
    below = math.hypot(own.estimate - own.low, other.high - other.estimate)
    above = math.hypot(own.high - own.estimate, other.estimate - other.low)
    return Interval(gap, gap - below, gap + above)


def _wilson(hits: int, people: int) -> Interval:
    centre = (hits + _Z**2 / 2) / (people + _Z**2)
    reach = _Z * math.sqrt(hits * (people - hits) / people + _Z**2 / 4) / (people + _Z**2)
    return Interval(hits / people, centre - reach, centre + reach)


def welch(own: Moments, other: Moments) -> Interval:
    """For the difference of two means."""
    gap = own.mean - other.mean
    if min(own.count, other.count) < 2:
        return Interval(gap, -math.inf, math.inf)
    errors = [each.squares / (each.count - 1) / each.count for each in (own, other)]
    if not (variance := sum(errors)):
        return Interval(gap, gap, gap)
    freedom = 1 / sum(
        (error / variance) ** 2 / (each.count - 1) for error, each in zip(errors, (own, other), strict=True)
    )
    reach = _student(freedom) * math.sqrt(variance)
    return Interval(gap, gap - reach, gap + reach)


def _student(freedom: float) -> float:
    """The 97.5th percentile of Student's t, by Newton's method on the integral of its density."""
    peak = math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)) / math.sqrt(math.pi * freedom)

    def density(t: Any) -> Any:
        return peak * np.exp(-(freedom + 1) / 2 * np.log1p(t * t / freedom))

    t = _Z
    for _ in range(8):
        t += (0.475 - t * float(_WEIGHTS @ density(t * _NODES))) / float(density(t))
    return t


def _quadrature() -> tuple[NDArray[Any], NDArray[Any]]:
    """Gauss and Legendre's, from 0 to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(40)
    return (nodes + 1) / 2, weights / 2


_NODES, _WEIGHTS = _quadrature()


def z_score(own: Moments, other: Moments) -> float:
    """How far apart the means are, in the standard errors of dealing the same people out at random."""
    both = own + other
    if not (own.count and other.count and both.squares):
        return 0.0
    return (own.mean - other.mean) / math.sqrt(
        both.squares / (both.count - 1) * (1 / own.count + 1 / other.count)
    )


def critical(risk: float) -> float:
    """Chance takes a z-score this far from 0 with this probability, at one look."""
    return _NORMAL.inv_cdf(1 - risk / 2)


def sequential_critical(risk: float, hits: int, people: int) -> float:
    """The same at any number of looks, as conversions come in: Robbins's normal mixture boundary."""
    if not 0 < hits < people:
        return math.inf
    information = hits * (1 - hits / people)
    return math.sqrt((1 + _TUNED_FOR / information) * math.log((1 + information / _TUNED_FOR) / risk**2))


def detectable(rate: float, people: float, other_people: float, z: float) -> float:
    """The rise from `rate` that passes `z` four times in five, for groups of these sizes."""
    rise = 0.0
    for _ in range(20):
        raised = min(rate + rise, 1)
        pooled = (raised * people + rate * other_people) / (people + other_people)
        by_chance = math.sqrt(pooled * (1 - pooled) * (1 / people + 1 / other_people))
        in_truth = math.sqrt(raised * (1 - raised) / people + rate * (1 - rate) / other_people)
        rise = z * by_chance + _NORMAL.inv_cdf(0.8) * in_truth
    return rise
