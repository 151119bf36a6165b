"""What is known of a score once it has been learned."""

import math
from dataclasses import dataclass

import numpy as np

SMALL_SEED = 100
_STANDARD_ERRORS = 3  # more than the usual 2, since the best of several models was chosen


@dataclass(frozen=True)
class Driver:
    field: str
    share: float  # of all that the score loses when each field in turn is shuffled
    sign: str  # what makes someone more alike, such as "higher" or "gold"


@dataclass(frozen=True)
class ScoreReport:
    """Its figures are from people whom the model that scored them had not seen."""

    field: str
    alike: int  # the people of `like`, among `among`
    others: int
    learned_from: tuple[int, int]  # how many of each
    model: str
    auc: float
    gains: list[float]  # for each N from 0 to 100, the share of those alike who are in the top N%
    drivers: list[Driver]
    giveaways: list[str]  # the fields that alone tell nearly everyone apart
    tested: list[str]  # the fields that were left out because `like` or `among` tests them

    def lift_at(self, percent: float) -> float:
        """At the scores of this top share of the others, how many times as common as usual the alike are."""
        share = self.alike / (self.alike + self.others)
        others_taken = (np.linspace(0, 1, len(self.gains)) - share * np.array(self.gains)) / (1 - share)
        found = float(np.interp(percent / 100, np.maximum.accumulate(others_taken), self.gains))
        return found / (share * found + (1 - share) * percent / 100)

    @property
    def is_seed_small(self) -> bool:
        return self.alike < SMALL_SEED

    @property
    def beats_chance(self) -> bool:
        alike, others = self.learned_from
        return self.auc > 0.5 + _STANDARD_ERRORS * math.sqrt((alike + others + 1) / (12 * alike * others))
