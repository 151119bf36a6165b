"""Settles whether 1.234 has a decimal point, and whether 01/02/2026 starts with the day."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from meeseeks_core.sources.guessing.headings import says
from meeseeks_core.sources.guessing.numbers import CURRENCY
from meeseeks_core.sources.guessing.statistics import ColumnStatistics, StyleEvidence
from meeseeks_core.sources.options import Options, Question

_DEFAULTS = {"number": ".", "date": "dmy"}  # used only where both styles read every cell alike
_WORDS = {".": "a decimal point", ",": "a decimal comma", "dmy": "the day first", "mdy": "the month first"}


class StyleGuess(NamedTuple):
    style: str
    question: Question | None = None
    note: str | None = None  # if the style is a guess


def choose_style(
    heading: str,
    kind: str,
    statistics: Mapping[str, ColumnStatistics],
    options: Options,
    delimiter: str | None,
) -> StyleGuess:
    spellings = {name: each.numbers if kind == "number" else each.dates for name, each in statistics.items()}
    own = spellings[heading]
    given = options.decimal if kind == "number" else options.date_order
    if len(own.demanded) == 1:
        return StyleGuess(next(iter(own.demanded)))
    if given or not (own.ambiguous or own.demanded):
        return StyleGuess(given or _DEFAULTS[kind])
    elsewhere = {style for each in spellings.values() if each.holds for style in each.demanded}
    cell, guess, why = own.ambiguous or "", None, "as is usual in such a file"
    if len(elsewhere) == 1:
        guess, why = elsewhere.pop(), "as the file's other columns have"
    elif kind == "number":
        guess = _usual_mark(heading, statistics[heading], delimiter)
    # Money seldom has three decimals, so 3.000 € is not taken for 3 on any hint.
    if not guess or own.demanded or (guess in cell and re.search(CURRENCY, cell)):
        return StyleGuess(_DEFAULTS[kind], _question(heading, kind, own))
    return StyleGuess(guess, note=f'Read {cell} and the like in "{heading}" with {_WORDS[guess]}, {why}.')


def certain_style(heading: str, kind: str, statistics: ColumnStatistics, given: str | None) -> str:
    """For cells that have no file around them to take a hint from."""
    own = statistics.numbers if kind == "number" else statistics.dates
    if len(own.demanded) == 1:
        return next(iter(own.demanded))
    if not given and (own.ambiguous or own.demanded):
        raise _question(heading, kind, own)
    return given or _DEFAULTS[kind]


def _usual_mark(heading: str, statistics: ColumnStatistics, delimiter: str | None) -> str | None:
    """Spreadsheets put semicolons between cells where the comma is the decimal mark."""
    mark = "," if "," in (statistics.numbers.ambiguous or "") else "."
    if (delimiter, mark) == (",", ","):
        return "."
    if (delimiter == ";") != (mark == ","):
        return None
    # Whatever writes 250 for a whole number would write 12.5, not 12.500.
    has_thousands = statistics.sample.share(r"[.,]\d\d0\D*$") and statistics.sample.share(r"^[^.,]+$")
    return None if has_thousands or (delimiter and says(heading, "money")) else mark


def _question(heading: str, kind: str, own: StyleEvidence) -> Question:
    examples = " and ".join(own.demanded.values()) or own.ambiguous
    if kind == "number":
        problem = f'The column "{heading}" holds {examples}. Is its decimal mark a point or a comma?'
        return Question("decimal", problem, {".": "A point, as in 1,234.50", ",": "A comma, as in 1.234,50"})
    problem = f'The column "{heading}" holds {examples}. Does the day or the month come first?'
    return Question(
        "date_order", problem, {"dmy": "The day, as in 31/01/2026", "mdy": "The month, as in 01/31/2026"}
    )
