"""Proposes a field for a column, from its heading and the evidence of its cells."""

from typing import get_args

from meeseeks_core.fields import KINDS
from meeseeks_core.files.evidence import Evidence
from meeseeks_core.files.headings import says
from meeseeks_core.files.sample import EMAIL, INTERNATIONAL_PHONE, JSON_EVENTS, JSON_VALUES, PHONE
from meeseeks_core.spec import Role

_NAME = ("name", "first_name", "last_name")


def infer_kind(heading: str, evidence: Evidence) -> tuple[str, str]:
    """The kind, and why."""
    return (
        _as_list(evidence)
        or _as_contact(heading, evidence)
        or _as_number_or_date(heading, evidence)
        or _as_tags(heading, evidence)
        or _as_text(heading, evidence)
        or ("category", _near_miss(evidence) or "one value a person")
    )


def infer_separator(evidence: Evidence, stored: str | None) -> str | None:
    sample = evidence.sample
    if evidence.list_kind or sample.share(JSON_VALUES) > 0.5:
        return stored
    if stored and (stored in sample.separators or not sample.tag_separator):
        return stored
    return sample.tag_separator or next(iter(sample.separators), None)


def infer_personal(kind: str, evidence: Evidence) -> bool:
    return KINDS[kind].personal or (kind == "category" and evidence.sample.is_near_unique)


def infer_role(heading: str, kind: str) -> Role | None:
    role: Role | None = next((each for each in get_args(Role) if says(heading, each)), None)
    return role if role in KINDS[kind].roles else None


def _as_list(evidence: Evidence) -> tuple[str, str] | None:
    if evidence.list_kind == "events" or evidence.sample.share(JSON_EVENTS):
        return "events", "lists of values with times"
    if evidence.list_kind == "tags" or evidence.sample.share(JSON_VALUES) >= 0.3:
        return "tags", "lists of values"
    return None


def _as_contact(heading: str, evidence: Evidence) -> tuple[str, str] | None:
    sample = evidence.sample
    if sample.share(EMAIL) >= 0.8 or (
        says(heading, "email") and (sample.share(EMAIL) or not evidence.filled)
    ):
        return "email", "email addresses"
    headed = says(heading, "phone") and (sample.share(PHONE) >= 0.5 or not evidence.filled)
    return ("phone", "phone numbers") if headed or sample.share(INTERNATIONAL_PHONE) >= 0.8 else None


def _as_number_or_date(heading: str, evidence: Evidence) -> tuple[str, str] | None:
    if evidence.dates.holds:
        return "date", "every value is a date"
    if not evidence.numbers.holds or says(heading, "tags"):
        return None
    if says(heading, "date") and evidence.sample.could_be_dates:
        return "date", "headed like a date, with numbers that stand for dates"
    if says(heading, "postcode", "id", "person id", "code"):
        return "category", "headed like a code"
    if evidence.sample.are_ip_addresses:
        return "category", "IP addresses"
    if evidence.code:
        return "category", f'codes, such as "{evidence.code[:40]}"'
    if evidence.only_flags:
        return "category", "only 0 and 1"
    if len(evidence.currencies) > 1:
        return "category", f"amounts in several currencies ({' '.join(sorted(evidence.currencies))})"
    return "number", "every value is a number"


def _as_tags(heading: str, evidence: Evidence) -> tuple[str, str] | None:
    if says(heading, "tags"):
        return "tags", "headed Tags"
    separator = evidence.sample.tag_separator
    if separator is None or (separator == "," and says(heading, *_NAME, "address", "note")):
        return None
    return "tags", f'several values, separated by "{separator}"'


def _as_text(heading: str, evidence: Evidence) -> tuple[str, str] | None:
    if says(heading, *_NAME, "address", "note"):
        return "text", "headed like a name, an address or a note"
    return ("text", "long free text") if evidence.sample.is_free_text else None


def _near_miss(evidence: Evidence) -> str | None:
    for noun, spelling in (("number", evidence.numbers), ("date", evidence.dates)):
        if spelling.misfit and spelling.fits >= spelling.misfits:
            line, cell = spelling.misfit
            return f'mostly {noun}s, but "{cell[:40]}" on line {line:,} is not one'
        if not spelling.misfit and len(spelling.demanded) > 1:
            return "{}s written in two ways, such as {} and {}".format(noun, *spelling.demanded.values())
    return None if evidence.filled else "no values"
