"""CSV and TSV."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from meeseeks_core import limits
from meeseeks_core.errors import BadInput
from meeseeks_core.index.texts import may_start_with
from meeseeks_core.sources.guessing.delimiters import (
    DELIMITERS,
    are_swallowed_rows,
    find_delimiter,
    first_rows,
)
from meeseeks_core.sources.guessing.encodings import is_utf8, wrong_encoding
from meeseeks_core.sources.guessing.header import find_header
from meeseeks_core.sources.readers.input_file import HEAD_BYTES, InputFile
from meeseeks_core.sources.readers.table import MARK_INITIALS, RowBatch, Table

_LINE_BREAK = r"\r\n|\r|\n"
_LAST_RECORD = b"."
_STEP_BYTES = 1 << 20  # parsing is quicker in steps that fit the processor's cache, but a row must fit in one


@dataclass(frozen=True)
class _Block:
    batch: RowBatch
    next_line: int
    unfinished: bytes  # the start of a row whose quoted cell goes on in the next block


class Delimited(Table):
    from_spreadsheet = True
    delimiter: str

    def __init__(self, file: InputFile) -> None:
        super().__init__(file)
        text = next(file.blocks(HEAD_BYTES), b"").decode(errors="replace")
        if declared := re.match(r'"?sep=([ -~\t])"?(?=[\r\n])', text, re.IGNORECASE):  # a hint for Excel
            text = text[declared.end() :]
        self.delimiter = self.options.delimiter or (declared[1] if declared else find_delimiter(text))
        header = find_header(first_rows(text, self.delimiter), self.options)
        self.columns, self.notes, self._first_line = header.names, header.notes, header.first_data_line
        self.form = f"text with {DELIMITERS.get(self.delimiter, self.delimiter)} between cells"

    def _read(self) -> Iterator[RowBatch]:
        line, unfinished = self._first_line, b""
        for text in self._data_blocks():
            if self.file.encoding == "cp1252" and not self.options.encoding:
                self.note(
                    "The file is not UTF-8, so it was read as Windows-1252. Check its accented letters."
                )
            block = self._parse(unfinished + text, line)
            line, unfinished = block.next_line, block.unfinished
            if len(unfinished) > limits.ROW_BYTES:
                break
            yield block.batch
        if unfinished:
            raise _open_quote(line)

    def _data_blocks(self) -> Iterator[bytes]:
        above = self._first_line - 1
        for text in self.file.blocks():
            start = 0
            for line_break in islice(re.finditer(_LINE_BREAK.encode(), text), above):
                start, above = line_break.end(), above - 1
            if not above and start < len(text):
                yield text[start:]

    def _parse(self, text: bytes, first_line: int) -> _Block:
        has_quotes = b'"' in text
        # If the block ends inside quotes, the record added here is swallowed by the one before it.
        table, odd_rows = self._split(text + _LAST_RECORD if has_quotes else text, has_quotes)
        is_odd = np.zeros(table.num_rows + len(odd_rows), bool)
        is_odd[[row.number - 1 for row in odd_rows]] = True
        heights = np.ones(len(is_odd), np.int64)
        if has_quotes:
            heights[~is_odd] += sum(_line_breaks(column) for column in table.columns)
            heights[is_odd] += np.array([len(re.findall(_LINE_BREAK, row.text)) for row in odd_rows], int)
        lines = first_line + np.cumsum(heights) - heights
        batch = self._batch(table, lines[~is_odd], dict(zip(lines[is_odd].tolist(), odd_rows, strict=True)))
        if not has_quotes:
            return _Block(batch, int(lines[-1]) + 1, b"")
        unfinished = self._unfinished(text, first_line, lines) if heights.max() > 1 else b""
        return _Block(batch.filter(batch.lines < lines[-1]), int(lines[-1]), unfinished)

    def _unfinished(self, text: bytes, first_line: int, lines: NDArray[np.int64]) -> bytes:
        raw_lines, starts = text.splitlines(keepends=True), lines - first_line
        for index in np.flatnonzero(np.diff(starts) > 1):
            self._refuse_runaway_quote(raw_lines[starts[index] : starts[index + 1]], int(lines[index]))
        return b"".join(raw_lines[starts[-1] :])

    def _split(self, text: bytes, has_quotes: bool) -> tuple[pa.Table, list[arrow_csv.InvalidRow]]:
        """The rows with the right number of cells, and the others."""
        odd_rows: list[arrow_csv.InvalidRow] = []

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            odd_rows.append(row)
            return "skip"

        if not is_utf8(text):
            raise wrong_encoding()
        names = [str(position) for position in range(len(self.columns))]
        step = len(text) + 1 if has_quotes or _has_long_lines(text) else _STEP_BYTES
        reading = arrow_csv.ReadOptions(use_threads=False, column_names=names, block_size=step)
        parsing = arrow_csv.ParseOptions(
            delimiter=self.delimiter,
            quote_char=has_quotes and '"',
            newlines_in_values=has_quotes,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        )
        converting = arrow_csv.ConvertOptions(
            check_utf8=False, column_types=dict.fromkeys(names, pa.string())
        )
        return arrow_csv.read_csv(
            pa.BufferReader(text), reading, parsing, converting
        ).combine_chunks(), odd_rows

    def _batch(
        self, table: pa.Table, lines: NDArray[np.int64], odd_rows: dict[int, arrow_csv.InvalidRow]
    ) -> RowBatch:
        rows = pl.DataFrame(
            {name: self._column(table[name]) for name in table.column_names} | {"line": lines}
        )
        mended = {line: self._mended(row) for line, row in odd_rows.items()}
        if mended:
            added = [[*cells, line] for line, (cells, _) in mended.items()]
            *cells, numbers = pl.DataFrame(added, rows.schema, orient="row")
            more = pl.DataFrame(dict(zip(rows.columns, [*map(self._cleaned, cells), numbers], strict=True)))
            rows = pl.concat([rows, more]).sort("line")
        faults = {line: fault for line, (_, fault) in mended.items() if fault}
        return RowBatch.of(rows["line"], dict(zip(self.columns, rows.drop("line"), strict=True)), faults)

    def _column(self, column: pa.ChunkedArray) -> pl.Series:
        """Cleaning costs more than parsing, so the cells' first and last bytes say whether it is needed."""
        cells, edges = pl.Series(column), _edge_bytes(column)
        if edges.view(np.int8).min(initial=127) <= ord(" "):  # or beyond ASCII, as a no-break space is
            return self._cleaned(cells.str.replace(r'(?s)^ +"(.*)"\s*$', "$1").str.strip_chars())
        initials = MARK_INITIALS + "".join(marker[:1] for marker in self.options.missing_markers)
        has_empty = not np.diff(_bytes_and_offsets(column)[1]).all()
        return self._cleaned(cells) if has_empty or may_start_with(cells, initials) else cells

    def _mended(self, odd: arrow_csv.InvalidRow) -> tuple[list[str], str | None]:
        """A row may only seem odd: it has empty cells at its end, or a space before a quote."""
        width, parsed = len(self.columns), first_rows(odd.text, self.delimiter)
        cells = [cell.strip() for cell in parsed[0].cells] if parsed else [odd.text]
        padded = cells + [""] * (width - len(cells))
        if not any(cells) or (len(cells) >= width and not any(cells[width:])):
            return padded[:width], None
        fault = f"The header has {width} cells, but this row has {len(cells)}."
        return [*padded[: width - 1], self.delimiter.join(padded[width - 1 :])], fault

    def _refuse_runaway_quote(self, record: list[bytes], line: int) -> None:
        """A quote left open swallows the rows up to the next quote, and they can pass for one row."""
        lines = [each.decode() for each in record]
        if are_swallowed_rows(lines, self.delimiter, len(self.columns)):
            raise _open_quote(line)
        try:
            list(csv.reader(lines, delimiter=self.delimiter, strict=True))
        except csv.Error as error:
            if "expected after" in str(error):
                raise _open_quote(line) from None


def _open_quote(line: int) -> BadInput:
    return BadInput(f'The row on line {line:,} opens a quote (") that is never closed.')


def _has_long_lines(text: bytes) -> bool:
    half = _STEP_BYTES // 2
    return any(text.find(b"\n", start, start + half) < 0 for start in range(0, len(text), half))


def _bytes_and_offsets(column: pa.ChunkedArray) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    offsets = np.frombuffer(array.buffers()[1], np.int32, len(array) + 1)
    return np.frombuffer(array.buffers()[2], np.uint8, offsets[-1]), offsets


def _line_breaks(column: pa.ChunkedArray) -> NDArray[np.uint32] | int:
    data, _ = _bytes_and_offsets(column)
    if data.min(initial=255) > ord("\r"):
        return 0
    return pl.Series(column).str.count_matches(_LINE_BREAK).to_numpy()


def _edge_bytes(column: pa.ChunkedArray) -> NDArray[np.uint8]:
    """The cells' first and last bytes."""
    data, offsets = _bytes_and_offsets(column)
    return data.take(np.append(offsets, offsets - 1), mode="clip") if len(data) else data
