"""How a part stores an events field: by person for reading rows, and by time for matching."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.fields import moments
from meeseeks_core.fields.base import OLDEST
from meeseeks_core.index import ragged, ranges, terms, timeline
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft, narrow
from meeseeks_core.storage.metadata import Key
from meeseeks_core.storage.tasks import Task

ORIGIN = Key[int]("origin")  # the second of the first event, from which the others are counted
COINCIDE = Key[bool]("coincide")  # whether anyone has two values in one second
MOST = Key[int]("most")  # events of one person

_ROW_BITS = 24  # a part has fewer rows than this allows, and 10,000 years fit in the other 40 bits


def write(draft: SectionDraft, events: pl.DataFrame, rows: NDArray[np.uint32]) -> None:
    coded = terms.Coded.of(events["value"], rows)
    times = events["time"].to_numpy()
    draft.metadata[OLDEST] = int(times.min())
    draft.metadata[ORIGIN] = origin = int(times.min()) // moments.SECOND
    moments.note_forms(draft, events["time"])
    seconds = times // moments.SECOND - origin
    columns = {"second": seconds, "row": rows, "key": coded.item_keys, "amount": events["amount"]}
    by_time = pl.DataFrame(columns).with_row_index("item")
    by_time = by_time.with_columns(when=seconds.astype(np.uint64) << _ROW_BITS | rows).sort("when")
    by_value = _sum_runs(by_time.sort("key", maintain_order=True), "key", "when")
    # Back in the order of people, each person's events oldest first.
    by_row = by_value.sort(pl.col("row").cast(pl.UInt64) * 2**40 + pl.col("second").cast(pl.UInt64))
    items = by_row["item"].to_numpy()
    _write_rows(draft, coded.only(items), times[items], by_row["amount"])
    by_time = _sum_runs(by_time, "when")
    draft.metadata[COINCIDE] = len(by_time) < len(by_value)
    timeline.write(draft, coded.keys, by_value, by_time)


def _sum_runs(events: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Neighbours that are equal in these columns become one event, with their amounts added."""
    differs = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in columns)
    starts = events.select(differs).to_series().arg_true().to_numpy()
    if len(starts) == len(events):
        return events
    amounts = events["amount"]
    totals = np.add.reduceat(amounts.fill_null(0).to_numpy(), starts)
    given = np.add.reduceat(ragged.present(amounts), starts, dtype=np.int64)
    totals = np.where(given > 1, totals.round(9), totals)  # so that 0.1 + 0.2 is shown as 0.3
    return events[starts].with_columns(amount=pl.Series(np.where(given, totals, np.nan)).fill_nan(None))


def _write_rows(
    draft: SectionDraft, coded: terms.Coded, times: NDArray[np.int64], amounts: pl.Series
) -> None:
    terms.write_postings(draft, coded)
    terms.write_items(draft, coded, one_each=False)
    draft.add_array("times", narrow((times // moments.SECOND - draft.metadata[ORIGIN]) * 2 + times % 2))
    if amounts.null_count() < len(amounts):
        draft.add_array("amounts", amounts.to_numpy())
    offsets = ragged.offsets_of(np.bincount(coded.rows, minlength=draft.rows))
    present = np.diff(offsets) > 0
    draft.metadata[MOST] = int(np.diff(offsets).max())
    ranges.write(draft, "first", times.take(offsets[:-1], mode="clip"), present)
    ranges.write(draft, "last", times.take(offsets[1:] - 1), present)


def take(
    section: Section, rows: Positions
) -> Task[tuple[Positions, Positions, NDArray[np.int64], NDArray[np.float64]]]:
    """These rows' events end to end: the codes, how many each row has, the moments and the amounts or NaN."""
    names = [name for name in ("codes", "times", "amounts") if section.has_array(name)]
    (codes, times, *amounts), lengths = yield from ragged.take_many(section, names, "ends", rows)
    times = times.astype(np.int64)
    times = ((times >> 1) + section.metadata[ORIGIN]) * moments.SECOND + (times & 1)
    return codes, lengths, times, amounts[0] if amounts else np.full(len(codes), np.nan)
