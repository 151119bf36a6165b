"""How good a score is, and why."""

from collections.abc import Sequence

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from meeseeks_core.scoring.features import UNSET, Floats, Labels
from meeseeks_core.scoring.models import FOLDS, Examples, Recipe, loss
from meeseeks_core.scoring.report import Driver

_GIVEAWAY_AUC = 0.95
_SHUFFLED_CELLS = 10_000_000  # in all the trials of fields together
_DRIVERS = 10


def auc(scores: Floats, labels: Labels) -> float:
    return float(roc_auc_score(labels, scores))


def gains(scores: Floats, labels: Labels, share_alike: float) -> list[float]:
    """`share_alike` is of everyone, since the sample holds more than their share."""
    others, alike, _ = roc_curve(labels, scores)
    taken = share_alike * alike + (1 - share_alike) * others
    return [round(float(each), 4) for each in np.interp(np.linspace(0, 1, 101), taken, alike)]


def giveaways(examples: Examples, names: Sequence[str]) -> list[str]:
    known = [examples.only(examples.folds != fold) for fold in range(FOLDS)]

    def alone(column: int) -> float:
        codes = examples.codes[:, column]
        rates = np.array([each.rates(column) for each in known])[examples.folds, codes]
        in_order = auc(codes.astype(float), examples.labels) if examples.encoders[column].is_ordered else 0.5
        return max(auc(rates, examples.labels), in_order, 1 - in_order)

    return list(dict.fromkeys(name for column, name in enumerate(names) if alone(column) >= _GIVEAWAY_AUC))


def drivers(examples: Examples, names: Sequence[str], recipe: Recipe, seed: int) -> list[Driver]:
    """By how much worse a model does, on people it has not seen, once a field is shuffled."""
    model, dice = recipe.fit(examples.only(examples.folds != 0)), np.random.default_rng(seed)
    most = max(_SHUFFLED_CELLS // len(names) ** 2, 200)
    chosen = dice.permutation(np.flatnonzero(examples.folds == 0))[:most]
    codes, labels = examples.codes[chosen], examples.labels[chosen]
    usual, shuffled = loss(model.log_odds(codes), labels), dice.permutation(codes)
    columns = {name: np.array(names) == name for name in names}
    harms = {
        name: max(loss(model.log_odds(np.where(own, shuffled, codes)), labels) - usual, 0)
        for name, own in columns.items()
    }
    return [
        Driver(name, round(share, 3), _sign(examples, np.flatnonzero(columns[name]).tolist()))
        for name in sorted(harms, key=lambda name: -harms[name])[:_DRIVERS]
        if (share := harms[name] / (sum(harms.values()) or 1)) >= 0.01
    ]


def _sign(examples: Examples, columns: Sequence[int]) -> str:
    """The words for whatever has the most people alike, beyond those whom chance would give it."""
    surplus: dict[str, float] = {}
    for column in columns:
        encoder, excess = examples.encoders[column], examples.labels - examples.labels.mean()
        for code, people in enumerate(np.bincount(examples.codes[:, column], excess)):
            if code != UNSET or len(columns) == 1:
                surplus[encoder.words(code)] = surplus.get(encoder.words(code), 0) + people
    return max(surplus, key=surplus.__getitem__, default="not set")
