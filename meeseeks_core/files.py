"""The released manual gives `Question` under this name."""

from meeseeks_core.errors import Question

__all__ = ["Question"]
