"""Numbers and moments as small whole numbers. Prices, ages and days need far fewer than 64 bits."""

from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import narrow

_MOST_DECIMALS = 9
_SAMPLE = 1000


class Scale(TypedDict):
    """A code stands for `origin + code * step` over `divisor`. With no divisor, that is the value's bits."""

    dtype: str
    divisor: int | None
    origin: int
    step: int


def scale(values: NDArray[Any]) -> tuple[Scale, NDArray[np.unsignedinteger]]:
    """A code for each of some 64-bit values, from which `restore` gives it back bit for bit."""
    divisor, whole = _as_whole(values)
    origin = int(whole.min())
    codes = (whole - origin).view(np.uint64)
    step = int(np.gcd.reduce(codes[:_SAMPLE]))
    step = step if step == 1 else int(np.gcd.reduce(codes)) or 1
    return Scale(dtype=values.dtype.str, divisor=divisor, origin=origin, step=step), narrow(codes // step)


def restore(scale: Scale, codes: Positions) -> NDArray[Any]:
    whole = (codes.astype(np.uint64) * scale["step"]).view(np.int64) + scale["origin"]
    return whole / scale["divisor"] if scale["divisor"] else whole.view(scale["dtype"])


def _as_whole(values: NDArray[Any]) -> tuple[int | None, NDArray[np.int64]]:
    if values.dtype.kind == "f":
        for divisor in (10**decimals for decimals in range(_MOST_DECIMALS + 1)):
            if (
                _times(values[:_SAMPLE], divisor) is not None
                and (whole := _times(values, divisor)) is not None
            ):
                return divisor, whole
    return None, values.view(np.int64)


def _times(values: NDArray[np.float64], divisor: int) -> NDArray[np.int64] | None:
    """`None` unless dividing would give every value back."""
    with np.errstate(over="ignore", invalid="ignore"):
        whole = np.rint(values * divisor).astype(np.int64)
    return whole if np.array_equal((whole / divisor).view(np.int64), values.view(np.int64)) else None
