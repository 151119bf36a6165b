"""Judgements that a sample of a column's cells, drawn from all over the file, is enough for."""

from functools import cached_property

import polars as pl

from meeseeks_core.fields.category import NO, YES
from meeseeks_core.sources.guessing import dates

SEPARATORS = (":::", "|", ";", ",")
ADDRESS = r"[^@\s,;|<>]+@[^@\s,;|<>]+\.[^@\s,;|<>]+"
EMAIL = rf"^(?:{ADDRESS}|[^<>]*<\s*{ADDRESS}\s*>)$"
PHONE = r"^\+?(?:[ ()./-]*[0-9]){6,15}(?: ?(?:x|ext\.?) ?[0-9]+)?$"
INTERNATIONAL_PHONE = r"^\+(?:[ ().-]*[0-9]){8,15}$"
ROUNDED = r"^\+?[0-9]+(?:[.,][0-9]+)?[eE]\+?[0-9]+$"  # what a spreadsheet makes of a long number

_OCTET = r"(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])"
_JSON_TEXT = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_JSON_ITEM = rf"\s*(?:{_JSON_TEXT}|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?|true|false|null)\s*"
JSON_VALUES = rf"^\[(?:{_JSON_ITEM}(?:,{_JSON_ITEM})*|\s*)\]$"
PYTHON_VALUES = r"""^\[(?:'[^'"\\]*'(?:, |\]$))+$"""
JSON_OBJECT = r"""(?s)^\{\s*(?:["'].*:.*)?\}$"""
JSON_EVENTS = r'^\[\s*\{(?:.*"(?:value|key)"\s*:.*"time"\s*:|.*"time"\s*:.*"(?:value|key)"\s*:)'


class FileSample:
    def __init__(self, cells: list[str]) -> None:
        self.cells = pl.Series("", cells, pl.String)
        self._shares: dict[str, float] = {}

    def share(self, pattern: str) -> float:
        if pattern not in self._shares:
            self._shares[pattern] = int(self.cells.str.contains(pattern).sum()) / max(len(self.cells), 1)
        return self._shares[pattern]

    @cached_property
    def is_near_unique(self) -> bool:
        return len(self.cells) >= 20 and len(self.distinct) > 0.9 * len(self.cells)

    @cached_property
    def could_be_names(self) -> bool:
        """Varied words with capitals, as names and streets are in any language."""
        is_varied = len(self.distinct) > min(max(len(self.cells) / 2, 1), 100)
        return (
            is_varied and self.share(r"^(?:\d+\w?,? )?[\p{Lu}\p{Lo}][\p{L}\p{M}'’.,\- ]+(?: \d+\w?)?$") > 0.8
        )

    @cached_property
    def are_yes_or_no(self) -> bool:
        return len(self.cells) > 0 and self.distinct.is_in([*YES, *NO]).all()

    @cached_property
    def could_be_dates(self) -> bool:
        return not dates.from_numbers(self.cells).has_nulls()

    @property
    def are_ip_addresses(self) -> bool:
        """192.168.100.200 can be read as a number too, and round amounts such as 1.200.000.000 are."""
        return self.share(rf"^{_OCTET}(?:\.{_OCTET}){{3}}$") == 1 and self.share(r"\.000$") < 1

    @cached_property
    def is_free_text(self) -> bool:
        """Long, wordy and varied. A survey's few long answers are still a category."""
        wordy = (self.cells.str.len_chars() > 50) & (self.cells.str.count_matches(" ", literal=True) >= 6)
        return wordy.sum() > 0.3 * len(self.cells) and len(self.distinct) > 0.5 * len(self.cells)

    @cached_property
    def tag_separator(self) -> str | None:
        return next((each for each in self.separators if self._splits_into_tags(each)), None)

    @cached_property
    def separators(self) -> list[str]:
        """Those that occur. A comma comes last, as it is the likeliest to be part of a value."""
        return [each for each in SEPARATORS if self.cells.str.contains(each, literal=True).any()]

    @cached_property
    def distinct(self) -> pl.Series:
        return self.cells.str.to_lowercase().unique()

    def _splits_into_tags(self, separator: str) -> bool:
        if separator == ":::":  # which nothing else means
            return True
        pieces = self.distinct.str.split(separator).explode().str.strip_chars()
        values, cells = pieces.n_unique(), len(self.distinct)
        if values <= 0.8 * cells:
            return True
        # A vocabulary can be far larger than the sample. Its values still recur from cell to cell.
        if separator == ",":
            return cells >= 100 and len(pieces) >= 5 * cells and values <= 0.5 * len(pieces)
        return cells >= 100 and len(pieces) >= 2.05 * cells and values <= 0.9 * len(pieces)
