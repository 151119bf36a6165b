"""A backup's file: a zip of JSON and Parquet, which any tool can read.

index.json                              the format, and each dataset's name, spec, lists and files
datasets/1/profiles/00001.parquet ...   a column for the ID and one for each field
datasets/1/lists/<list ID>.parquet      hash, check and text; the entry of an erased person has no text
erased/<dataset ID>.parquet             hash, check and time of erased IDs and addresses, if there are any
attachments/<name>                      whatever the caller keeps with the data
"""

import io
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import orjson
import polars as pl

from meeseeks_core.common.whole_file import whole_file
from meeseeks_core.errors import BadInput
from meeseeks_core.maintenance.erased import Erased
from meeseeks_core.spec import OBJECT, Field, Spec
from meeseeks_core.storage.manifest import Manifest

FORMAT = 1

_INDEX = "index.json"
_ATTACHMENTS = "attachments/"
_ERASED = "erased/{}.parquet"
# What zipfile raises depends on which byte is wrong.
_DAMAGE = (BadZipFile, EOFError, zlib.error, KeyError, ValueError, TypeError, RuntimeError, OSError)


@dataclass(frozen=True)
class Saved:
    """One dataset in an archive."""

    name: str
    manifest: Manifest  # with no parts, and no pieces in its lists
    people: int
    profiles: list[str]  # files
    lists: dict[str, str]  # each list's file, by its ID


def columns(spec: Spec) -> list[Field]:
    """The stored fields. The objects of an `index_fn` get a name that no field has."""
    name = OBJECT.name
    while any(field.name == name for field in spec.fields):
        name += "_"
    return [replace(field, name=name) if field is OBJECT else field for field in spec.stored_fields]


class Writer:
    def __init__(self, archive: ZipFile) -> None:
        self._zip = archive

    def add_table(self, name: str, table: pl.DataFrame) -> str:
        buffer = io.BytesIO()
        table.write_parquet(buffer)
        self._zip.writestr(name, buffer.getvalue())
        return name

    def add_erased(self, dataset_id: str, erased: Erased) -> None:
        if erased:
            self.add_table(_ERASED.format(dataset_id), erased.table)

    def finish(self, datasets: list[Saved], attachments: Mapping[str, bytes]) -> None:
        for name, data in attachments.items():
            self._zip.writestr(_ATTACHMENTS + name, data, ZIP_DEFLATED)
        index = {
            "format": FORMAT,
            "created": datetime.now(UTC),
            "datasets": list(map(asdict, datasets)),
            "attachments": list(attachments),
        }
        self._zip.writestr(_INDEX, orjson.dumps(index, option=orjson.OPT_INDENT_2), ZIP_DEFLATED)


@contextmanager
def writing(path: Path) -> Iterator[Writer]:
    with whole_file(path) as file, ZipFile(file, "w") as archive:
        yield Writer(archive)


class Reader:
    def __init__(self, path: Path, archive: ZipFile) -> None:
        self._path, self._zip = path, archive
        with _blaming(path):
            index = orjson.loads(archive.read(_INDEX))
            if index["format"] != FORMAT:
                raise BadInput(f"{path} has format {index['format']}, which needs a newer Meeseeks.")
            self.datasets = list(map(_saved, index["datasets"]))
            self.attachments = {name: archive.read(_ATTACHMENTS + name) for name in index["attachments"]}

    def table(self, name: str) -> pl.DataFrame:
        with _blaming(self._path):
            return pl.read_parquet(self._zip.read(name))  # which verifies the file's CRC

    def erased(self, dataset_id: str) -> Erased:
        name = _ERASED.format(dataset_id)
        return Erased(self.table(name)) if name in self._zip.namelist() else Erased()


@contextmanager
def reading(path: Path) -> Iterator[Reader]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise BadInput(f"There is no file {path} that can be read: {error.strerror}.") from None
    with file:
        with _blaming(path):
            archive = ZipFile(file)
        yield Reader(path, archive)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, pl.exceptions.PolarsError):
        raise BadInput(f"{path} is not a Meeseeks backup, or is damaged. Nothing was changed.") from None


def _saved(record: dict[str, Any]) -> Saved:
    record["manifest"] = Manifest.from_record(record["manifest"])
    return Saved(**record)
