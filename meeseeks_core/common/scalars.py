"""Python values as the text that the engine compares and stores."""

import math
from collections.abc import Iterable, Mapping
from datetime import date
from decimal import Decimal
from enum import Enum
from numbers import Integral
from reprlib import repr as short_repr
from uuid import UUID

import numpy as np

from meeseeks_core.errors import BadInput

LARGEST_EXACT = 2**53
MOST_DIGITS = 300
SEEDS = 2**64


def as_text(value: object) -> str:
    """The text that a value stands for. A whole number is its decimal text, whatever its type."""
    match value:
        case Enum():
            return as_text(value.value)
        case str():
            return str(value)
        case bool() | np.bool_():
            return "true" if value else "false"
        case Integral():
            return _decimal_text(Decimal(int(value)))
        case float() | np.floating() if math.isfinite(value):
            return str(int(value)) if value.is_integer() and abs(int(value)) < LARGEST_EXACT else str(value)
        case Decimal() if value.is_finite():
            return _decimal_text(value)
        case date() if value == value:  # pandas' NaT is a date that equals nothing
            return value.isoformat()
        case np.datetime64() if not np.isnat(value):
            return str(value)
        case UUID():
            return str(value)
    raise BadInput(f"{short_repr(value)} cannot be a value. Use text, a finite number or a date.")


def is_missing(value: object) -> bool:
    """`None`, or one of the ways in which numpy and pandas write it."""
    if isinstance(value, float | np.floating | date | np.datetime64):
        return bool(value != value)
    return value is None or type(value).__name__ == "NAType"


def as_texts(values: object) -> tuple[str, ...]:
    """The text of each value in a collection. A lone value is a collection of one."""
    if type(values) is str:
        return (values,)
    if isinstance(values, Iterable) and not isinstance(values, str | bytes | bytearray | Mapping):
        return tuple(each if type(each) is str else as_text(each) for each in values)
    return (as_text(values),)


def as_seed(seed: object) -> int:
    if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= int(seed) < SEEDS:
        raise BadInput(f"A seed must be a whole number from 0 to {SEEDS - 1}.")
    return int(seed)


def _decimal_text(number: Decimal) -> str:
    if abs(number.adjusted()) > MOST_DIGITS:
        raise BadInput(f"A number of over {MOST_DIGITS} digits cannot be a value.")
    whole = number.to_integral_value()
    return format(whole if whole == number else number, "f")
