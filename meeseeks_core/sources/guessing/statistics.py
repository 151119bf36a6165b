"""What the cells of one column have shown so far. It only grows, a batch at a time."""

from collections.abc import Callable, Collection

import polars as pl

from meeseeks_core.sources.guessing import dates, numbers
from meeseeks_core.sources.guessing.sample import FileSample

_FIRST_SAMPLE = 20_000
_LATER_SAMPLE = 200
_GLANCE = 50
_MOST_WORDS = 200


class StyleEvidence:
    """Whether a column's cells are numbers (or dates), and in which of two styles."""

    def __init__(self, read: Callable[[pl.Series, str], pl.Series], styles: tuple[str, str]) -> None:
        self._read, self._styles = read, styles
        self.demanded: dict[str, str] = {}  # for a style, a cell that can be read in no other
        self.ambiguous: str | None = None  # a cell that means something else in each style
        self.misfit: tuple[int, str] | None = None  # the first line and cell that neither style reads
        self.fits = self.misfits = 0

    @property
    def holds(self) -> bool:
        return self.fits > 0 and not self.misfits and len(self.demanded) < 2

    def observe(self, cells: pl.Series, lines: pl.Series) -> None:
        if len(self.demanded) == 1 and not self._read(cells, *self.demanded).has_nulls():
            self.fits += len(cells)
            return
        one, other = (self._read(cells, style) for style in self._styles)
        for style, read, rival in zip(self._styles, (one, other), (other, one), strict=True):
            for cell in cells.filter(read.is_not_null() & rival.is_null()).head(1):
                self.demanded.setdefault(style, cell)
        self.ambiguous = self.ambiguous or next(iter(cells.filter(one != other).head(1)), None)
        unread = (one.is_null() & other.is_null()).arg_true()
        self.fits, self.misfits = self.fits + len(cells) - len(unread), self.misfits + len(unread)
        if len(unread) and not self.misfit:
            self.misfit = lines[unread[0]], cells[unread[0]]


class DateEvidence(StyleEvidence):
    def observe(self, cells: pl.Series, lines: pl.Series) -> None:
        if dates.are_iso(cells) and not dates.only_real_days(cells).has_nulls():  # the same in both orders
            self.fits += len(cells)
            return
        filled = ~cells.str.contains(dates.NO_DATE)
        super().observe(cells.filter(filled), lines.filter(filled))


class ColumnStatistics:
    def __init__(self, expected: Collection[str], inferring: bool, keeps_words: bool = False) -> None:
        """`expected` names the kinds that the column will be read as, whatever its cells turn out to be."""
        self._expected, self._inferring = expected, inferring
        self._keeps_words = keeps_words
        self._words: set[str] = set()  # in lower case, and too rare for the sample or not
        self.filled = 0
        self.numbers = StyleEvidence(numbers.plain, numbers.MARKS)
        self.dates = DateEvidence(dates.iso, dates.ORDERS)
        self.code: str | None = None  # a cell that only looks like a number
        self.only_flags = True
        self.units: set[str] = set()
        self.sample = FileSample([])
        self._drawn: list[str] = []
        self.list_kind: str | None = None

    @property
    def words(self) -> list[str]:
        return sorted({*self._words, *self.sample.distinct})

    def observe(self, cells: pl.Series, lines: pl.Series) -> None:
        if isinstance(cells.dtype, pl.List):
            self.list_kind = "events" if isinstance(cells.dtype.inner, pl.Struct) else "tags"
            self.filled += cells.count()
            return
        if cells.has_nulls():
            cells, lines = cells.drop_nulls(), lines.filter(cells.is_not_null())
        self._draw(cells)
        if cells.dtype == pl.String:
            self._observe_text(cells, lines)
        else:
            self._observe_typed(cells)
        self.filled += len(cells)

    def settle(self) -> None:
        """Brings the sample up to date. Judging one is too slow to do for every batch."""
        if len(self._drawn) > len(self.sample.cells):
            self.sample = FileSample(self._drawn)

    def _observe_typed(self, cells: pl.Series) -> None:
        if cells.dtype.is_temporal():
            self.dates.fits += len(cells)
            return
        self.numbers.fits += len(cells)
        floats = cells.cast(pl.Float64)
        self.only_flags = self.only_flags and floats.is_in([0.0, 1.0]).all()
        self.code = self.code or next(map(str, cells.filter(floats.abs() >= 1e15).head(1)), None)

    def _observe_text(self, cells: pl.Series, lines: pl.Series) -> None:
        if self._keeps_words and len(self._words) < _MOST_WORDS:
            self._words.update(cells.unique(maintain_order=True).head(_MOST_WORDS).str.to_lowercase())
        # Most columns are ruled out as numbers and dates at a glance, and then cost nothing more.
        glance = 0 if self.filled else _GLANCE
        self._spell(cells[:glance], lines[:glance])
        self._spell(cells[glance:], lines[glance:])

    def _draw(self, cells: pl.Series) -> None:
        is_text = cells.dtype == pl.String
        size = max(_FIRST_SAMPLE * is_text - len(self._drawn), _LATER_SAMPLE)
        drawn = cells.gather_every(len(cells) // size + 1)
        self._drawn += (drawn if is_text else drawn.cast(pl.String).str.strip_suffix(".0")).to_list()

    def _spell(self, cells: pl.Series, lines: pl.Series) -> None:
        if cells.is_empty():
            return
        if "number" in self._expected or (self._inferring and not (self.numbers.misfits or self.code)):
            self.numbers.observe(cells, lines)
            if self._inferring and not self.numbers.misfits:
                self._look_for_codes(cells)
        if "date" in self._expected or (self._inferring and not self.dates.misfits):
            self.dates.observe(cells, lines)

    def _look_for_codes(self, cells: pl.Series) -> None:
        self.only_flags = self.only_flags and cells.is_in(["0", "1"]).all()
        if len(unusual := cells.filter(cells.str.contains(f"{numbers.CODE}|{numbers.UNIT}"))):
            self.code = self.code or next(
                iter(unusual.filter(unusual.str.contains(numbers.CODE)).head(1)), None
            )
            self.units |= numbers.units(unusual)
