"""JSON, Parquet and Arrow: formats that name their columns themselves."""

import codecs
import json
import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress

import polars as pl
import pyarrow as pa
import pyarrow.parquet as parquet

from meeseeks_core import limits
from meeseeks_core.errors import BadInput
from meeseeks_core.sources.guessing.encodings import is_utf8, wrong_encoding
from meeseeks_core.sources.guessing.header import column_names
from meeseeks_core.sources.readers.input_file import InputFile
from meeseeks_core.sources.readers.table import BATCH_ROWS, RowBatch, Table

_GROUP_BYTES = 12 << 20
_PANDAS_ROW_NUMBERS = "__index_level_0__"
_BEFORE_AN_OBJECT = re.compile(r"\s*[\[,]\s*(?=\{)")


class JsonLinesReader(Table):
    """Every value is read as text, a list as its JSON, so that the types of two lines cannot clash."""

    form = "JSON Lines"

    def __init__(self, file: InputFile) -> None:
        super().__init__(file)
        keys: dict[str, None] = {}
        for text in self._blocks():
            keys |= dict.fromkeys(self._keys(text))
            limits.enforce(len(keys), limits.FIELDS, "columns")
        if not keys:
            raise BadInput("No line of the file is a JSON object. JSON Lines has one whole object a line.")
        self._schema = dict.fromkeys(keys, pl.String)
        self.columns = column_names(list(keys), len(keys))

    def _blocks(self) -> Iterator[bytes]:
        return self.file.blocks()

    def _read(self) -> Iterator[RowBatch]:
        first_line = 1
        for text in self._blocks():
            records = pl.Series(text.splitlines(), dtype=pl.Binary).cast(pl.String).str.strip_chars()
            lines = (records != "").arg_true() + first_line
            first_line += len(records)
            rows, faults = self._rows(text, lines)
            yield RowBatch.of(lines, self._cells(rows), faults)

    def _keys(self, text: bytes) -> list[str]:
        if not is_utf8(text):
            raise wrong_encoding()
        try:
            return pl.scan_ndjson(text, infer_schema_length=None).collect_schema().names()
        except pl.exceptions.PolarsError:
            return list({key: None for line in text.splitlines() for key in _object(line) or ()})

    def _rows(self, text: bytes, lines: pl.Series) -> tuple[pl.DataFrame, dict[int, str]]:
        try:
            return pl.read_ndjson(text, schema=self._schema), {}
        except pl.exceptions.PolarsError:
            records = [record for record in text.splitlines() if record.decode().strip()]
        objects = [_object(record) for record in records]
        broken = [line for line, each in zip(lines, objects, strict=True) if each is None]
        mended = "".join(json.dumps(each or {}) + "\n" for each in objects).encode()
        return pl.read_ndjson(mended, schema=self._schema), dict.fromkeys(
            broken, "The line is not a JSON object."
        )


class JsonArray(JsonLinesReader):
    """Streamed as if each object were a line, so a row's line is its place in the array."""

    form = "a JSON array"

    def _blocks(self) -> Iterator[bytes]:
        rest, count = "", 0
        for chunk in self._text():
            objects, rest = _leading_objects(rest + chunk)
            count += len(objects)
            if objects:
                yield ("\n".join(objects) + "\n").encode()
            if len(rest) > limits.ROW_BYTES:
                break
        if rest.strip(", \t\r\n") != "]":
            raise BadInput(f"The JSON array is damaged or cut short after its first {count:,} objects.")

    def _text(self) -> Iterator[str]:
        try:
            yield from codecs.iterdecode(self.file.utf8_chunks(), "utf-8")
        except UnicodeError:
            raise wrong_encoding() from None


class _Columnar(Table):
    def __init__(self, file: InputFile) -> None:
        super().__init__(file)
        try:
            schema, self._rows = self._open()
        except (pa.ArrowException, OSError) as error:
            raise BadInput(f"The {self.form} file is damaged: {error}") from None
        names = [name for name in schema.names if name != _PANDAS_ROW_NUMBERS]
        self.columns = column_names(names, len(names))

    @abstractmethod
    def _open(self) -> tuple[pa.Schema, int]:
        """Its schema, and how many rows it has."""

    @abstractmethod
    def _record_batches(self) -> Iterator[pa.RecordBatch]: ...

    def _read(self) -> Iterator[RowBatch]:
        done = size = 0
        try:
            for rows in self._record_batches():
                rows.validate(full=True)  # polars would trust that text is UTF-8
                lines = pl.int_range(done + 1, done + len(rows) + 1, eager=True)
                done, size = done + len(rows), size + rows.nbytes
                self.file.check_size(size)
                self.file.done = self.file.size * done // self._rows
                named = zip(rows.column_names, rows.columns, strict=True)
                columns = (pl.Series(each) for name, each in named if name != _PANDAS_ROW_NUMBERS)
                yield RowBatch.of(lines, self._cells(map(_as_cells, columns)))
        except (pa.ArrowException, OSError, pl.exceptions.PolarsError) as error:
            raise BadInput(f"The {self.form} file cannot be read: {error}") from None


class ParquetReader(_Columnar):
    form = "Parquet"

    def _open(self) -> tuple[pa.Schema, int]:
        self._file = parquet.ParquetFile(self.file.seekable())
        groups = map(self._file.metadata.row_group, range(self._file.num_row_groups))
        self.file.check_size(sum(group.total_byte_size for group in groups))
        return self._file.schema_arrow, self._file.metadata.num_rows

    def _record_batches(self) -> Iterator[pa.RecordBatch]:
        yield from self._file.iter_batches(BATCH_ROWS)


class Arrow(_Columnar):
    form = "Arrow"

    def _open(self) -> tuple[pa.Schema, int]:
        self._file = pa.ipc.open_file(self.file.seekable())
        return self._file.schema, sum(map(len, self._stored_batches()))

    def _record_batches(self) -> Iterator[pa.RecordBatch]:
        for group in _grouped(self._stored_batches()):
            rows = pa.concat_batches(group) if len(group) > 1 else group[0]
            yield from (rows.slice(start, BATCH_ROWS) for start in range(0, len(rows), BATCH_ROWS))

    def _stored_batches(self) -> Iterator[pa.RecordBatch]:
        return map(self._file.get_batch, range(self._file.num_record_batches))


def _grouped(batches: Iterator[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    """A file's own batches may be tiny, and importing one costs some milliseconds whatever its size."""
    group, size = [], 0
    for batch in batches:
        group.append(batch)
        if (size := size + batch.nbytes) >= _GROUP_BYTES:
            yield group
            group, size = [], 0
    yield from filter(None, [group])


def _leading_objects(text: str) -> tuple[list[str], str]:
    """The whole objects at the start of some of an array, each on one line, and the text after them."""
    objects, end, decoder = [], 0, json.JSONDecoder()
    with suppress(ValueError, RecursionError):
        while gap := _BEFORE_AN_OBJECT.match(text, end):
            end = decoder.raw_decode(text, gap.end())[1]
            objects.append(text[gap.end() : end].replace("\n", " ").replace("\r", " "))
    return objects, text[end:]


def _object(line: bytes) -> dict[str, object] | None:
    """Forgives a comma after the object, and the NaN that Python writes."""
    try:
        parsed = json.loads(line.rstrip(b", "), parse_constant=lambda _: None)
        json.dumps(parsed, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _as_cells(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Array):
        column = column.arr.to_list()
    if isinstance(column.dtype, pl.List):
        return column if isinstance(column.dtype.inner, pl.Struct) else column.cast(pl.List(pl.String))
    if isinstance(column.dtype, pl.Struct):
        return column.struct.json_encode().set(column.is_null(), None)
    if isinstance(column.dtype, pl.Duration):
        return column.dt.to_string()
    if column.dtype == pl.Float32 or (isinstance(column.dtype, pl.Decimal) and column.dtype.scale):
        column = column.cast(pl.String).cast(pl.Float64)  # a direct cast would make 0.1 into 0.10000000149
    if column.dtype == pl.Float64:
        return column.fill_nan(None)
    is_kept = column.dtype.is_integer() or column.dtype in (pl.Date, pl.Datetime)
    return column if is_kept else column.cast(pl.String)
