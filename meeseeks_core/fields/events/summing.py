"""Adding up some people's events, all together or by the values of a property."""

import numpy as np
import polars as pl

from meeseeks_core import kernels
from meeseeks_core.fields.events.lines import Lines
from meeseeks_core.fields.events.sieve import Sieve
from meeseeks_core.index import texts
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.kernels import address_of
from meeseeks_core.spec import Property
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task

_SUMS = np.dtype([("people", "i8"), ("times", "i8"), ("total", "f8"), ("row", "i8"), ("order", "i8")])


def sums(section: Section, members: RowSet, sieve: Sieve, by: Property | None) -> Task[pl.DataFrame]:
    """For each group: its `key`, which is null for "not set", its `value`, `people`, `times` and `total`."""
    lines, rows = Lines(section), members.rows()
    bits, offsets = (yield from sieve.passing(lines)), (yield from lines.offsets())
    figures, coding = (yield from lines.figures()), lines.coding(by.name) if by else None
    keys = values = pl.Series(dtype=pl.Float64 if by and by.kind == "number" else pl.String).clear(1)
    column, groups = (0, 0), np.zeros(1, np.uint32)
    if coding:
        codes = yield from lines.codes(coding)
        column, groups = (address_of(codes), codes.itemsize), np.arange(coding.size + 1, dtype=np.uint32)
        keys = values = yield from coding.values(section, groups)
    if coding and coding.is_text:
        keys, places = texts.encode((yield from coding.folded(section)))
        groups = np.append(places, len(keys)).astype(np.uint32)
        keys, values = keys.extend_constant(None, 1), values[np.unique(groups, return_index=True)[1]]
    out = np.zeros(len(keys), _SUMS)
    passing = address_of(bits), address_of(offsets), address_of(rows), len(rows)
    kernels.sum_groups(*passing, figures.address, *column, address_of(groups), address_of(out))
    found = pl.DataFrame(
        {"key": keys, "value": values} | {name: out[name] for name in ("people", "times", "total")}
    )
    return found.filter((pl.col("times") > 0) | (pl.col("total") != 0))
