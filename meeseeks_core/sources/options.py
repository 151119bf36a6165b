"""What a caller can say about a file, and the questions that a file can raise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from types import UnionType
from typing import Any, Literal, Self

from meeseeks_core import limits
from meeseeks_core.errors import BadInput, UnknownName

_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
STANDARD_MISSING = ("NULL", "null", "N/A", "n/a", "NaN", *_SPREADSHEET_ERRORS)
IGNORE = "ignore"  # in place of a kind: leave the column out

_TYPES: dict[str, tuple[type | UnionType, str]] = {
    **dict.fromkeys(["kinds", "events"], (Mapping, "a dict")),
    **dict.fromkeys(["missing", "column_names"], (list | tuple, "a list")),
    **dict.fromkeys(["header_line", "remove_at_most", "max_bytes"], (int | None, "a whole number")),
    **dict.fromkeys(["match_on", "where", "encoding", "delimiter"], (str | None, "text")),
}
_CHOICES = {
    "blanks": ("keep", "clear"),
    "date_order": ("dmy", "mdy"),
    "decimal": (".", ","),
    "id_kind": ("text", "email"),
}


class UnknownOption(UnknownName):
    noun = "import option"


class UnknownColumn(UnknownName):
    noun = "column"


class EmptyFile(BadInput):
    def __init__(self) -> None:
        super().__init__("The file is empty.")


class Question(BadInput):
    """The file can be read in more than one way. Setting `option` to one of `choices` settles it."""

    def __init__(self, option: str, problem: str, choices: Mapping[Any, str], remedy: str = "") -> None:
        self.option, self.problem, self.choices = option, problem, dict(choices)
        settings = " or ".join(f"{option}={choice!r}" for choice in list(choices)[:6])
        self.remedy = remedy or f"Set {settings or option}."
        super().__init__(f"{problem} {self.remedy}")


@dataclass(frozen=True)
class Options:
    """How to read a file. `None` leaves a choice to the file itself. `docs/importing.md` explains each."""

    id_column: str | None = None
    number_rows: bool = False
    match_on: str | None = None
    kinds: Mapping[str, str | Mapping[str, Any]] = field(default_factory=dict)
    events: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    where: str | None = None
    blanks: Literal["keep", "clear"] | None = None
    last_row_wins: bool = False
    replace: bool = False
    remove_at_most: int | None = None
    missing: Sequence[str] = ()
    standard_missing: bool = True
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    header: bool | None = None
    header_line: int | None = None
    column_names: Sequence[str] = ()
    id_kind: Literal["text", "email"] | None = None
    time_zone: str | None = None
    country: str | None = None
    max_bytes: int = limits.FILE_BYTES

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        known = [each.name for each in fields(cls)]
        for name in given.keys() - known:
            raise UnknownOption(name, known)
        return cls(**{name: value for name, value in given.items() if value is not None})

    def __post_init__(self) -> None:
        for name, (types, noun) in _TYPES.items():
            if not isinstance(value := getattr(self, name), types):
                raise BadInput(f"{name} must be {noun}, not {value!r}.")
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise BadInput(f"{name} must be {choices[0]!r} or {choices[1]!r}, not {value!r}.")
        if self.number_rows and (self.id_column or self.match_on):
            raise BadInput("Either number the rows or name the column that identifies people, not both.")
        if self.delimiter is not None and not _can_delimit(self.delimiter):
            raise BadInput(f"The delimiter must be one character, such as ';', not {self.delimiter!r}.")

    def without_meanings(self) -> Self:
        """Only what it takes to get rows and columns out of the file."""
        return replace(self, id_column=None, match_on=None, number_rows=True, kinds={}, events={}, where=None)

    @property
    def missing_markers(self) -> list[str]:
        own = [str(marker).strip() for marker in self.missing]
        return ["", *own, *(STANDARD_MISSING if self.standard_missing else ())]


def _can_delimit(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text not in '"\r\n\0'
