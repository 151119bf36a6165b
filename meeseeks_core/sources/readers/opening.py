"""Opens a file by what it holds, whatever its name."""

import os
import re
from pathlib import Path

from meeseeks_core.errors import BadInput
from meeseeks_core.sources.options import Options
from meeseeks_core.sources.readers.delimited import Delimited
from meeseeks_core.sources.readers.input_file import HEAD_BYTES, InputFile
from meeseeks_core.sources.readers.records import JsonLines, Parquet
from meeseeks_core.sources.readers.table import Table
from meeseeks_core.sources.readers.workbook import Workbook

File = str | os.PathLike[str] | bytes  # a path, or the content itself

_BINARY_FORMATS: dict[bytes, type[Table]] = {b"PK\x03\x04": Workbook, b"PAR1": Parquet}
_REFUSED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook. Save it as xlsx or CSV",
    b"%PDF": "a PDF document. Export the data as CSV or xlsx",
    b"\x89PNG": "a picture. Export the data as CSV or xlsx",
    b"\xff\xd8\xff\xe0": "a picture. Export the data as CSV or xlsx",
}


def open_table(given: File, options: Options) -> Table:
    file = InputFile(given if isinstance(given, bytes) else Path(given), options)
    magic = file.head[:4]
    if magic in _REFUSED:
        raise BadInput(f"The file is {_REFUSED[magic]}.")
    if magic in _BINARY_FORMATS:
        return _BINARY_FORMATS[magic](file)
    start = next(file.blocks(HEAD_BYTES), b"")
    if re.match(rb'\s*\[\s*\{\s*"', start):
        raise BadInput("The file is one JSON array. Save it as JSON Lines, with one object a line.")
    starts_with_objects = re.match(rb'\s*(?:(?:#|//|```).*\s+)*\{\s*["}]', start)
    return JsonLines(file) if starts_with_objects else Delimited(file)
