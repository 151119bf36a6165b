"""Numbers as people write them."""

import polars as pl

MARKS = (".", ",")

_EXPONENT = r"(?:[eE][-+]?[0-9]{1,3})?"
_ALREADY_PLAIN = {".": rf"^-?[0-9]+(?:\.[0-9]+)?{_EXPONENT}$", ",": r"^-?[0-9]+$"}
_CODES = (
    "USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|BRL|MXN|ARS|CLP|SEK|NOK|DKK|PLN|CZK|HUF|ZAR|SGD|HKD|AED|ILS|KRW"
)
CURRENCY = rf"(?:US|AU|CA|NZ|HK|MX|[ACRS])?\$|[€£¥₹₩₺₽₪]|{_CODES}|usd|eur|gbp|Euro|[Kk]r\.?|Fr\.|zł|Kč"
UNIT = f"{CURRENCY}|%"
_SAME_UNITS = {"$": "USD", "US$": "USD", "€": "EUR", "Euro": "EUR", "£": "GBP", "R$": "BRL", "zł": "PLN"}
# Leading zeros, over 15 digits, a phone number, or letters and digits such as 12E3.
CODE = r"^(?:-?0[0-9]|-?[0-9]{16}|\+[0-9 ]{7,}$|[0-9]+[eE][0-9]+$|.*[eE]\+(?:1[5-9]|[2-9][0-9])$)"


def plain(cells: pl.Series, mark: str) -> pl.Series:
    """Each cell spelled like -1234.5, or null if it is no number when `mark` is the decimal mark."""
    if cells.str.contains(_ALREADY_PLAIN[mark]).all():
        return cells
    if cells.str.contains("[a-df-zA-DF-Z]").all() and not cells.str.contains(UNIT).any():  # words
        return cells.clear(len(cells))
    group = "[,' ’]" if mark == "." else "[.' ’]"
    in_threes = rf"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+"
    in_lakhs = rf"[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}"
    whole = f"[0-9]+|{in_threes}|{in_lakhs}"
    text = _signed(cells)
    fits = text.str.contains(rf"^-?(?:(?:{whole})(?:[{mark}][0-9]+)?|[{mark}][0-9]+){_EXPONENT}$")
    text = (
        text.str.replace_all(group, "").str.replace(",", ".", literal=True).str.replace(r"^(-?)\.", "${1}0.")
    )
    return text.set(~fits.fill_null(False), None)


def units(cells: pl.Series) -> set[str]:
    """The currencies among these numbers, and "%"."""
    found = cells.str.extract(f"({UNIT})").drop_nulls().unique()
    return {_SAME_UNITS.get(unit, unit.upper().rstrip(".")) for unit in found}


def _signed(cells: pl.Series) -> pl.Series:
    """Without its unit, and with any way of writing a negative as a leading minus."""
    text = cells.str.normalize("NFKC").str.replace("−", "-", literal=True)
    text = text.str.replace(r"^\((.+)\)$", "-$1").str.replace(r"^(.+)-$", "-$1").str.strip_prefix("+")
    return text.str.replace(rf"^(-?)(?:{CURRENCY}) ?| ?(?:{UNIT})$", "$1")
