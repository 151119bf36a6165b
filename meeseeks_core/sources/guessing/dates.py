"""Dates as people write them."""

from collections.abc import Callable
from datetime import date
from functools import cache
from itertools import product
from typing import NamedTuple

import polars as pl

from meeseeks_core.kernels import DAY_SECONDS
from meeseeks_core.sources.guessing import zones

ORDERS = ("dmy", "mdy")

NO_DATE = r"^(?:0{1,4}[-/.]0{1,2}[-/.]0{1,4}(?:[T ][0:.]+Z?)?)$"  # how databases and forms write a blank

_LANGUAGES = ("de", "fr", "es", "pt", "it", "nl")
_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_ISO_CLOCK = r"[T ](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?(?:Z|[-+][01][0-9]:[0-5][0-9])?"
_ISO = rf"^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}(?:{_ISO_CLOCK})?$"
_BEFORE_A_CLOCK = r"(?:t|,?\s+(?:(?:at|um|om|alle|ore|a las|[aà]s?|-) )?)"
_CLOCK = (
    rf"{_BEFORE_A_CLOCK}(?P<hour>\d\d?)(?:[:h](?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.? ?m\.?|uhr|uur|h)?"
    r" ?(?:(?:utc|gmt)?(?P<sign>[-+])(?P<ahead>[01]?\d)(?::?(?P<past>[0-5]\d))?(?: \(.*\))?"
    r"|(?P<zone>[a-z]{1,4}))?"
)
_OFFSETS = {name.lower(): offset for name, offset in zones.OFFSETS.items()} | dict.fromkeys(
    ["z", "utc", "gmt"], "Z"
)
_DAY = (
    r"(?:(?P<weekday>[a-z-]{2,13})\.?,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,10})[-/., ]+(?P<b>\d\d?|[a-z]{3,10})[-/., ]+(?P<c>\d{4}|\d\d?)"
)
_POSSIBLE = r"[-/., ].+[-/., ]|[^ -~]"  # three parts, or characters that may stand for others
_NOT_A_DATE = r"^(?:\d\.\d\d?\.\d\d?|\d\d\.\d\.\d\d?|\d+[ ,]+\d+[ ,]+\d+)$"  # a version, or a few numbers
_SPREADSHEET_EPOCH = -25_569 * DAY_SECONDS


class _Names(NamedTuple):
    months: dict[str, str]  # with their numbers
    weekdays: list[str]


_ENGLISH = _Names(
    {name[:size]: str(n) for n, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, len(name))},
    [name[:size] for name in _WEEKDAYS.split() for size in (3, 4, 5, len(name))],
)


def iso(cells: pl.Series, order: str) -> pl.Series:
    """Each cell in ISO 8601, or null if it is no date. `order` decides only what the cell leaves open."""
    if are_iso(cells):
        return only_real_days(cells)
    if not cells.str.contains(_POSSIBLE).any():  # which spares a wide file most of its work
        return cells.clear(len(cells))
    days = cells.str.replace(rf"(?i){_BEFORE_A_CLOCK}\d\d?(?::|h\d|\s?(?:[ap]\.? ?m|uhr)\b).*", "")
    clocks = cells.str.slice(days.str.len_chars())
    return _once_each(days, lambda text: _days(text, order)) + _once_each(clocks, _clocks)


def are_iso(cells: pl.Series) -> bool:
    return cells.str.contains(_ISO).all()


def in_the_past(spelled: pl.Series, cells: pl.Series) -> pl.Series:
    """For birthdays: what `iso` gave, a century earlier where a two-digit year would be in the future."""
    too_late = (spelled.str.slice(0, 10) > date.today().isoformat()) & ~cells.str.contains(r"\d{4}")
    return ("19" + spelled.str.slice(2)).zip_with(too_late.fill_null(False), spelled)


def from_numbers(cells: pl.Series) -> pl.Series:
    """20240131, a spreadsheet's serial number, or Unix seconds: dates only where a date is expected."""
    text, number = pl.lit(cells), pl.lit(cells.cast(pl.Float64, strict=False))
    serial = pl.from_epoch((number * DAY_SECONDS + _SPREADSHEET_EPOCH).round().cast(pl.Int64, strict=False))
    return pl.select(
        pl.when(text.str.contains(r"^(?:19|20)\d{6}$"))
        .then(text.str.to_date("%Y%m%d", strict=False).cast(pl.String))
        .when(text.str.contains(r"^[1-6]\d{4}(?:\.\d+)?$"))
        .then(serial.dt.to_string("%Y-%m-%dT%H:%M:%S").str.strip_suffix("T00:00:00"))
        .when(text.str.contains(r"^1\d{9}$"))
        .then(pl.from_epoch(number.cast(pl.Int64, strict=False)).dt.to_string("%Y-%m-%dT%H:%M:%SZ"))
    ).to_series()


def _once_each(cells: pl.Series, respell: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Days repeat, and so do times of day, even where no two instants are the same."""
    distinct = cells.drop_nulls().unique()
    respelled = respell(_unaccented(distinct))
    return cells.replace_strict(distinct, respelled, default=None, return_dtype=pl.String)


def _unaccented(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.to_lowercase()


def _days(text: pl.Series, order: str) -> pl.Series:
    text = text.str.replace(r"(\d)\.?(?:st|nd|rd|th|er|o|°)(?: |\b)", "$1 ").str.replace(_NOT_A_DATE, "")
    parts = text.str.replace_all(" (?:del?|of) ", " ").str.extract_groups(f"^{_DAY}$").struct.unnest()
    used = pl.concat([parts["weekday"], parts["a"], parts["b"]]).unique()
    is_english = used.filter(used.str.contains("[a-z]")).is_in([*_ENGLISH.months, *_ENGLISH.weekdays]).all()
    names = _ENGLISH if is_english else _all_names()
    is_day = pl.col("weekday").is_null() | pl.col("weekday").is_in(names.weekdays)
    return only_real_days(parts.select(pl.when(is_day).then(_day(order, names.months))).to_series())


@cache
def _all_names() -> _Names:
    from babel import Locale  # here, as it is slow to load and most files never need it

    months, weekdays = {"mrz": "3", "maerz": "3", "jänner": "1"}, list(_ENGLISH.weekdays)
    for locale, width in product(map(Locale, _LANGUAGES), ["wide", "abbreviated"]):
        months |= {name: str(number) for number, name in locale.months["format"][width].items()}
        weekdays += locale.days["format"][width].values()
    names, days = (_unaccented(pl.Series(list(each))).str.strip_suffix(".") for each in (months, weekdays))
    return _Names(dict(zip(names, months.values(), strict=True)) | _ENGLISH.months, days.to_list())


def _clocks(text: pl.Series) -> pl.Series:
    parts = text.str.extract_groups(f"^{_CLOCK}$").struct.unnest()
    return parts.select(_clock()).to_series().set(text == "", "")


def _day(order: str, months: dict[str, str]) -> pl.Expr:
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = a.str.contains(r"^\d{4}$")
    month_first = a.str.contains("^[a-z]") | (~year_first & b.str.contains(r"^\d") & pl.lit(order == "mdy"))
    year = pl.when(year_first).then(a).when(c.str.len_chars() > 1).then(_with_century(c))
    month = pl.when(month_first).then(a).otherwise(b).replace(months)
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    return pl.format("{}-{}-{}", year, month.str.zfill(2), day.str.zfill(2))


def _with_century(year: pl.Expr) -> pl.Expr:
    """A two-digit year is at most ten years ahead, since far more files hold birthdays than distant plans."""
    number = year.cast(pl.Int32, strict=False)
    century = (
        pl.when(number >= 100).then(0).when(number + 1990 <= date.today().year).then(2000).otherwise(1900)
    )
    return (number + century).cast(pl.String)


def _clock() -> pl.Expr:
    hour, half = pl.col("hour").cast(pl.Int32, strict=False), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "p"))
    offset = pl.format("{}{}:{}", "sign", pl.col("ahead").str.zfill(2), pl.col("past").fill_null("00"))
    named = pl.col("zone").replace_strict(_OFFSETS, default=None)
    zone = pl.when(pl.col("zone").is_not_null()).then(named).otherwise(offset.fill_null(""))
    second = pl.col("second").str.replace(",", ".").fill_null("00")
    hours = pl.when(hour < 24).then(hour).cast(pl.String).str.zfill(2)
    return pl.format("T{}:{}:{}{}", hours, pl.col("minute").fill_null("00"), second, zone)


def only_real_days(text: pl.Series) -> pl.Series:
    days = text.str.slice(0, 10)
    distinct = days.drop_nulls().unique()
    unreal = distinct.filter(
        distinct.str.to_date("%Y-%m-%d", strict=False).is_null() | distinct.str.starts_with("0")
    )
    return text.set(days.is_in(unreal.to_list()).fill_null(False), None) if len(unreal) else text
