"""Time zones as cells and headings name them."""

import re
from zoneinfo import available_timezones

import polars as pl

UTC = "Z"

# A region's zone, and the offset that each abbreviation for it stands for. IST is left out, as it has three.
_REGIONS = {
    "America/New_York": {"EST": "-05:00", "EDT": "-04:00"},
    "America/Chicago": {"CST": "-06:00", "CDT": "-05:00"},
    "America/Denver": {"MST": "-07:00", "MDT": "-06:00"},
    "America/Los_Angeles": {"PST": "-08:00", "PDT": "-07:00"},
    "America/Anchorage": {"AKST": "-09:00", "AKDT": "-08:00"},
    "Pacific/Honolulu": {"HST": "-10:00"},
    "America/Sao_Paulo": {"BRT": "-03:00"},
    "Europe/London": {"BST": "+01:00"},
    "Europe/Lisbon": {"WET": "+00:00", "WEST": "+01:00"},
    "Europe/Berlin": {"CET": "+01:00", "CEST": "+02:00", "MEZ": "+01:00", "MESZ": "+02:00"},
    "Europe/Athens": {"EET": "+02:00", "EEST": "+03:00"},
    "Asia/Singapore": {"SGT": "+08:00"},
    "Asia/Hong_Kong": {"HKT": "+08:00"},
    "Asia/Tokyo": {"JST": "+09:00"},
    "Asia/Seoul": {"KST": "+09:00"},
    "Australia/Sydney": {"AEST": "+10:00", "AEDT": "+11:00"},
    "Pacific/Auckland": {"NZST": "+12:00", "NZDT": "+13:00"},
}
OFFSETS = {name: offset for names in _REGIONS.values() for name, offset in names.items()}
_IN_HEADINGS = {rf"\b({'|'.join(names)})\b": region for region, names in _REGIONS.items()} | {
    r"\(ET\)|(?i:eastern time|\(eastern\))": "America/New_York",
    r"\(CT\)|(?i:central time)": "America/Chicago",
    r"\(MT\)|(?i:mountain time)": "America/Denver",
    r"\(PT\)|(?i:pacific time|\(pacific\))": "America/Los_Angeles",
}
_FROM_UTC = r"(?:(?<![A-Za-z])(?i:utc|gmt)|UTC|Utc)(?![A-Za-z])(?: ?([-+])(\d\d?)(?::?([0-5]\d))?)?"


def of_heading(heading: str) -> str | None:
    """`UTC`, an offset such as +02:00, or the name of a zone."""
    if (name := re.search(r"[A-Z][a-z]+/[\w/-]+", heading)) and name[0] in available_timezones():
        return name[0]
    if found := re.search(_FROM_UTC, heading):
        return f"{found[1]}{found[2]:0>2}:{found[3] or '00'}" if found[1] else UTC
    words = heading.replace("_", " ")
    return next((region for pattern, region in _IN_HEADINGS.items() if re.search(pattern, words)), None)


def place(spelled: pl.Series, zone: str) -> pl.Series:
    """Gives the zone to the ISO times that state none. Bare days stay days."""
    is_local = spelled.str.contains(r"[T ][0-9:.]+$").fill_null(False)
    if "/" not in zone:
        return (spelled + zone).zip_with(is_local, spelled)
    form = "%Y-%m-%dT%H:%M:%S%.f"
    times = spelled.str.replace(" ", "T").str.to_datetime(form, time_unit="us", strict=False)
    placed = times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return placed.dt.to_string(form + "%:z").zip_with(is_local, spelled)
