"""Settles whether 1.234 has a decimal point, and whether 01/02/2026 starts with the day."""

from collections.abc import Mapping

from meeseeks_core.sources.guessing.statistics import ColumnStatistics, Spelling
from meeseeks_core.sources.options import Options, Question

_DEFAULTS = {"number": ".", "date": "dmy"}  # used only where both styles read every cell alike


def choose_style(
    heading: str,
    kind: str,
    statistics: Mapping[str, ColumnStatistics],
    options: Options,
    delimiter: str | None,
) -> tuple[str, Question | None]:
    spellings = {name: each.numbers if kind == "number" else each.dates for name, each in statistics.items()}
    own = spellings[heading]
    given = options.decimal if kind == "number" else options.date_order
    if len(own.demanded) == 1:
        return next(iter(own.demanded)), None
    if given or not (own.ambiguous or own.demanded):
        return given or _DEFAULTS[kind], None
    elsewhere = {style for each in spellings.values() if each.holds for style in each.demanded}
    if not own.demanded and len(elsewhere) == 1:
        return elsewhere.pop(), None
    if kind == "number" and not own.demanded and (mark := _usual_mark(own, delimiter)):
        return mark, None
    return _DEFAULTS[kind], _question(heading, kind, own)


def _usual_mark(own: Spelling, delimiter: str | None) -> str | None:
    """Spreadsheets put semicolons between cells where the comma is the decimal mark."""
    has_comma = "," in (own.ambiguous or "")
    if delimiter == ";":
        return "," if has_comma else None
    return "." if delimiter == "," or not has_comma else None


def _question(heading: str, kind: str, own: Spelling) -> Question:
    examples = " and ".join(own.demanded.values()) or own.ambiguous
    if kind == "number":
        problem = f'The column "{heading}" holds {examples}. Is its decimal mark a point or a comma?'
        return Question("decimal", problem, {".": "A point, as in 1,234.50", ",": "A comma, as in 1.234,50"})
    problem = f'The column "{heading}" holds {examples}. Does the day or the month come first?'
    return Question(
        "date_order", problem, {"dmy": "The day, as in 31/01/2026", "mdy": "The month, as in 01/31/2026"}
    )
