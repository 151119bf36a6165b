"""Excel workbooks. A sheet cannot be streamed, so it is held in memory, within its own size limit."""

import zipfile
import zlib
from collections.abc import Iterator
from typing import Literal
from xml.etree.ElementTree import ParseError

import fastexcel
import polars as pl

from meeseeks_core import limits
from meeseeks_core.errors import BadInput, UnknownName
from meeseeks_core.sources.guessing.header import HEAD_ROWS, TextRow, find_header
from meeseeks_core.sources.options import Question
from meeseeks_core.sources.readers import sheet_xml
from meeseeks_core.sources.readers.input_file import InputFile
from meeseeks_core.sources.readers.table import BATCH_ROWS, RowBatch, Table


class UnknownSheet(UnknownName):
    noun = "sheet"


class Workbook(Table):
    from_spreadsheet = True

    def __init__(self, file: InputFile) -> None:
        super().__init__(file)
        try:
            self._grid = self._load_cells()
        except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, KeyError, ParseError):
            raise BadInput("The workbook is damaged.") from None
        head = enumerate(self._grid.head(HEAD_ROWS).fill_null("").rows(), 1)
        header = find_header([TextRow(line, row) for line, row in head], self.options)
        self.columns, self.notes, self._first_line = header.names, header.notes, header.first_data_line
        self.sheets = self._book.sheet_names
        self.form = f'the sheet "{self._sheet}" of a workbook'

    def _read(self) -> Iterator[RowBatch]:
        for start in range(self._first_line - 1, self._grid.height, BATCH_ROWS):
            rows = self._grid.slice(start, BATCH_ROWS)
            end = start + rows.height
            self.file.done = self.file.size * end // self._grid.height
            yield RowBatch.of(pl.int_range(start + 1, end + 1, eager=True), self._cells(rows))

    def _load_cells(self) -> pl.DataFrame:
        with self.file.seekable() as stream, zipfile.ZipFile(stream) as archive:
            self.file.check_size(sum(item.file_size for item in archive.infolist()), limits.WORKBOOK_BYTES)
            sheet_xml.refuse_vast_sheets(archive)
            stream.seek(0)
            self._book = fastexcel.read_excel(stream.read())
            sheet = self._chosen_sheet()
            self._sheet = sheet.name
            schema = ["column", "row", "width"]
            padded = pl.DataFrame(list(sheet_xml.padded_cells(archive, sheet.name)), schema, orient="row")
        places = [column.absolute_index for column in sheet.selected_columns]
        columns = [self._exact(text, index) for index, text in enumerate(sheet.to_polars())]
        return pl.DataFrame([_padded(text, at, padded) for at, text in zip(places, columns, strict=True)])

    def _chosen_sheet(self) -> fastexcel.ExcelSheet:
        if name := self.options.sheet:
            if name not in self._book.sheet_names:
                raise UnknownSheet(name, self._book.sheet_names)
            return self._load(name, "string")
        loaded = [self._load(name, "string") for name in self._book.sheet_names]
        sheets = [each for each in loaded if each.visible == "visible" and each.height] or loaded[:1]
        tables = [each for each in sheets if each.width > 1 and each.height > 1] or sheets
        if len(tables) > 1:
            choices = {each.name: f"{each.name} ({each.height:,} rows)" for each in tables}
            raise Question("sheet", "The workbook has several sheets. Which one holds the people?", choices)
        return tables[0]

    def _load(self, sheet: str, dtype: Literal["string", "float", "boolean"]) -> fastexcel.ExcelSheet:
        return self._book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype)

    def _exact(self, text: pl.Series, index: int) -> pl.Series:
        """As text, a day gains a time, decimals are cut at nine, and a rounded long number looks whole."""
        if text.str.ends_with(" 00:00:00").any() and not _has_times(text):
            text = text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
        doubtful = text.str.contains(r"^-?(\d{16,}|\d+\.\d{7,})$")
        if not doubtful.any():
            return text
        is_number = self._load(self._sheet, "boolean").to_polars()[:, index].is_not_null()
        numbers = self._load(self._sheet, "float").to_polars()[:, index]
        spelled = numbers.cast(pl.String).str.replace(r"^(-?\d)(\d{15})\.0$", "${1}.${2}e+15")
        return spelled.zip_with(doubtful & is_number, text).alias(text.name)


def _has_times(text: pl.Series) -> bool:
    return (text.str.contains(r"^\d{4}-\d\d-\d\d \d\d:") & ~text.str.ends_with(" 00:00:00")).any()


def _padded(text: pl.Series, column: int, padded: pl.DataFrame) -> pl.Series:
    """Excel's own postcode format stores 420 and shows 00420."""
    if padded.is_empty():
        return text
    own = padded.filter(pl.col("column") == column, pl.col("row") < len(text))
    widths = pl.zeros(len(text), pl.Int64, eager=True).scatter(own["row"], own["width"])
    return pl.select(pl.lit(text).str.zfill(pl.lit(widths))).to_series().alias(text.name)
