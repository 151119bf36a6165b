"""Dates as people write them."""

from collections.abc import Callable
from datetime import date

import polars as pl

ORDERS = ("dmy", "mdy")

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:size]: str(n) for n, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, len(name))
}
_ISO_CLOCK = r"[T ](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]{1,6})?(?:Z|[-+][01][0-9]:[0-5][0-9])?"
_ISO = rf"^[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}(?:{_ISO_CLOCK})?$"
_CLOCK = (
    r"(?:(?:t|,? +(?:at )?)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
    r" ?(?P<half>[ap]m)? ?(?:(?P<utc>z|utc|gmt)|(?:utc|gmt)?(?P<ahead>[-+][01]\d)(?::?(?P<past>[0-5]\d))?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_DAY = r"(?P<a>\d{1,4}|[a-z]{3,9})[-/., ]+(?P<b>\d\d?|[a-z]{3,9})[-/., ]+(?P<c>\d{4}|\d\d?)"
_POSSIBLE = r"[-/., ].+[-/., ]|[^ -~]"  # three parts, or characters that may stand for others
_NOT_A_DATE = r"^(?:\d\.\d\d?\.\d\d?|\d\d\.\d\.\d\d?|\d+[ ,]+\d+[ ,]+\d+)$"  # a version, or a few numbers
_SPREADSHEET_EPOCH = -25_569 * 86_400


def iso(cells: pl.Series, order: str) -> pl.Series:
    """Each cell in ISO 8601, or null if it is no date. `order` decides only what the cell leaves open."""
    if cells.str.contains(_ISO).all():
        return _only_real_days(cells)
    if not cells.str.contains(_POSSIBLE).any():  # which spares a wide file most of its work
        return cells.clear(len(cells))
    days = cells.str.replace(r"(?i)(?:t|,?\s+(?:at )?)\d\d?:.*", "")
    clocks = cells.str.slice(days.str.len_chars())
    return _once_each(days, lambda text: _days(text, order)) + _once_each(clocks, _clocks)


def in_the_past(spelled: pl.Series, cells: pl.Series) -> pl.Series:
    """For birthdays: what `iso` gave, a century earlier where a two-digit year would be in the future."""
    too_late = (spelled.str.slice(0, 10) > date.today().isoformat()) & ~cells.str.contains(r"\d{4}")
    return ("19" + spelled.str.slice(2)).zip_with(too_late.fill_null(False), spelled)


def from_numbers(cells: pl.Series) -> pl.Series:
    """20240131, a spreadsheet's serial number, or Unix seconds: dates only where a date is expected."""
    text, number = pl.lit(cells), pl.lit(cells.cast(pl.Float64, strict=False))
    serial = pl.from_epoch((number * 86_400 + _SPREADSHEET_EPOCH).round().cast(pl.Int64, strict=False))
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
    respelled = respell(distinct.str.normalize("NFKC").str.to_lowercase())
    return cells.replace_strict(distinct, respelled, default=None, return_dtype=pl.String)


def _days(text: pl.Series, order: str) -> pl.Series:
    text = text.str.replace(r"(\d)(?:st|nd|rd|th)\b", "$1").str.replace(_NOT_A_DATE, "")
    parts = text.str.extract_groups(f"^{_WEEKDAY}{_DAY}$").struct.unnest()
    return _only_real_days(parts.select(_day(order)).to_series())


def _clocks(text: pl.Series) -> pl.Series:
    parts = text.str.extract_groups(f"^{_CLOCK}$").struct.unnest()
    return parts.select(_clock()).to_series().set(text == "", "")


def _day(order: str) -> pl.Expr:
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = a.str.contains(r"^\d{4}$")
    month_first = a.str.contains("^[a-z]") | (~year_first & b.str.contains(r"^\d") & pl.lit(order == "mdy"))
    year = pl.when(year_first).then(a).when(c.str.len_chars() > 1).then(_with_century(c))
    month = pl.when(month_first).then(a).otherwise(b).replace(_MONTH_NUMBERS)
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
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "pm"))
    offset = pl.format("{}:{}", "ahead", pl.col("past").fill_null("00"))
    zone = pl.when(pl.col("utc").is_not_null()).then(pl.lit("Z")).otherwise(offset.fill_null(""))
    hours = pl.when(hour < 24).then(hour).cast(pl.String).str.zfill(2)
    return pl.format("T{}:{}:{}{}", hours, "minute", pl.col("second").fill_null("00"), zone)


def _only_real_days(text: pl.Series) -> pl.Series:
    days = text.str.slice(0, 10).str.to_date("%Y-%m-%d", strict=False)
    unreal = days.is_null() | text.str.starts_with("0")
    return text.set(unreal.fill_null(True), None)
