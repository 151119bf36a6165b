"""What a caller can say about a file, and the questions that a file can raise."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import date
from types import UnionType
from typing import Any, Literal, Self, TypedDict, cast

from meeseeks_core import limits
from meeseeks_core.common.scalars import as_texts
from meeseeks_core.errors import BadInput, UnknownName
from meeseeks_core.errors import Question as Question
from meeseeks_core.fields import KINDS
from meeseeks_core.spec import Role

_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
STANDARD_MISSING = ("NULL", "null", "N/A", "n/a", "NaN", *_SPREADSHEET_ERRORS)
IGNORE = "ignore"  # in place of a kind: leave the column out
EVERY_FILE = "*"  # in place of a sheet: all the files of a zip archive
FORM_OPTIONS = ("encoding", "delimiter", "sheet", "header", "header_line", "column_names")
VERSION = 1  # of the options as JSON

_TYPES: dict[str, tuple[type | UnionType, str]] = {
    **dict.fromkeys(["kinds", "events"], (Mapping, "a dict")),
    **dict.fromkeys(["missing", "column_names"], (list | tuple, "a list")),
    **dict.fromkeys(["header_line", "remove_at_most", "max_bytes"], (int | None, "a whole number")),
    **dict.fromkeys(
        ["match_on", "where", "refunded", "replace_events", "encoding", "delimiter"], (str | None, "text")
    ),
}
_CHOICES = {
    "guests": ("email", "reject", "keep"),
    "unmatched": ("reject", "create"),
    "filtered": ("remove", "keep"),
    "same_day": ("add", "replace"),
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


class ColumnOptions(TypedDict, total=False):
    kind: str
    name: str
    separator: str
    personal: bool
    role: Role | None


class EventOptions(TypedDict, total=False):
    key: str | None
    value: str | None
    time: str | None
    amount: list[str]  # the columns to multiply
    properties: list[str]


@dataclass(frozen=True)
class Options:
    """How to read a file. `None` leaves a choice to the file itself. `docs/importing.md` explains each."""

    preset: bool = True
    id_column: str | None = None
    number_rows: bool = False
    match_on: str | None = None
    unmatched: Literal["reject", "create"] | None = None
    guests: Literal["email", "reject", "keep"] | None = None
    kinds: Mapping[str, ColumnOptions] = field(default_factory=dict)
    events: Mapping[str, EventOptions] = field(default_factory=dict)
    replace_events: str | None = None
    same_day: Literal["add", "replace"] | None = None
    where: str | None = None
    refunded: str | None = None
    filtered: Literal["remove", "keep"] | None = None
    blanks: Literal["keep", "clear"] | None = None
    last_row_wins: bool = False
    replace: bool = False
    remove_at_most: int | None = None
    missing: Sequence[str] = field(default_factory=list)
    standard_missing: bool = True
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    header: bool | None = None
    header_line: int | None = None
    column_names: Sequence[str] = field(default_factory=list)
    id_kind: Literal["text", "email"] | None = None
    time_zone: str | None = None
    country: str | None = None
    max_bytes: int = limits.FILE_BYTES

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From a caller's keywords, which may be in their short forms, or from `to_json`."""
        chosen = {name: value for name, value in given.items() if value is not None}
        if (version := chosen.pop("version", VERSION)) != VERSION:
            raise BadInput(
                f"These import options have the version {version!r}. This Meeseeks reads {VERSION}."
            )
        known = [each.name for each in fields(cls)]
        for name in chosen.keys() - known:
            raise UnknownOption(name, known)
        options = cls(**chosen)
        return replace(
            options,
            kinds={column: _column_options(column, each) for column, each in options.kinds.items()},
            events={name: _event_options(name, each) for name, each in options.events.items()},
            missing=[str(marker).strip() for marker in options.missing],
            column_names=list(options.column_names),
        )

    def __post_init__(self) -> None:
        for name, (types, noun) in _TYPES.items():
            if not isinstance(value := getattr(self, name), types):
                raise BadInput(f"{name} must be {noun}, not {value!r}.")
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise BadInput(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}.")
        if self.number_rows and (self.id_column or self.match_on):
            raise BadInput("Either number the rows or name the column that identifies people, not both.")
        if (self.replaced_days or self.unmatched == "create") and not self.events:
            raise BadInput(
                "Only an import of events can replace events, or create the people it does not find."
            )
        if self.delimiter is not None and not _can_delimit(self.delimiter):
            raise BadInput(f"The delimiter must be one character, such as ';', not {self.delimiter!r}.")

    def to_json(self) -> dict[str, Any]:
        """What differs from the defaults. `of` reads it, and so does `import_file(path, **stored)`."""
        defaults = asdict(Options())
        chosen = {name: value for name, value in asdict(self).items() if value != defaults[name]}
        return {"version": VERSION} | chosen

    def without_meanings(self) -> Self:
        """Only what it takes to get rows and columns out of the file."""
        plain = replace(self, unmatched=None, replace_events=None, refunded=None)
        return replace(
            plain, id_column=None, match_on=None, number_rows=True, kinds={}, events={}, where=None
        )

    @property
    def replaced_days(self) -> tuple[date, date] | None:
        """The first and last day whose stored events make way for the file's."""
        if self.replace_events in (None, "alike", "none"):
            return None
        try:
            first, last = (".." if self.replace_events == "all" else str(self.replace_events)).split("..")
            return date.fromisoformat(first or str(date.min)), date.fromisoformat(last or str(date.max))
        except ValueError:
            raise BadInput(
                "replace_events must be 'all', 'alike', 'none' or days such as '2026-01-01..2026-01-31', "
                f"not {self.replace_events!r}."
            ) from None

    @property
    def missing_markers(self) -> list[str]:
        return ["", *self.missing, *(STANDARD_MISSING if self.standard_missing else ())]


def _can_delimit(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text not in '"\r\n\0'


def _column_options(column: str, given: object) -> ColumnOptions:
    settings, known = {"kind": given} if isinstance(given, str) else given, ColumnOptions.__annotations__
    if not isinstance(settings, Mapping) or settings.keys() - known:
        raise BadInput(f'For the column "{column}", give a kind, or a dict with any of: {", ".join(known)}.')
    if (kind := settings.get("kind")) and kind not in (*KINDS, IGNORE):
        raise BadInput(f'The column "{column}" needs a kind, not "{kind}". Choose from: {", ".join(KINDS)}.')
    return cast(ColumnOptions, dict(settings))


def _event_options(name: str, given: object) -> EventOptions:
    if not isinstance(given, Mapping) or given.keys() - EventOptions.__annotations__:
        raise BadInput(
            f'Describe the events "{name}" by their columns: {", ".join(EventOptions.__annotations__)}.'
        )
    lists = {
        part: list(as_texts(given.get(part) or [])) for part in {"amount", "properties"} & {"amount", *given}
    }
    return cast(EventOptions, {**given, **lists})
