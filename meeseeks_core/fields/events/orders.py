"""What follows from lines that belong together: an order's time, and whether it is a purchase."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.fields import moments
from meeseeks_core.fields.events.cells import flatten, nest
from meeseeks_core.fields.events.replacing import identities
from meeseeks_core.index import ragged
from meeseeks_core.storage.arrays import Positions

_SECOND_BITS = 40  # 10,000 years fit in these, and a part's rows in the others


class Arranged(NamedTuple):
    """Lines by person and then by time. An order's lie together, as do those of a second that have no key."""

    lines: Positions  # each one's place among those that were given
    times: NDArray[np.int64]  # of each one's order
    amounts: NDArray[np.float64]  # or NaN
    is_keyed: NDArray[np.bool_]
    is_purchase: NDArray[np.bool_]
    leads: Positions  # how many lines of its order are before each


def arrange(lines: pl.DataFrame, rows: Positions, refunds: bool) -> Arranged:
    """The rows ascend."""
    orders = _number(lines["key"], rows)
    times, amounts = _times(lines, orders, refunds), lines["amount"].to_numpy()
    when = rows.astype(np.uint64) << _SECOND_BITS
    when |= (times // moments.SECOND - times.min() // moments.SECOND).view(np.uint64)
    places: Positions = np.arange(len(lines), dtype=np.uint32)
    if ((when[1:] < when[:-1]) | (when[1:] == when[:-1]) & (orders[1:] < orders[:-1])).any():
        by = pl.arg_sort_by("when", "order", maintain_order=True)
        places = pl.DataFrame({"when": when, "order": orders}).select(by).to_series().to_numpy()
        when, orders, times, amounts = when[places], orders[places], times[places], amounts[places]
    opens = np.append(True, (when[1:] != when[:-1]) | (orders[1:] != orders[:-1]))
    if len(shared := np.flatnonzero((orders == 0) & ~(opens & np.append(opens[1:], True)))):
        amounts, kept = _add_up_equals(lines[places[shared]], rows[places[shared]], shared, amounts)
        places, opens, orders = places[kept], opens[kept], orders[kept]
        times, amounts = times[kept], amounts[kept]
    starts = np.flatnonzero(opens).astype(np.uint32)
    lengths = np.diff(starts, append=len(opens))
    is_purchase = (
        _are_purchases(amounts, orders > 0, starts, lengths) if refunds else np.ones(len(opens), bool)
    )
    leads = np.arange(len(opens), dtype=np.uint32) - starts.repeat(lengths)
    return Arranged(places, times, amounts, orders > 0, is_purchase, leads)


def additions(old: pl.Series, new: pl.Series, refunds: bool) -> pl.Series:
    """Each person's new orders, or null unless those come after all the old ones and leave them as they are.

    The old cells are as a part gave them.
    """
    (stored, owners), (lines, rows) = flatten(old), flatten(new)
    had = ragged.lengths_of(owners, len(old))
    if not len(lines):
        return nest(lines, rows, len(new), pl.Series(had == 0))
    arranged = arrange(lines, rows, refunds)
    lines = lines[arranged.lines].with_columns(amount=pl.Series(arranged.amounts).fill_nan(None))
    rows = rows[arranged.lines]
    has = ragged.lengths_of(rows, len(new))
    past = np.arange(len(rows)) - (has.cumsum() - has + had)[rows]  # how many lines past the old ones each is
    follows = has >= had
    follows[rows[(past == 0) & (arranged.leads > 0)]] = False
    compared = (past < 0) & follows[rows]
    differ = lines.filter(compared).to_struct().ne_missing(stored.filter(follows[owners]).to_struct())
    follows[rows[compared][differ.to_numpy()]] = False
    added = (past >= 0) & follows[rows]
    return nest(lines.filter(added), rows[added], len(new), pl.Series(follows))


def times_of(lines: pl.DataFrame, rows: Positions, refunds: bool) -> NDArray[np.int64]:
    """The time of each line's order."""
    return _times(lines, _number(lines["key"], rows), refunds)


def _number(keys: pl.Series, rows: Positions) -> NDArray[np.uint32]:
    """Each line's order, by a number that grows as they first appear, or 0 if it has no key."""
    if not keys.count():
        return np.zeros(len(keys), np.uint32)
    begins = np.append(True, (rows[1:] != rows[:-1]) | keys[1:].ne_missing(keys[:-1]).to_numpy())
    runs = pl.DataFrame({"key": keys, "row": rows}).filter(pl.Series(begins)).with_row_index("order", 1)
    numbers: NDArray[np.uint32] = runs["order"].to_numpy(writable=True)
    # Few orders lie apart, and sorting hashes finds those in a fraction of the time that grouping all takes.
    hashes = runs["key"].hash().to_numpy() + runs["row"].to_numpy()
    ascending = np.sort(hashes[ragged.present(runs["key"])])
    if len(repeated := ascending[1:][ascending[1:] == ascending[:-1]]):
        apart = runs.filter(pl.Series(hashes).is_in(pl.Series(repeated).implode()))
        firsts = apart.select(pl.col("order").min().over("row", "key"))
        numbers[apart["order"].to_numpy() - 1] = firsts["order"].to_numpy()
    numbers *= ragged.present(runs["key"])
    return numbers.repeat(np.diff(np.flatnonzero(begins), append=len(begins)))


def _times(lines: pl.DataFrame, orders: Positions, refunds: bool) -> NDArray[np.int64]:
    """That of the order's earliest line, leaving out refunds unless it has nothing else."""
    times = lines["time"].to_numpy()
    if not orders.any():
        return times
    earliest, late = np.full(int(orders.max()) + 1, 2**63 - 1), moments.END
    np.minimum.at(earliest, orders, times + late * (lines["amount"].to_numpy() < 0) if refunds else times)
    earliest[earliest > late // 2] -= late
    return np.where(orders, earliest.take(orders), times)


def _add_up_equals(
    lines: pl.DataFrame, rows: Positions, places: Positions, amounts: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The first of equal lines with no key gets all their amounts. Also which lines stay."""
    same = identities(lines).with_columns(key=rows)
    same.columns = [f"part {number}" for number in range(same.width)]
    frame = same.with_columns(place=places, amount=lines["amount"])
    groups = frame.group_by(same.columns).agg(pl.col("place").min(), pl.sum("amount"), n=pl.count("amount"))
    kept, amounts = np.ones(len(amounts), bool), amounts.copy()
    kept[places], kept[groups["place"].to_numpy()] = False, True
    given = groups.filter(pl.col("n") > 0)
    totals = given["amount"].to_numpy()
    # Rounded so that 0.1 + 0.2 is shown as 0.3.
    amounts[given["place"].to_numpy()] = np.where(given["n"].to_numpy() > 1, totals.round(9), totals)
    return amounts, kept


def _are_purchases(
    amounts: NDArray[np.float64], is_keyed: NDArray[np.bool_], starts: Positions, lengths: Positions
) -> NDArray[np.bool_]:
    is_refund = amounts < 0
    if not (is_refund & is_keyed).any():
        return ~is_refund
    totals = np.add.reduceat(np.nan_to_num(amounts), starts).round(6)
    is_undone = np.logical_or.reduceat(is_refund, starts) & (totals <= 0) & is_keyed.take(starts)
    is_purchase: NDArray[np.bool_] = ~(is_refund | is_undone.repeat(lengths))
    return is_purchase
