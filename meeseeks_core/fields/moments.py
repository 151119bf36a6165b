"""Days and instants on one line.

A moment is twice its microseconds since 1970, plus one if it is a bare day. A day sits at its start in the
dataset's time zone, and is moved when that changes, so that it stays the same day.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from meeseeks_core.fields.base import Context, Problems, quoted, read_texts, where, without
from meeseeks_core.fields.ordered import Span, intervals_of
from meeseeks_core.index.ranges import Intervals
from meeseeks_core.kernels import DAY_SECONDS
from meeseeks_core.query.tree import Op, Test
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.metadata import Key

ANNIVERSARIES: frozenset[Op] = frozenset({"anniversary_within", "anniversary_next"})
OPS: frozenset[Op] = ANNIVERSARIES | {"in", "<", "<=", ">", ">=", "between", "within", "ago", "next"}
_HAS_DAYS, _HAS_INSTANTS = Key[bool]("days"), Key[bool]("instants")

SECOND = 2_000_000
END = 2**62

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_USUAL_INSTANT = r"^(19|20)\d\d-\d\d-\d\d[T ]\d\d:\d\d:[0-5]\d(\.\d{1,6})?(Z|[+-]\d\d:\d\d)?$"
_ISO = "%Y-%m-%dT%H:%M:%S%.f%:z"
_MICROSECOND = timedelta(microseconds=1)
_SECONDS = {"days": DAY_SECONDS, "hours": 3600, "minutes": 60}
_HALF_DAY = timedelta(hours=12)
# Any zone must be able to show an instant, within Python's years 1 to 9999.
_EARLIEST, _LATEST = datetime(1, 1, 2, tzinfo=UTC), datetime(9999, 12, 31, 9, tzinfo=UTC)


@dataclass(frozen=True, kw_only=True)
class Period(Test):
    """A test of a date whose values have been read."""

    intervals: Intervals


def of_instant(instant: datetime, zone: ZoneInfo) -> int:
    return 2 * (((instant if instant.tzinfo else instant.replace(tzinfo=zone)) - _EPOCH) // _MICROSECOND)


def start_of(day: date, zone: ZoneInfo, *, later_by: int = 0) -> int:
    ordinal = day.toordinal() + later_by
    if not 1 <= ordinal <= date.max.toordinal():
        return END if ordinal > 0 else -END
    return of_instant(datetime.combine(date.fromordinal(ordinal), time()), zone)


def day_of(moment: int, zone: ZoneInfo) -> date:
    inside = _HALF_DAY if moment % 2 else timedelta()
    instant = _EPOCH + min(moment // 2 * _MICROSECOND + inside, datetime.max.replace(tzinfo=UTC) - _EPOCH)
    return instant.astimezone(zone).date()


def to_python(moment: int, zone: ZoneInfo) -> date | datetime:
    return day_of(moment, zone) if moment % 2 else (_EPOCH + moment // 2 * _MICROSECOND).astimezone(zone)


def parse(text: str, zone: ZoneInfo) -> int | None:
    text = text.strip()
    try:
        if len(text) <= len("2026-01-31"):
            return start_of(date.fromisoformat(text), zone) + 1
        return of_instant(datetime.fromisoformat(text), zone)
    except ValueError:
        return None


def read(cells: pl.Series, zone: ZoneInfo) -> tuple[pl.Series, Problems]:
    problems: Problems = {}
    if isinstance(cells.dtype, pl.Datetime):
        moments = (cells if cells.dtype.time_zone else _in_zone(cells, zone)).dt.epoch("us") * 2
    elif cells.dtype == pl.Date and cells.is_between(date.min, date.max).all():
        moments = _for_each_distinct(cells, lambda day: start_of(day, zone) + 1, pl.Int64())
    else:
        texts, problems = read_texts(cells.cast(pl.String) if cells.dtype == pl.Date else cells)
        moments = _read_instants(texts, zone)
        others = without(texts, moments.is_not_null())
        moments = moments.fill_null(_for_each_distinct(others, lambda text: parse(text, zone), pl.Int64()))
        problems |= {row: _not_a_date(texts[row]) for row in where(texts.is_not_null() & moments.is_null())}
    unshowable = (moments % 2 == 0) & ~moments.is_between(
        of_instant(_EARLIEST, zone), of_instant(_LATEST, zone)
    )
    if unshowable.any():  # "never" as databases write it, such as 9999-12-31 23:59:59
        days = [date.min if moment < 0 else date.max for moment in moments.filter(unshowable)]
        moments = moments.clone().scatter(unshowable.arg_true(), [start_of(day, zone) + 1 for day in days])
    return moments, problems


def move_days(moments: pl.Series, old: ZoneInfo, new: ZoneInfo) -> pl.Series:
    days = without(moments, moments % 2 == 0)
    return _for_each_distinct(days, lambda day: start_of(day_of(day, old), new) + 1, pl.Int64()).fill_null(
        moments
    )


def note_forms(draft: SectionDraft, moments: pl.Series) -> None:
    is_day = moments % 2 == 1
    draft.metadata[_HAS_DAYS], draft.metadata[_HAS_INSTANTS] = is_day.any(), not is_day.all()


def note_forms_of(joined: Section, sections: Sequence[Section]) -> None:
    for form in (_HAS_DAYS, _HAS_INSTANTS):
        joined.metadata[form] = any(section.metadata[form] for section in sections)


def has_days(section: Section) -> bool:
    return section.metadata[_HAS_DAYS]


def show(moments: pl.Series, zone: ZoneInfo, sections: Sequence[Section]) -> pl.Series:
    """Dates or datetimes, or ISO text if the dataset has both."""
    days = _for_each_distinct(without(moments, moments % 2 == 0), lambda day: day_of(day, zone), pl.Date())
    if not any(section.metadata[_HAS_INSTANTS] for section in sections):
        return days
    instants = (moments // 2).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone.key)
    if not any(map(has_days, sections)):
        return instants
    texts = instants.dt.to_string(_ISO)
    # Before standard time a zone's offset had seconds, which ISO 8601 cannot write.
    is_exact = (instants.dt.second() == moments // SECOND % 60).fill_null(True)
    if not is_exact.all():
        texts = texts.zip_with(is_exact, instants.dt.convert_time_zone("UTC").dt.to_string(_ISO))
    return days.cast(pl.String).fill_null(texts)


def intervals(test: Test, context: Context) -> Intervals:
    if isinstance(test, Period):
        return test.intervals
    zone, today = context.spec.zone, context.today

    def span(text: str) -> Span:
        moment = parse(text, zone)
        if moment is None:
            raise context.refuse(text, _not_a_date(text.strip()))
        return (
            (moment - 1, start_of(day_of(moment, zone), zone, later_by=1))
            if moment % 2
            else (moment, moment + 2)
        )

    if test.op in ANNIVERSARIES:
        days = whole_number(test.values[0], context)
        first = today.toordinal() if test.op == "anniversary_next" else today.toordinal() + 1 - days
        return _with_anniversary(first, first + days, zone)
    if test.op not in ("within", "ago", "next"):
        return intervals_of(test, span, END)
    if test.unit != "days":
        return _rolling(test, context)
    days = whole_number(test.values[0], context)
    recent = start_of(today, zone, later_by=1 - days)
    choices = {
        "within": (recent, start_of(today, zone, later_by=1)),
        "ago": (-END, recent),
        "next": (start_of(today, zone), start_of(today, zone, later_by=days)),
    }
    return Intervals.of([choices[test.op]])


@lru_cache(maxsize=64)
def _with_anniversary(first: int, end: int, zone: ZoneInfo) -> Intervals:
    """The days that lie some whole years before those from one ordinal up to another."""
    days = [date.fromordinal(min(max(each, 1), date.max.toordinal())) for each in (first, end)]

    def before(day: date, years: int) -> int:
        """Counting on from the month's first day puts 29 February with the 28th where a year lacks it."""
        if day.year <= years:
            return -END
        return start_of(date(day.year - years, day.month, 1), zone, later_by=day.day - 1)

    return Intervals.of((before(days[0], years), before(days[1], years)) for years in range(1, days[1].year))


def _rolling(test: Test, context: Context) -> Intervals:
    """Counted in whole seconds, as events are kept."""
    start, reach = now(context), min(seconds_of(test, context) * SECOND, END // 2)
    choices = {
        "within": (start - reach, start + SECOND),
        "ago": (-END, start - reach),
        "next": (start, start + reach + SECOND),
    }
    return Intervals.of([choices[test.op]])


def now(context: Context) -> int:
    return of_instant(context.now or datetime.now(UTC), context.spec.zone) // SECOND * SECOND


def seconds_of(test: Test, context: Context) -> int:
    """Of so many days, hours or minutes. A day is 24 hours here."""
    return whole_number(test.values[0], context) * _SECONDS[test.unit]


def whole_number(text: str, context: Context) -> int:
    digits = text.strip()
    if not (digits.isascii() and digits.isdigit() and len(digits) < 16):
        raise context.refuse(text, f"{quoted(digits)} is not a whole number of 0 or more.")
    return int(digits)


def _not_a_date(text: str) -> str:
    return f"{quoted(text)} is not a date. Write it as 2026-01-31 or 2026-01-31T09:30:00."


def _read_instants(texts: pl.Series, zone: ZoneInfo) -> pl.Series:
    """Those in the usual ISO form. They are seldom repeated, so `parse` would be called for each."""
    usual = texts.str.contains(_USUAL_INSTANT)
    if not usual.any():
        return pl.Series(dtype=pl.Int64).clear(len(texts))
    texts, form = without(texts, ~usual).str.replace(" ", "T", literal=True), "%Y-%m-%dT%H:%M:%S%.f"
    naive = texts.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    aware = texts.str.to_datetime(form + "%#z", time_unit="us", strict=False, cache=False)
    return aware.dt.epoch("us").fill_null(_in_zone(naive, zone).dt.epoch("us")) * 2


def _in_zone(times: pl.Series, zone: ZoneInfo) -> pl.Series:
    """As Python does it: a time that a clock change skips or repeats takes the offset from before."""

    def place(naive: pl.Series) -> pl.Series:
        return naive.dt.replace_time_zone(zone.key, ambiguous="earliest", non_existent="null")

    placed = place(times)
    if placed.null_count() > times.null_count():
        placed = placed.fill_null(place(times - 2 * _HALF_DAY) + 2 * _HALF_DAY)
    return placed


def _for_each_distinct(cells: pl.Series, convert: Callable[[Any], Any], dtype: pl.DataType) -> pl.Series:
    distinct = cells.drop_nulls().unique()
    if distinct.is_empty():
        return pl.Series(dtype=dtype).extend_constant(None, len(cells))
    converted = pl.Series([convert(cell) for cell in distinct.to_list()], dtype=dtype)
    return cells.replace_strict(distinct, converted, default=None, return_dtype=dtype)
