"""Stored values as people read them."""

from datetime import date, datetime
from typing import Any

SPELLED_OUT = 3


def number_text(number: float) -> str:
    return f"{int(number):,}" if number == int(number) and abs(number) < 2**53 else f"{number:,}"


def day_text(day: date) -> str:
    return f"{day.day} {day:%b} {day.year}"


def cell_text(value: Any) -> str:
    """One line for any field: of many tags or events, the first or latest few."""
    match value:
        case None | []:
            return ""
        case datetime():
            return f"{day_text(value)}, {value:%H:%M}"
        case date():
            return day_text(value)
        case int() | float():
            return number_text(value)
        case [dict(), *_]:
            return _few(list(dict.fromkeys(event["value"] for event in latest_first(value))))
        case list():
            return _few(value)
    return str(value)


def latest_first(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(events, key=lambda event: event["time"], reverse=True)


def _few(values: list[str]) -> str:
    more = len(values) - SPELLED_OUT
    return ", ".join(values[:SPELLED_OUT]) + (f" and {more:,} more" if more > 0 else "")
