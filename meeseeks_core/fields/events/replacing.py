"""Which lines outlive the writes that follow them."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.common.folding import fold_all
from meeseeks_core.fields import moments
from meeseeks_core.storage.arrays import Positions


def survivors(lines: pl.DataFrame, person: Positions, write: Positions, refunds: bool) -> NDArray[np.bool_]:
    """Each line has a person and the number of its write."""
    kept = np.ones(len(lines), bool)
    latest = np.zeros(int(person.max(initial=0)) + 1, write.dtype)
    np.maximum.at(latest, person, write)
    is_rewritten = np.zeros(len(latest), bool)
    is_rewritten[person[write < latest[person]]] = True
    if len(at_risk := np.flatnonzero(is_rewritten[person])):
        kept[at_risk] = ~_are_replaced(lines[at_risk], person[at_risk], write[at_risk], refunds)
    return kept


def identities(lines: pl.DataFrame) -> pl.DataFrame:
    """What tells apart one person's events that have no key: the second, the value and the properties."""
    compared = (fold_all(each) if each.dtype == pl.String else each for each in lines.drop("key", "amount"))
    return pl.DataFrame(compared).with_columns(pl.col("time") // moments.SECOND)


def _are_replaced(
    lines: pl.DataFrame, person: Positions, write: Positions, refunds: bool
) -> NDArray[np.bool_]:
    own = identities(lines)
    own.columns = ["value", "time", *(f"property {number}" for number in range(own.width - 2))]
    is_refund = (lines["amount"] < 0).fill_null(False) & refunds
    frame = own.with_columns(lines["key"], person=person, write=write, is_refund=is_refund)
    has_key, refund = pl.col("key").is_not_null(), pl.col("is_refund")

    def comes_later(line: pl.Expr, *same: str) -> pl.Expr:
        return (pl.when(line).then("write").max().over("person", *same) > pl.col("write")).fill_null(False)

    verdicts = [pl.lit(False)]
    if lines["key"].count():
        verdicts.append(has_key & (comes_later(~refund, "key") | refund & comes_later(refund, "key")))
    if lines["key"].has_nulls():
        verdicts.append(~has_key & comes_later(~has_key, *own.columns))
    if len(verdicts) > 2:
        verdicts.append(~has_key & comes_later(has_key, "value", "time"))
    return frame.select(pl.any_horizontal(verdicts)).to_series().to_numpy()
