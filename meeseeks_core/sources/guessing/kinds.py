"""Proposes a field for a column, from its heading and the statistics of its cells."""

from typing import get_args

from meeseeks_core.fields import KINDS
from meeseeks_core.sources.guessing.headings import says
from meeseeks_core.sources.guessing.places import PLACE, PRECISE_PLACE
from meeseeks_core.sources.guessing.sample import (
    ADDRESS,
    EMAIL,
    INTERNATIONAL_PHONE,
    JSON_EVENTS,
    JSON_OBJECT,
    JSON_VALUES,
    PHONE,
    PYTHON_VALUES,
    ROUNDED,
)
from meeseeks_core.sources.guessing.statistics import ColumnStatistics
from meeseeks_core.spec import Role

_NAME = ("name", "first_name", "last_name")
_LISTS = f"{JSON_VALUES}|{PYTHON_VALUES}"


def infer_kind(heading: str, statistics: ColumnStatistics) -> tuple[str, str]:
    """The kind, and why."""
    return (
        _as_list(statistics)
        or _as_place(heading, statistics)
        or _as_contact(heading, statistics)
        or _as_number_or_date(heading, statistics)
        or _as_tags(heading, statistics)
        or _as_text(heading, statistics)
        or ("category", _near_miss(statistics) or "one value a person")
    )


def infer_separator(statistics: ColumnStatistics, stored: str | None) -> str | None:
    sample = statistics.sample
    if statistics.list_kind or sample.share(_LISTS) > 0.5:
        return stored
    if stored and (stored in sample.separators or not sample.tag_separator):
        return stored
    return sample.tag_separator or next(iter(sample.separators), None)


def infer_personal(heading: str, kind: str, statistics: ColumnStatistics) -> bool:
    """When in doubt, it is."""
    sample = statistics.sample
    if KINDS[kind].personal or (says(heading, "sensitive") and not sample.are_yes_or_no):
        return True
    if KINDS[kind].holds != "text" or KINDS[kind].timed:
        return False
    if sample.share(ADDRESS) or (kind == "category" and sample.is_near_unique):
        return True
    if says(heading, "group", "order line", "tags", "postcode") or sample.are_yes_or_no:
        return False
    return says(heading, *_NAME, "any name", "address", "phone") or (
        kind == "category" and sample.could_be_names
    )


def infer_role(heading: str, kind: str, statistics: ColumnStatistics) -> Role | None:
    if says(heading, "name") and statistics.sample.share(" ") > 0.5:  # "Nombre" and "Nom" can be whole names
        return None
    role: Role | None = next((each for each in get_args(Role) if says(heading, each)), None)
    return role if role in KINDS[kind].roles else None


def infer_yes_no(heading: str, kind: str, statistics: ColumnStatistics) -> bool:
    is_norway = says(heading, "country")
    return "yes_no" in KINDS[kind].options and statistics.sample.are_yes_or_no and not is_norway


def _as_list(statistics: ColumnStatistics) -> tuple[str, str] | None:
    if statistics.list_kind == "events" or statistics.sample.share(JSON_EVENTS):
        return "events", "lists of values with times"
    if statistics.list_kind == "tags" or statistics.sample.share(_LISTS) >= 0.3:
        return "tags", "lists of values"
    return ("text", "JSON objects") if statistics.sample.share(JSON_OBJECT) > 0.5 else None


def _as_place(heading: str, statistics: ColumnStatistics) -> tuple[str, str] | None:
    sample = statistics.sample
    is_place = sample.share(PLACE) == 1 and (says(heading, "place") or sample.share(PRECISE_PLACE) > 0.5)
    return ("location", "latitudes and longitudes") if is_place else None


def _as_contact(heading: str, statistics: ColumnStatistics) -> tuple[str, str] | None:
    sample = statistics.sample
    if sample.share(EMAIL) >= 0.8 or (
        says(heading, "email") and (sample.share(EMAIL) or not statistics.filled)
    ):
        return "email", "email addresses"
    headed = says(heading, "phone") and (sample.share(rf"{PHONE}|{ROUNDED}") >= 0.5 or not statistics.filled)
    return ("phone", "phone numbers") if headed or sample.share(INTERNATIONAL_PHONE) >= 0.8 else None


def _as_number_or_date(heading: str, statistics: ColumnStatistics) -> tuple[str, str] | None:
    if statistics.dates.holds:
        return "date", "every value is a date"
    if not statistics.numbers.holds or says(heading, "tags"):
        return None
    if says(heading, "date") and statistics.sample.could_be_dates:
        return "date", "headed like a date, with numbers that stand for dates"
    if says(heading, "postcode", "id", "person id", "code"):
        return "category", "headed like a code"
    if statistics.sample.are_ip_addresses:
        return "category", "IP addresses"
    if statistics.code:
        return "category", f'codes, such as "{statistics.code[:40]}"'
    if statistics.only_flags:
        return "category", "only 0 and 1"
    return _as_amount(statistics)


def _as_amount(statistics: ColumnStatistics) -> tuple[str, str]:
    units = " ".join(sorted(statistics.units))
    if len(statistics.units) > 1:
        return "category", f"amounts in several currencies or units ({units})"
    if units == "%" and statistics.sample.share("^[^%]*[1-9][^%]*$"):
        return "category", "percentages mixed with plain numbers"
    return "number", f"every value is a number, in {units}" if units else "every value is a number"


def _as_tags(heading: str, statistics: ColumnStatistics) -> tuple[str, str] | None:
    if says(heading, "tags"):
        return "tags", "headed Tags"
    separator = statistics.sample.tag_separator
    if separator is None or (separator == "," and says(heading, *_NAME, "address", "note")):
        return None
    return "tags", f'several values, separated by "{separator}"'


def _as_text(heading: str, statistics: ColumnStatistics) -> tuple[str, str] | None:
    if says(heading, *_NAME, "address", "note"):
        return "text", "headed like a name, an address or a note"
    return ("text", "long free text") if statistics.sample.is_free_text else None


def _near_miss(statistics: ColumnStatistics) -> str | None:
    for noun, spelling in (("number", statistics.numbers), ("date", statistics.dates)):
        if spelling.misfit and spelling.fits >= spelling.misfits:
            line, cell = spelling.misfit
            return f'mostly {noun}s, but "{cell[:40]}" on line {line:,} is not one'
        if not spelling.misfit and len(spelling.demanded) > 1:
            return "{}s written in two ways, such as {} and {}".format(noun, *spelling.demanded.values())
    return None if statistics.filled else "no values"
