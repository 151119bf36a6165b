"""What a score may learn from, and how each person becomes a row of small codes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.fields import kind_of
from meeseeks_core.fields.computed import stored_as
from meeseeks_core.index import ragged
from meeseeks_core.query.derived import Formula, as_events
from meeseeks_core.reading import event_sums
from meeseeks_core.reading.columns import comparable, field_for
from meeseeks_core.reading.view import View
from meeseeks_core.spec import Field

Codes: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.float64]
Labels: TypeAlias = NDArray[np.bool_]

UNSET = 0  # the code of no value
_RANGES, _VALUES, _TAGS = 200, 200, 30
_FEWEST_WITH_A_VALUE = 5
_KNOTS = np.linspace(0, 1, 7)


@dataclass(frozen=True)
class FeatureSource:
    """A column to read: a field, or something worked out from events."""

    name: str
    field: Field

    def values(self, view: View, frame: pl.DataFrame) -> pl.Series:
        cells = frame[self.field.id]
        if cells.dtype != pl.List:
            return comparable(view, self.field, cells)
        tags, rows = ragged.flatten(cells)
        return ragged.nest(comparable(view, self.field, tags), np.bincount(rows, minlength=len(cells)))


def sources(view: View, left_out: Collection[str]) -> Iterator[FeatureSource]:
    """`left_out` has permanent IDs. Whatever is computed from those goes too."""
    for each in view.spec.fields:
        field = field_for(view, each.id)
        if field.personal or field.score or kind_of(field).finds_people:
            continue
        if field.id not in left_out and stored_as(field).id not in left_out:
            yield from _of_events(view, field) if kind_of(field).timed else [FeatureSource(field.name, field)]


def _of_events(view: View, field: Field) -> Iterator[FeatureSource]:
    events = as_events(field.id)
    formulas = [Formula("last", events), Formula("first", events), Formula("count", events)]
    formulas += [Formula("commonest", events, "value")]
    if event_sums.has_amounts(view, field):
        formulas += [Formula("total", events), Formula("average", events)]
    return (FeatureSource(f"{each.function}({field.name})", field_for(view, each)) for each in formulas)


class Encoder:
    """Some of a source's information, as a code for each person."""

    size: int  # how many codes there are
    is_ordered = False

    def codes(self, values: pl.Series) -> Codes:
        raise NotImplementedError

    def basis(self) -> Floats:
        """For each code, its row of a linear model's inputs."""
        return np.eye(self.size)

    def words(self, code: int) -> str:
        raise NotImplementedError


class CommonValues(Encoder):
    def __init__(self, common: list[str]) -> None:
        self._common, self.size = common, len(common) + 2

    def codes(self, values: pl.Series) -> Codes:
        known = values.cast(pl.Enum(self._common), strict=False).to_physical().cast(pl.UInt8) + 2
        return np.asarray(known.fill_null(values.is_not_null().cast(pl.UInt8)).to_numpy())

    def words(self, code: int) -> str:
        return ["not set", "a rare value", *self._common][code]


class HasTag(Encoder):
    size = 2

    def __init__(self, tag: str) -> None:
        self._tag = tag

    def codes(self, values: pl.Series) -> Codes:
        return np.asarray(values.list.contains(self._tag).fill_null(False).to_numpy(), np.uint8)

    def basis(self) -> Floats:
        return np.array([[0.0], [1.0]])

    def words(self, code: int) -> str:
        return self._tag if code else f"not {self._tag}"


class Ranges(Encoder):
    is_ordered = True

    def __init__(self, known: Floats, directions: tuple[str, str], axis: int | None = None) -> None:
        """`known` are sorted. `axis` picks a place's latitude or longitude."""
        self._directions, self._axis = directions, axis
        starts = np.unique(known)
        if len(starts) > _RANGES:  # half go by people, and half by values, to keep rare extremes apart
            starts = np.unique([_spaced(known, _RANGES // 2), _spaced(starts, _RANGES // 2)])
        self._starts, self.size = starts, len(starts) + 1
        self._ranks = (known.searchsorted(starts) + known.searchsorted(starts, "right")) / 2 / len(known)
        clipped = known.clip(*np.quantile(known, [0.001, 0.999])) / (np.abs(known).max() or 1)
        self._scaled = (clipped[known.searchsorted(starts)] - clipped.mean()) / (clipped.std() or 1)

    def codes(self, values: pl.Series) -> Codes:
        numbers = _numbers(values, self._axis)
        codes = self._starts.searchsorted(numbers, "right").clip(min=1)
        return np.where(np.isnan(numbers), UNSET, codes).astype(np.uint8)

    def basis(self) -> Floats:
        """A straight line in the value, one in its rank, and bends in that."""
        bends = [np.interp(self._ranks, _KNOTS, peak) for peak in np.eye(len(_KNOTS))]
        known = np.column_stack([np.zeros(self.size - 1), self._scaled, 2 * self._ranks - 1, *bends])
        return np.vstack([np.eye(1, known.shape[1]), known])

    def words(self, code: int) -> str:
        return "not set" if code == UNSET else self._directions[int(self._ranks[code - 1] > 0.5)]


def _spaced(ordered: Floats, count: int) -> Floats:
    return ordered[np.arange(count) * len(ordered) // count]


def _numbers(values: pl.Series, axis: int | None) -> Floats:
    texts = values if axis is None else values.str.split(",").list.get(axis).str.strip_chars()
    return texts.cast(pl.Float64).to_numpy()


def _encoders(field: Field, values: pl.Series) -> Iterator[Encoder]:
    kind, known = kind_of(field), values.drop_nulls()
    if len(known) < _FEWEST_WITH_A_VALUE:
        return
    if kind.several:
        yield from map(HasTag, _commonest(ragged.flatten(known)[0], _TAGS))
    elif "near" in kind.ops:
        yield Ranges(np.sort(_numbers(known, 0)), ("further south", "further north"), 0)
        yield Ranges(np.sort(_numbers(known, 1)), ("further west", "further east"), 1)
    elif kind.holds == "text":
        yield CommonValues(_commonest(known, _VALUES))
    else:
        directions = ("earlier", "later") if kind.holds == "date" else ("lower", "higher")
        yield Ranges(np.sort(_numbers(known, None)), directions)


def _commonest(values: pl.Series, most: int) -> list[Any]:
    counts = values.alias("value").value_counts().filter(pl.col("count") >= _FEWEST_WITH_A_VALUE)
    return counts.sort("count", "value", descending=[True, False])["value"].head(most).to_list()


class Features:
    """The encoders that suit some people's values. They are chosen without a look at who is alike."""

    def __init__(self, view: View, given: Sequence[FeatureSource], frame: pl.DataFrame) -> None:
        self._view = view
        found = ((each, list(_encoders(each.field, each.values(view, frame)))) for each in given)
        self._own = {source: encoders for source, encoders in found if encoders}
        self.fields = [source.field for source in self._own]
        self.encoders = [encoder for encoders in self._own.values() for encoder in encoders]
        self.names = [source.name for source, encoders in self._own.items() for _ in encoders]

    def codes(self, frame: pl.DataFrame) -> Codes:
        """A row for each person, and a column for each encoder."""
        values = ((source.values(self._view, frame), encoders) for source, encoders in self._own.items())
        return np.array([encoder.codes(cells) for cells, encoders in values for encoder in encoders]).T
