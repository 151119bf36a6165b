"""Stored values as people read them."""

from datetime import date, datetime
from typing import Any

SPELLED_OUT = 3
SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "KRW": "₩", "BRL": "R$"}
WITHOUT_CENTS = {"JPY", "KRW", "VND", "CLP", "ISK"}


def number_text(number: float) -> str:
    """To 15 digits: the rest is what adding up in binary leaves behind."""
    number = number if number == int(number) else float(f"{number:.15g}")
    return f"{int(number):,}" if number == int(number) and abs(number) < 2**53 else f"{number:,}"


def money_text(amount: float, currency: str, cents: bool = True) -> str:
    places = 2 if cents and currency not in WITHOUT_CENTS else 0
    sign = "−" if round(amount, places) < 0 else ""
    return f"{sign}{symbol_of(currency)}{abs(amount):,.{places}f}"


def symbol_of(currency: str) -> str:
    return SYMBOLS.get(currency, currency and f"{currency}\N{NO-BREAK SPACE}")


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
            return _few(list(dict.fromkeys(map(_event_text, latest_first(value)))))
        case list():
            return _few(value)
    return str(value)


def _event_text(event: dict[str, Any]) -> str:
    return event["value"] or day_text(event["time"])


def latest_first(events: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(events, key=lambda event: event["time"], reverse=True)


def _few(values: list[str]) -> str:
    more = len(values) - SPELLED_OUT
    return ", ".join(values[:SPELLED_OUT]) + (f" and {more:,} more" if more > 0 else "")
