"""A latitude and a longitude. Its stored form is the text "52.52, 13.405", which files can carry."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.fields.base import (
    Context,
    Kind,
    Matcher,
    PartMatcher,
    Problems,
    quoted,
    read_texts,
    where,
    without,
)
from meeseeks_core.fields.number import read_number
from meeseeks_core.index import ragged, roaring, rowsets
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.query.tree import Condition
from meeseeks_core.storage.arrays import Array, Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task, together

_EARTH_KM = 6371.0088  # the mean radius
_KM_IN = {"km": 1.0, "miles": 1.609344}
_AXES = ("latitude", "longitude")
_PAIR = r"^\s*['(\[]*([^,]+),([^,)\]]+)[)\]]?\s*$"
_SHAPE = "A place is a latitude from -90 to 90 and a longitude from -180 to 180, such as (52.52, 13.405)."
_SLACK = 1e-9  # in radians, so that rounding cannot make the box smaller than the circle


@dataclass(frozen=True)
class Near(PartMatcher):
    latitude: float
    longitude: float
    angle: float  # the distance, in radians of a great circle

    def match(self, section: Section) -> Task[RowSet]:
        latitudes, longitudes = yield from together(Array(section, axis).whole() for axis in _AXES)
        reach = math.degrees(self.angle + _SLACK)
        rows = np.flatnonzero((latitudes >= self.latitude - reach) & (latitudes <= self.latitude + reach))
        east = np.abs(longitudes.take(rows) - self.longitude)
        rows = rows.compress(np.minimum(east, 360 - east) <= self._widest())
        is_near = self._angles_to(latitudes.take(rows), longitudes.take(rows)) <= self.angle
        return rowsets.from_rows(rows.compress(is_near), section.rows)

    def _widest(self) -> float:
        """How many degrees of longitude the circle reaches. One around a pole has them all."""
        angle, latitude = self.angle + _SLACK, math.radians(abs(self.latitude))
        if angle + latitude >= math.pi / 2:
            return 180
        return math.degrees(math.asin(min(math.sin(angle) / math.cos(latitude), 1)))

    def _angles_to(self, latitudes: NDArray[Any], longitudes: NDArray[Any]) -> NDArray[Any]:
        """By the haversine formula."""
        north, east = np.radians(latitudes - self.latitude), np.radians((longitudes - self.longitude) % 360)
        narrowing = np.cos(np.radians(latitudes)) * math.cos(math.radians(self.latitude))
        haversine = np.sin(north / 2) ** 2 + narrowing * np.sin(east / 2) ** 2
        return np.asarray(2 * np.arcsin(np.sqrt(haversine.clip(0, 1))))


class Location(Kind):
    name = "location"
    description = "a latitude and a longitude"
    ops = frozenset({"near", "set"})
    counts_values = False
    personal = True

    def collect(self, cells: Sequence[Any], context: Context) -> tuple[pl.Series, Problems]:
        return super().collect(list(map(_as_text, cells)), context)

    def read(self, cells: pl.Series, context: Context) -> tuple[pl.Series, Problems]:
        is_plain = not cells.dtype.is_nested()
        texts, problems = read_texts(cells) if is_plain else self.collect(cells.to_list(), context)
        places = _spelled(*_coordinates(texts))
        unread = where(texts.is_not_null() & places.is_null())
        return places, problems | {row: f"{quoted(texts[row])} is not a place. {_SHAPE}" for row in unread}

    def write(self, draft: SectionDraft, cells: pl.Series, context: Context) -> None:
        roaring.write(draft, "set", ragged.present(cells))
        for axis, degrees in zip(_AXES, _coordinates(cells), strict=True):
            draft.add_array(axis, degrees.to_numpy())

    def take(self, section: Section, rows: Positions) -> Task[pl.Series]:
        both = yield from together(Array(section, axis).take(rows) for axis in _AXES)
        return _spelled(*(pl.Series(degrees, nan_to_null=True) for degrees in both))

    def to_python(self, cells: pl.Series, context: Context) -> list[Any]:
        return [None if place[0] is None else place for place in zip(*_coordinates(cells), strict=True)]

    def test(self, condition: Condition, context: Context) -> Matcher:
        distance, unit, *place = condition.test.values
        length, latitude, longitude = map(read_number, (distance, *place))
        if length is None or length < 0:
            raise context.refuse(distance, f"{quoted(distance)} is not a distance of 0 or more.")
        if latitude is None or longitude is None or abs(latitude) > 90 or abs(longitude) > 180:
            raise context.refuse("", _SHAPE)
        return Near(latitude, longitude, length * _KM_IN[unit] / _EARTH_KM)


def _as_text(cell: object) -> object:
    if isinstance(cell, dict) and cell.keys() == set(_AXES):
        cell = [cell[axis] for axis in _AXES]
    if not isinstance(cell, tuple | list | np.ndarray):
        return cell
    return None if all(each is None for each in cell) else ", ".join(map(str, cell))


def _coordinates(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each is null where it is no number of degrees."""
    pairs = texts.str.extract_groups(_PAIR).struct.unnest()
    latitudes, longitudes = (each.str.strip_chars().cast(pl.Float64, strict=False) for each in pairs)
    return without(latitudes, latitudes.abs() > 90), without(longitudes, longitudes.abs() > 180)


def _spelled(latitudes: pl.Series, longitudes: pl.Series) -> pl.Series:
    return latitudes.cast(pl.String) + ", " + longitudes.cast(pl.String)
