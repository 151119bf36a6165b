"""What the workbook library does not tell: how far a sheet's cells reach, and which numbers show zeros."""

import re
from collections.abc import Iterator
from string import ascii_uppercase, digits
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl

from meeseeks_core import limits
from meeseeks_core.errors import LimitExceeded

_CHUNK_BYTES = 8 << 20
_ENDS = 10_000
_CELL = r"<(?:\w+:)?c"
_TAG = r"<(?:\w+:)?(?:c|row)(?:[\s/][^<>]*)?>"
_PLACE = r"""\sr\s*=\s*["']([A-Za-z]*)([0-9]+)"""
_SMALL_AREA = 3_000_000
_SPARSEST = 1_000  # of the cells in a larger rectangle, at least one in so many must be filled


def refuse_vast_sheets(archive: ZipFile) -> None:
    """The library allocates a sheet's whole rectangle, and aborts the process if it cannot.

    The size that a sheet declares is optional and can be wrong, so its cells are measured.
    """
    for name, path in _sheet_paths(archive).items():
        area, filled = _measure(archive, path)
        limits.enforce(area, limits.SHEET_CELLS, "cells in a sheet")
        if area > max(_SMALL_AREA, filled * _SPARSEST):
            raise LimitExceeded(
                f'The sheet "{name}" spans {area:,} cells, and only {filled:,} are filled. '
                "Delete the stray cells far below or beside its table."
            )


def padded_cells(archive: ZipFile, sheet: str) -> Iterator[tuple[int, int, int]]:
    """The column, row and width of each number that a format like 00000 shows with leading zeros."""
    if widths := _padding_by_style(archive):
        styled = rf"""{_CELL}\s(?:[^>]*\s)?s=["'](?:{"|".join(map(str, widths))})["'][^>]*"""
        for text in _chunks(archive, _sheet_paths(archive)[sheet]):
            tags = text.str.extract_all(styled).explode().drop_nulls()
            tags = tags.filter(~tags.str.contains(r"""\st=["'][^n]"""))
            width = tags.str.extract(r"""\ss=["'](\d+)""").cast(pl.Int64).replace(widths)
            yield from _places(tags).select(pl.col("column", "row") - 1, width=width).drop_nulls().rows()


def _measure(archive: ZipFile, path: str) -> tuple[int, int]:
    """The area of the rectangle from A1 to the furthest filled cells, and how many are filled."""
    width = height = filled = 0
    for text in _chunks(archive, path):
        filled += text.str.count_matches("c>", literal=True)[0]
        # Placing every cell is slow, so the rows at the ends go first. Nothing is usually beyond them.
        for some in _ends(text), text:
            right, bottom = _filled_cells(some, height).select(pl.all().max().fill_null(0)).row(0)
            width, height = max(width, right), max(height, bottom)
            if not text.str.contains(_outside(width, height))[0]:
                break
    return width * height, filled


def _ends(text: pl.Series) -> pl.Series:
    """Only the cells there that state their places, as the others would seem to follow the wrong ones."""
    ends = text.str.head(_ENDS) + "<" + text.str.tail(_ENDS)
    return ends.str.extract_all(rf'{_CELL} r="[^<>]*>').list.join("")


def _outside(width: int, height: int) -> str:
    """A pattern for a filled cell beyond these, or one whose place is not spelled as Excel does."""
    letters = ""
    while width:
        width, letter = divmod(width - 1, 26)
        letters = ascii_uppercase[letter] + letters
    beyond = f"(?:{_above(letters, ascii_uppercase)})[0-9]+|[A-Z]+(?:{_above(str(height), digits)})"
    unusual = r'[/>]|[^\S ]| [^r]| r[^=]| r=[^"]| r="[^A-Z]| r="[A-Z]+[^A-Z0-9]| r="[A-Z]+[0-9]+[^0-9"]'
    return rf'[<:]c(?:{unusual}| r="(?:{beyond})"(?:[^>]*[^/>])?>)'


def _above(numeral: str, symbols: str) -> str:
    """A pattern for the longer numerals, and the later ones of the same length."""
    later = (
        f"{numeral[:at]}[{higher}][{symbols}]{{{len(numeral) - at - 1}}}"
        for at, symbol in enumerate(numeral)
        if (higher := symbols.partition(symbol)[2])
    )
    return "|".join([f"[{symbols}]{{{len(numeral) + 1},}}", *later])


def _filled_cells(text: pl.Series, rows_above: int) -> pl.DataFrame:
    """A row or a cell that does not state its place follows the one before, so it is at most this far."""
    tags = text.str.extract_all(_TAG).explode().drop_nulls()
    is_row = tags.str.contains(r"^<(?:\w+:)?row")
    column, row = _places(tags)
    placed = pl.DataFrame({"column": column, "row": row, "is_row": is_row})
    run = (pl.col("is_row") | pl.col("column").is_not_null()).cum_sum()
    row_tags = pl.when("is_row").then("row").fill_null(rows_above).cum_max()
    unnumbered = (pl.col("is_row") & pl.col("row").is_null()).cum_sum()
    return placed.select(
        (pl.col("column").first().fill_null(0) + pl.int_range(pl.len())).over(run),
        pl.col("row").fill_null(row_tags + unnumbered),
    ).filter(~is_row & ~tags.str.ends_with("/>"))


def _places(tags: pl.Series) -> pl.DataFrame:
    """Columns and rows, from 1."""
    letters, numbers = tags.str.extract_groups(_PLACE).struct.unnest()
    columns = {each: _column_number(each) for each in letters.drop_nulls().unique() if each}
    column = letters.replace_strict(columns, default=None, return_dtype=pl.Int64)
    return pl.DataFrame({"column": column, "row": numbers.str.head(12).cast(pl.Int64, strict=False)})


def _chunks(archive: ZipFile, path: str) -> Iterator[pl.Series]:
    """A sheet's XML, cut between rows."""
    rest = b""
    with archive.open(path) as sheet:
        while chunk := sheet.read(_CHUNK_BYTES):
            whole, end, rest = (rest + chunk).rpartition(b"row>")
            limits.enforce(len(rest), limits.ROW_BYTES, "bytes in one row")
            yield pl.Series([(whole + end).decode(errors="replace")])
    yield pl.Series([rest.decode(errors="replace")])


def _padding_by_style(archive: ZipFile) -> dict[int, int]:
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/*")}
    used = [codes.get(each.get("numFmtId"), "") for each in styles.iterfind("{*}cellXfs/*")]
    return {style: code.count("0") for style, code in enumerate(used) if re.fullmatch(r"00[0\\ -]*", code)}


def _sheet_paths(archive: ZipFile) -> dict[str, str]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "").removeprefix("/xl/") for link in links}
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/*")
    linked = {
        sheet.get("name", ""): targets.get(link)
        for sheet in sheets
        for key, link in sheet.items()
        if key.endswith("}id")
    }
    return {name: f"xl/{target}" for name, target in linked.items() if target}


def _column_number(letters: str) -> int:
    return sum(26**place * (ord(letter) - 64) for place, letter in enumerate(reversed(letters[:8].upper())))
