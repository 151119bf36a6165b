"""CSV that a spreadsheet opens as it was written: accents intact, and no text run as a formula."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from typing import IO

import polars as pl

from meeseeks_core.common.folding import SPACES
from meeseeks_core.index.texts import may_start_with

_FORMULA_INITIALS = "=+-@" + SPACES
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
SIGNED_DIGITS = r"^[+\-][0-9]+$"  # harmless, and an apostrophe would alter an ID such as +4420794601
_SOUTHERN_PLACE = r"^-[0-9.]+, -?[0-9.]+$"


def write_csv(
    frames: Iterable[pl.DataFrame],
    file: IO[bytes],
    *,
    header: Sequence[str] | None = None,
    for_excel: bool = True,
) -> int:
    """Writes a header and then every frame. Returns how many cells were given a leading apostrophe.

    `header` stands in for the frames' column names, and may repeat a name. `for_excel` adds the
    byte-order mark without which Excel misreads UTF-8, and ends lines as Windows does.
    """
    if for_excel:
        file.write(BOM_UTF8)
    escaped, line_end = 0, "\r\n" if for_excel else "\n"
    for position, frame in enumerate(frames):
        if position == 0:
            escaped += _write_rows(
                pl.DataFrame([list(header or frame.columns)], orient="row"), file, line_end
            )
        escaped += _write_rows(frame, file, line_end)
    return escaped


def as_json(lists: pl.Series) -> pl.Series:
    wrapped = pl.select(pl.struct(v=lists).struct.json_encode()).to_series()
    return wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")


def _write_rows(frame: pl.DataFrame, file: IO[bytes], line_end: str) -> int:
    columns, escaped = zip(*map(_escape, frame.iter_columns()), strict=True)
    pl.DataFrame(columns).write_csv(
        file,
        include_header=False,
        line_terminator=line_end,
        float_scientific=False,
        datetime_format="%Y-%m-%d %H:%M:%S",  # with an offset, Excel would take it for text
    )
    return sum(escaped)


def _escape(cells: pl.Series) -> tuple[pl.Series, int]:
    if cells.dtype != pl.String or not may_start_with(cells, _FORMULA_INITIALS):
        return cells, 0
    harmless = cells.str.contains(f"{SIGNED_DIGITS}|{_SOUTHERN_PLACE}")
    formulas = (cells.str.contains(FORMULA) & ~harmless).fill_null(False)
    return cells.zip_with(~formulas, "'" + cells), int(formulas.sum())
