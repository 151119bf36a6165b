"""What a file format is, and the formats that hold people as they are stored."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING

import polars as pl

from meeseeks_core.destinations.spreadsheet import as_json, write_csv
from meeseeks_core.fields import dialling
from meeseeks_core.fields.email import email_addresses
from meeseeks_core.query.tree import Query
from meeseeks_core.spec import Spec

if TYPE_CHECKING:
    from meeseeks_core.reading.snapshot import Snapshot

Frames = Iterator[pl.DataFrame]


class Format(ABC):
    name: str
    label: str
    description: str
    extension: str
    for_ads = False  # hashed, with columns that the platform decides; it is given phones in E.164

    def fields(self, spec: Spec, chosen: Sequence[str]) -> list[str]:
        """The names of the fields to read, beside the ID."""
        names = dict.fromkeys(spec.field(each).name for each in chosen)
        return [name for name in names if name != "id"]

    def usable(self, view: Snapshot) -> Query | None:
        """The people who can be written in this format. `None` is everyone."""
        return None

    @abstractmethod
    def write(self, frames: Frames, spec: Spec, file: IO[bytes]) -> int:
        """Returns how many cells had to be escaped. There is always a first frame."""

    def read(self, path: Path) -> pl.LazyFrame | None:
        """A file that it wrote. `None` if it cannot be read back."""
        return None

    def carries(self, path: Path, addresses: pl.Series, spec: Spec) -> bool:
        """Whether a file that it wrote may hold one of these, which `Snapshot.barred_addresses` gave."""
        if not len(addresses) or (table := self.read(path)) is None:
            return len(addresses) > 0
        for place, (name, dtype) in enumerate(table.collect_schema().items()):
            kind = field.kind if (field := spec.find(name)) else None  # it may have been renamed since
            if dtype == pl.String and kind in (None, "id", "email", "phone"):
                cells = table.select(pl.nth(place)).collect().to_series()
                if _addresses_in(cells, kind, spec).is_in(addresses.implode()).any():
                    return True
        return False


def _addresses_in(cells: pl.Series, kind: str | None, spec: Spec) -> pl.Series:
    cells = cells.str.strip_prefix("'")  # a CSV's guard against formulas
    found = [email_addresses(cells, None)]
    if kind in (None, "phone"):
        numbers = dialling.numbers_in(cells)
        found += [dialling.as_written(numbers)["key"], dialling.abroad(numbers.filter("plus"))["key"]]
        found += [dialling.at_home(numbers, spec.country)["key"]] if spec.country else []
    return pl.concat(found)


class Csv(Format):
    name = extension = "csv"
    label = "CSV"
    description = "Opens in Excel and Google Sheets, and suits most email tools."

    def write(self, frames: Frames, spec: Spec, file: IO[bytes]) -> int:
        return write_csv((self.flatten(frame, spec) for frame in frames), file)

    def read(self, path: Path) -> pl.LazyFrame:
        return pl.scan_csv(path, infer_schema=False, glob=False)

    def flatten(self, frame: pl.DataFrame, spec: Spec) -> pl.DataFrame:
        return pl.DataFrame(
            [self._as_text(cells, spec) if cells.dtype.is_nested() else cells for cells in frame]
        )

    def _as_text(self, cells: pl.Series, spec: Spec) -> pl.Series:
        """In the form that an import reads back: tags joined, and events as a JSON array."""
        if cells.dtype == pl.List(pl.String):
            text = _joined(cells, spec.field(cells.name).separator or "|")
        else:
            text = as_json(cells)
        return text.set(cells.list.len().fill_null(0) == 0, None).alias(cells.name)


def _joined(tags: pl.Series, separator: str) -> pl.Series:
    """Tags that would not be split in the same way again are a JSON array."""
    text = tags.list.join(separator)
    unclear = (text.str.count_matches(separator, literal=True) >= tags.list.len()) | text.str.contains(
        r'^["\[]'
    )
    return as_json(tags).zip_with(unclear.fill_null(False), text) if unclear.any() else text


class JsonLines(Format):
    name = extension = "jsonl"
    label = "JSON Lines"
    description = "One person a line, with every value exact. For other programs."

    def write(self, frames: Frames, spec: Spec, file: IO[bytes]) -> int:
        for frame in frames:
            frame.write_ndjson(file)
        return 0

    def read(self, path: Path) -> pl.LazyFrame:
        return pl.scan_ndjson(path, infer_schema_length=None) if path.stat().st_size else pl.LazyFrame()


class Parquet(Format):
    name = extension = "parquet"
    label = "Parquet"
    description = "Compact and typed, with every value exact. For a data warehouse."

    def write(self, frames: Frames, spec: Spec, file: IO[bytes]) -> int:
        from pyarrow.parquet import ParquetWriter  # slow to import, and most processes never need it

        first = next(frames).to_arrow()
        with ParquetWriter(file, first.schema, compression="zstd") as writer:
            writer.write_table(first)
            for frame in frames:
                writer.write_table(frame.to_arrow())
        return 0

    def read(self, path: Path) -> pl.LazyFrame:
        return pl.scan_parquet(path, glob=False)
