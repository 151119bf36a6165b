"""Columns of latitudes and longitudes, which together make a place."""

import re
from collections.abc import Iterable

import polars as pl

PLACE = r"^\(?-?\d{1,2}\.\d+, ?-?\d{1,3}\.\d+\)?$"
PRECISE_PLACE = r"^\(?-?\d{1,2}\.\d{3,}, ?-?\d{1,3}\.\d{3,}\)?$"

_EDGE = r"(?<![^\W_])(?i:{0})|(?<=[a-z])(?=[A-Z])(?i:{0})"  # a word starts there, in snake or camel case
_LATITUDE = re.compile(
    f"(?:{_EDGE.format('lat|latitude|latitud|latitudine|breitengrad|breedtegraad')})(?![a-z])"
)
_LONGITUDE = re.compile(
    f"(?:{_EDGE.format('lng|lon|long|longitude|longitud|longitudine|längengrad|lengtegraad')})(?![a-z])"
)


def pairs(headings: Iterable[str]) -> dict[str, tuple[str, str]]:
    """Those that are otherwise headed alike, by a name for their place.

    >>> pairs(["Lat", "Lng", "home_latitude", "home_longitude", "Plate", "Last lat"])
    {'location': ('Lat', 'Lng'), 'home location': ('home_latitude', 'home_longitude')}
    """
    headings = list(headings)
    latitudes, longitudes = (
        {_rest(axis, each): each for each in headings if axis.search(each)}
        for axis in (_LATITUDE, _LONGITUDE)
    )
    return {
        f"{rest} location".strip(): (latitude, longitudes[rest])
        for rest, latitude in latitudes.items()
        if rest in longitudes
    }


def joined(latitudes: pl.Series, longitudes: pl.Series) -> pl.Series:
    """A row with anything but degrees in them has no place, and is not rejected for that."""
    if latitudes.dtype.is_nested() or longitudes.dtype.is_nested():
        return pl.Series(dtype=pl.String).clear(len(latitudes))
    return _degrees(latitudes, 90) + ", " + _degrees(longitudes, 180)


def _rest(axis: re.Pattern[str], heading: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", axis.sub(" ", heading))).lower()


def _degrees(cells: pl.Series, most: int) -> pl.Series:
    numbers = (
        cells.cast(pl.String).str.strip_chars("' °").str.replace(",", ".").cast(pl.Float64, strict=False)
    )
    return numbers.set((numbers.abs() > most).fill_null(False), None).cast(pl.String)
