"""What a field kind must do. A new kind is a subclass in a module of its own, listed in `KINDS`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from meeseeks_core import limits
from meeseeks_core.common.folding import SPACES
from meeseeks_core.common.forking import require_polars
from meeseeks_core.common.scalars import as_text, is_missing
from meeseeks_core.errors import BadInput, QueryError
from meeseeks_core.index.column import Column
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import Selection
from meeseeks_core.index.texts import may_start_with
from meeseeks_core.query.tree import Condition, Op
from meeseeks_core.spec import Field, Role, Spec
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.metadata import Key
from meeseeks_core.storage.tasks import Task, together

Problems = dict[int, str]  # why each row cannot be stored

OLDEST = Key[int]("oldest")  # a timed kind's first moment in a section, which the manifest repeats

_WORDS = {
    "in": "=",
    "all": "has all",
    "starts": "starts with",
    "valid": "is valid",
    "within": "within N days",
    "ago": "more than N days ago",
    "next": "in the next N days",
    "anniversary_within": "anniversary",
    "anniversary_next": "anniversary",
    "near": "within N km of",
}


class Context(NamedTuple):
    field: Field
    spec: Spec
    today: date
    now: datetime | None = None  # while a query is planned

    def refuse(self, value: str, problem: str) -> QueryError:
        """A personal field's value is left out: whoever is shown a saved query's error may not see it."""
        told = problem.replace(quoted(value.strip()), "The value") if self.field.personal else problem
        return QueryError(f'In the condition on "{self.field.name}": {told}')


class Matcher:
    """A condition with its values read and its dates worked out. Equal matchers find the same rows."""

    def select(self, column: Column) -> Task[Selection]:
        raise NotImplementedError

    @classmethod
    def select_each(cls, matchers: Sequence[Self], column: Column) -> Task[list[Selection]]:
        """A matcher defines this instead, if several can share their reads."""
        return together([each.select(column) for each in matchers])

    def is_stored(self) -> bool:
        """Whether its rows are read as they are, with no work that would be worth remembering."""
        return False

    def is_quick(self) -> bool:
        """Whether its rows are a few stored sets put together, and so worth remembering only if small."""
        return False


class PartMatcher(Matcher, ABC):
    """One that looks at each part alone, and never matches a person who has no value."""

    @abstractmethod
    def match(self, section: Section) -> Task[RowSet]: ...

    def select(self, column: Column) -> Task[Selection]:
        return column.holding((yield from together(map(self.match, column.sections))))


@dataclass(frozen=True)
class Flagged(Matcher):
    bitmap: str

    def select(self, column: Column) -> Task[Selection]:
        return column.flagged(self.bitmap)

    def is_stored(self) -> bool:
        return True


@dataclass(frozen=True)
class Writes:
    """Successive writes of one field, each for a person numbered from 0."""

    people: int
    person: Positions
    given: NDArray[np.bool_]  # whether the write sets this field, to null perhaps
    whole: NDArray[np.bool_]  # whether it replaces the whole profile

    def last(self, chosen: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Each person's last chosen write, or -1."""
        last = np.full(self.people, -1)
        np.maximum.at(last, self.person[chosen], np.flatnonzero(chosen))
        return last


class Kind(ABC):
    """Cells pass through three forms: as given, as stored (`read`) and as shown (`show`).

    The site knows a kind only by the attributes below, and makes its menus, forms and charts from them.
    """

    name: ClassVar[str]
    description: ClassVar[str]  # for whoever chooses a kind
    ops: ClassVar[frozenset[Op]]
    holds: ClassVar[Literal["text", "number", "date"]] = "text"  # what each value is
    several: ClassVar[bool] = False  # a person has a set of values
    timed: ClassVar[bool] = False  # each value has a time, and perhaps an amount
    has_choices: ClassVar[bool] = False  # people share its values, so the commonest can be offered
    finds_people: ClassVar[bool] = False  # lists and imports can match on it
    telltale: ClassVar[str] = ""  # text by which a list of its values is known, even if it matches nobody
    options: ClassVar[tuple[str, ...]] = ()  # the options of a field that are for this kind alone
    roles: ClassVar[tuple[Role, ...]] = ()  # what it can stand for in an ad platform's file
    dtype: pl.DataType = pl.String()  # of the stored form
    stored: ClassVar[bool] = True  # or else nothing can be written to it
    counts_values: ClassVar[bool] = True  # `breakdown` takes it, reading every cell if it has no postings
    ordered: ClassVar[bool] = False  # it has quantiles, histograms and ranks: subclass `Ordered` for these
    personal: ClassVar[bool] = False  # unless the spec says otherwise
    settings: ClassVar[tuple[str, ...]] = ()  # those of the spec that `reread` depends on

    def of(self, field: Field) -> Kind:
        """For a kind whose stored form depends on a field's options."""
        return self

    def collect(self, cells: Sequence[Any], context: Context) -> tuple[pl.Series, Problems]:
        """Python values, in a form that `read` takes."""
        problems: Problems = {}
        texts = [
            cell if type(cell) is str else cell_text(cell, row, problems) for row, cell in enumerate(cells)
        ]
        return text_series(texts), problems

    def read(self, cells: pl.Series, context: Context) -> tuple[pl.Series, Problems]:
        return read_texts(cells)

    def merge(self, cells: pl.Series, writes: Writes) -> pl.Series:
        """What each person is left with."""
        last = writes.last(writes.given)
        return cells.gather(pl.Series(pa.array(last, mask=last < 0)))

    def prepare(self, cells: pl.Series, context: Context) -> pl.Series:
        """The last chance to change stored cells before a part is built."""
        return cells

    def reread(self, cells: pl.Series, before: Spec, context: Context) -> pl.Series:
        """Stored cells, after the dataset's time zone or country has changed."""
        return cells

    @abstractmethod
    def write(self, draft: SectionDraft, cells: pl.Series, context: Context) -> None:
        """Must include the bitmap "set". Some cell is not null."""

    @abstractmethod
    def take(self, section: Section, rows: Positions) -> Task[pl.Series]:
        """The stored cells of these rows, which ascend."""

    def show(self, cells: pl.Series, context: Context, sections: Sequence[Section]) -> pl.Series:
        """`sections` are all of the dataset's, so that every batch of an export gets the same type."""
        return cells

    @property
    def is_category(self) -> bool:
        """Whether it puts each person in one of some groups, as a plan does."""
        return self.has_choices and not self.several

    def to_python(self, cells: pl.Series, context: Context) -> list[Any]:
        return self.show(cells, context, ()).to_list()

    def matcher(self, condition: Condition, context: Context) -> Matcher:
        if condition.moment or condition.is_qualified:
            about = f'The field "{context.field.name}" is of the kind {self.name}, so it has no'
            raise QueryError(f"{about} where, window, times, total, first or last. Those are for events.")
        self.require(condition.test.op, self.ops, context)
        return Flagged("set") if condition.test.op == "set" else self.test(condition, context)

    def test(self, condition: Condition, context: Context) -> Matcher:
        raise NotImplementedError

    def require(self, op: Op, allowed: frozenset[Op], context: Context) -> None:
        if op not in allowed:
            field = context.field.name
            raise QueryError(
                f'"{_WORDS.get(op, op)}" does not apply to "{field}", a field of the kind {self.name}.'
            )


def cell_text(cell: object, row: int, problems: Problems) -> str | None:
    if is_missing(cell):
        return None
    try:
        return as_text(cell)
    except BadInput as error:
        problems[row] = str(error)
        return None


def text_series(texts: Sequence[str | None]) -> pl.Series:
    require_polars()
    try:
        return pl.Series(texts, dtype=pl.String)
    except UnicodeEncodeError as error:
        raise BadInput(f"{error.object[:40]!a} is not valid Unicode text.") from None


def read_texts(cells: pl.Series, limit: int = limits.CELL_BYTES) -> tuple[pl.Series, Problems]:
    """Cells of any plain type as text. Blank text is null."""
    problems: Problems = {}
    if cells.dtype.is_integer() or cells.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        texts = cells.cast(pl.String)
    else:
        texts = text_series([cell_text(cell, row, problems) for row, cell in enumerate(cells.to_list())])
    sizes = texts.str.len_bytes()
    problems |= dict.fromkeys(where(sizes > limit), f"The text is longer than the limit of {limit:,} bytes.")
    blank = texts.str.strip_chars_start() == "" if may_start_with(texts, SPACES) else sizes == 0
    return without(texts, blank), problems


def where(mask: pl.Series) -> list[int]:
    """The rows where a mask that is seldom true is so."""
    return mask.arg_true().to_list() if mask.any() else []


def without(cells: pl.Series, unwanted: pl.Series) -> pl.Series:
    """The same cells, with the unwanted ones null."""
    return pl.select(pl.when(~unwanted).then(cells)).to_series() if unwanted.any() else cells


def quoted(text: str) -> str:
    return f'"{text[:60]}…"' if len(text) > 60 else f'"{text}"'
