"""Logistic regression, boosted trees or their mean, and how strong: whichever cross-validates best."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from meeseeks_core.scoring.features import UNSET, Codes, Encoder, Floats, Labels

FOLDS = 5
_STRENGTHS = (0.001, 0.006, 0.03, 0.15, 1.0, 10.0)  # scikit-learn's C
_DEPTHS = (2, 5)
_ROUNDS = (5, 10, 20, 40, 70, 120)  # every tree is walked for every person, so there are not many
_PRIOR_PEOPLE = 20  # how far a rare value's rate is drawn towards everyone's
_MOST_THREADS = 4


@contextmanager
def workers() -> Iterator[ThreadPoolExecutor]:
    """Each sum is made by one thread, so that scores do not depend on the number of cores."""
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    pool = ThreadPoolExecutor(threads, initializer=threadpool_limits, initargs=(1, "openmp"))
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


@dataclass(frozen=True)
class Examples:
    encoders: Sequence[Encoder]
    codes: Codes
    labels: Labels
    folds: Codes

    def only(self, kept: Labels) -> Examples:
        return replace(self, codes=self.codes[kept], labels=self.labels[kept], folds=self.folds[kept])

    def rates(self, column: int) -> Floats:
        """For each code, about what share of its people are alike."""
        codes, size = self.codes[:, column], self.encoders[column].size
        alike, people = np.bincount(codes, self.labels, size), np.bincount(codes, minlength=size)
        return np.asarray((alike + _PRIOR_PEOPLE * self.labels.mean()) / (people + _PRIOR_PEOPLE))

    @cached_property
    def design(self) -> Any:
        blocks = zip(self.encoders, self.codes.T, strict=True)
        return sparse.hstack([sparse.csr_array(each.basis())[codes] for each, codes in blocks], "csr")


class Model(Protocol):
    def log_odds(self, codes: Codes) -> Floats: ...


class Linear:
    def __init__(self, examples: Examples, strength: float) -> None:
        fitted = LogisticRegression(C=strength, tol=3e-4).fit(examples.design, examples.labels)
        bases = [each.basis() for each in examples.encoders]
        weights = np.split(fitted.coef_[0], np.cumsum([each.shape[1] for each in bases])[:-1])
        self._tables = list(map(np.matmul, bases, weights))
        self._intercept = float(fitted.intercept_[0])

    def log_odds(self, codes: Codes) -> Floats:
        total = np.full(len(codes), self._intercept)
        for table, own in zip(self._tables, codes.T, strict=True):
            total += table.take(own)
        return total


class Trees:
    """Values with no order are put in that of their rates, which is quicker to test than a set of them."""

    def __init__(self, examples: Examples, depth: int, rounds: int) -> None:
        self._tables = [
            np.where(np.arange(each.size) == UNSET, np.nan, np.arange(each.size))
            if each.is_ordered and examples.codes[:, column].any()
            else examples.rates(column)
            for column, each in enumerate(examples.encoders)
        ]
        self._fitted = HistGradientBoostingClassifier(
            learning_rate=0.3 if depth < 3 else 0.12,
            max_iter=rounds,
            max_depth=depth,
            max_leaf_nodes=20,
            l2_regularization=5,
            early_stopping=False,
            random_state=0,
        ).fit(self._inputs(examples.codes), examples.labels)

    def log_odds(self, codes: Codes) -> Floats:
        return np.asarray(self._fitted.decision_function(self._inputs(codes)))

    def stages(self, codes: Codes) -> Iterator[Floats]:
        yield from self._fitted.staged_decision_function(self._inputs(codes))

    def _inputs(self, codes: Codes) -> Floats:
        return np.column_stack([table.take(own) for table, own in zip(self._tables, codes.T, strict=True)])


@dataclass(frozen=True)
class Mean:
    models: Sequence[Model]

    def log_odds(self, codes: Codes) -> Floats:
        return np.asarray(sum(each.log_odds(codes) for each in self.models) / len(self.models))


@dataclass(frozen=True)
class Recipe:
    strength: float | None = None  # of a linear model
    trees: tuple[int, int] | None = None  # their depth and number

    def fit(self, examples: Examples) -> Model:
        linear = [Linear(examples, self.strength)] if self.strength else []
        return Mean([*linear, *([Trees(examples, *self.trees)] if self.trees else [])])

    def __str__(self) -> str:
        names = {"logistic regression": self.strength, "boosted trees": self.trees}
        return " and ".join(name for name, setting in names.items() if setting)


def choose(
    examples: Examples, pool: ThreadPoolExecutor, on_fold: Callable[[int], None]
) -> tuple[Recipe, Floats]:
    """The best recipe, and each person's log odds by it when their own fold was kept out."""
    tried: dict[Recipe, Floats] = {}
    for fold, found in enumerate(pool.map(_try_all, [examples] * FOLDS, range(FOLDS))):
        on_fold(fold)
        for recipe, log_odds in found.items():
            tried.setdefault(recipe, np.empty(len(examples.labels)))[examples.folds == fold] = log_odds

    def loss_of(recipe: Recipe) -> float:
        return loss(tried[recipe], examples.labels)

    linear = min((each for each in tried if each.strength), key=loss_of)
    trees = min((each for each in tried if each.trees), key=loss_of)
    tried[Recipe(linear.strength, trees.trees)] = (tried[linear] + tried[trees]) / 2
    best = min(tried, key=loss_of)
    return best, tried[best]


def loss(log_odds: Floats, labels: Labels) -> float:
    return float(np.logaddexp(0, np.where(labels, -log_odds, log_odds)).mean())


def _try_all(examples: Examples, fold: int) -> dict[Recipe, Floats]:
    known, unseen = examples.only(examples.folds != fold), examples.codes[examples.folds == fold]
    found = {Recipe(strength): Linear(known, strength).log_odds(unseen) for strength in _STRENGTHS}
    for depth in _DEPTHS:
        stages = list(Trees(known, depth, _ROUNDS[-1]).stages(unseen))
        found |= {Recipe(trees=(depth, rounds)): stages[rounds - 1] for rounds in _ROUNDS}
    return found
