"""Opens a file by what it holds, whatever its name."""

import mmap
import os
import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from meeseeks_core import limits
from meeseeks_core.errors import BadInput
from meeseeks_core.sources.options import EVERY_FILE, EmptyFile, Options, Question
from meeseeks_core.sources.readers.delimited import Delimited
from meeseeks_core.sources.readers.input_file import HEAD_BYTES, Content, InputFile, spooled
from meeseeks_core.sources.readers.records import Arrow, JsonArray, JsonLinesReader, ParquetReader
from meeseeks_core.sources.readers.several import SeveralFiles
from meeseeks_core.sources.readers.table import Table
from meeseeks_core.sources.readers.workbook import UnknownSheet, Workbook

File = str | os.PathLike[str] | bytes | mmap.mmap | IO[bytes]  # a path, the content itself, or a stream
Files = File | list[File] | tuple[File, ...]

_EXPORT = "Export the data as CSV or xlsx"
_REFUSED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel workbook. Save it as xlsx or CSV",
    b"%PDF": f"a PDF document. {_EXPORT}",
    b"\x89PNG": f"a picture. {_EXPORT}",
    b"\xff\xd8\xff\xe0": f"a picture. {_EXPORT}",
    b"{\\rt": f"a text document. {_EXPORT}",
}
_MARKUP = rb"(?i)\s*<(?:!doctype|!--|\?xml|(?:html|head|body|meta|title|table|div|script|style|h1|p)[\s>])"
_DOCUMENT_PARTS = {"[Content_Types].xml", "mimetype", "Index/Document.iwa"}
_NOT_DATA = r"(?i)/$|(^|/)(__MACOSX/|\.|readme|license|thumbs\.db)"


def open_table(given: Files, options: Options) -> Table:
    files = given if isinstance(given, list | tuple) else [given]
    if not files:
        raise BadInput("Give at least one file.")
    names = [
        os.fspath(each) if isinstance(each, str | os.PathLike) else f"file {n}"
        for n, each in enumerate(files, 1)
    ]
    return _as_one(
        [(name, InputFile(_content(each, options), options)) for name, each in zip(names, files, strict=True)]
    )


def _content(file: File, options: Options) -> Content:
    if isinstance(file, bytes | mmap.mmap):
        return file
    if not isinstance(file, str | os.PathLike):
        return spooled(file, options)
    if Path(file).is_fifo():
        with Path(file).open("rb") as pipe:
            return spooled(pipe, options)
    return Path(file)


def _as_one(files: Sequence[tuple[str, InputFile]], *, unzipping: bool = True) -> Table:
    tables = []
    for name, file in files:
        try:
            tables.append((name, _table(file, unzipping)))
        except BadInput as error:
            error.args = (f"{name}: {error}",) if len(files) > 1 else error.args
            raise
    return SeveralFiles(tables) if len(tables) > 1 else tables[0][1]


def _table(file: InputFile, unzipping: bool) -> Table:
    magic = file.head[:4]
    if magic in _REFUSED:
        raise BadInput(f"The file is {_REFUSED[magic]}.")
    if magic == b"PAR1":
        return ParquetReader(file)
    if file.head.startswith(b"ARROW1\0\0"):
        return Arrow(file)
    if magic == b"PK\x03\x04":
        return _zipped(file, unzipping)
    start = next(file.utf8_chunks(HEAD_BYTES), b"")
    if re.match(_MARKUP, start):
        raise BadInput(f"The file is a web page or XML, such as a saved sign-in page. {_EXPORT}.")
    if re.match(rb'\s*\[\s*\{\s*["}]', start):
        return JsonArray(file)
    starts_with_objects = re.match(rb'\s*(?:(?:#|//|```).*\s+)*\{\s*["}]', start)
    return JsonLinesReader(file) if starts_with_objects else Delimited(file)


def _zipped(file: InputFile, unzipping: bool) -> Table:
    try:
        with file.seekable() as stream, zipfile.ZipFile(stream) as archive:
            members = {each.filename: each for each in archive.infolist()}
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        raise BadInput("The workbook or zip archive is damaged or cut short.") from None
    if "xl/workbook.xml" in members:
        return Workbook(file)
    if members.keys() & _DOCUMENT_PARTS or not unzipping:
        raise BadInput(
            f"The file is a document that is not an xlsx workbook, or a zip within a zip. {_EXPORT}."
        )
    return _archive(file, {name: each for name, each in members.items() if not re.search(_NOT_DATA, name)})


def _archive(file: InputFile, members: dict[str, zipfile.ZipInfo]) -> Table:
    """Its files are offered as a workbook's sheets are."""
    limits.enforce(len(members), limits.ZIPPED_FILES, "files in a zip archive")
    file.check_size(sum(each.file_size for each in members.values()))
    if any(each.flag_bits & 1 for each in members.values()):
        raise BadInput("The zip archive has a password. Unpack it, and import what it holds.")
    options, content = file.options, file.unpacked()
    if len(members) > 1 or options.sheet in (*members, EVERY_FILE):
        options = replace(options, sheet=None)
    names = _chosen(list(members), file.options.sheet)
    table = _as_one([(name, InputFile(content, options, members[name])) for name in names], unzipping=False)
    table.sheets = list(members) if len(members) > 1 else table.sheets
    return table


def _chosen(names: list[str], given: str | None) -> list[str]:
    """It asks even if their headings agree: mail tools zip the subscribed together with the unsubscribed."""
    if not names:
        raise EmptyFile
    if len(names) == 1 or given == EVERY_FILE:
        return names
    if given is None:
        choices = {EVERY_FILE: "All of them, as one"} | {name: name for name in names}
        raise Question("sheet", "The zip archive has several files. Which one holds the people?", choices)
    if given not in names:
        raise UnknownSheet(given, names)
    return [given]
