"""Writes an export. To add a format, subclass `Format` and list it here: pages and commands follow."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from io import TextIOBase
from typing import IO

import polars as pl

from meeseeks_core.common.arguments import require
from meeseeks_core.common.scalars import as_texts
from meeseeks_core.destinations.ads import Google, Meta
from meeseeks_core.destinations.formats import Csv, Format, Frames, JsonLines, Parquet
from meeseeks_core.errors import BadInput, UnknownName
from meeseeks_core.query import QueryLike, as_query
from meeseeks_core.reading.snapshot import Snapshot

FORMATS: dict[str, Format] = {each.name: each for each in (Csv(), JsonLines(), Parquet(), Google(), Meta())}


class UnknownFormat(UnknownName):
    noun = "file format"


@dataclass
class Written:
    rows: int = 0
    escaped: int = 0  # cells given a leading apostrophe, so that a spreadsheet does not run them


def find_format(name: str) -> Format:
    require(str, format=name)
    if name not in FORMATS:
        raise UnknownFormat(name, FORMATS)
    return FORMATS[name]


def export(
    view: Snapshot,
    query: QueryLike,
    file: IO[bytes],
    *,
    format: str = "csv",
    fields: Sequence[str] = (),
    k: int | None = None,
    seed: int | None = None,
    stratify: str | None = None,
    one_per: str | None = None,
    on_rows: Callable[[pl.DataFrame], None] = lambda rows: None,
) -> Written:
    """Writes everyone in the query, or `k` at random, in bounded memory.

    People whom the format cannot hold are left out before `k` is drawn. `on_rows` sees each batch
    before it is written, and may raise to stop.
    """
    require(Snapshot, view=view)
    require(Callable, on_rows=on_rows)
    if not hasattr(file, "write") or isinstance(file, TextIOBase):
        raise BadInput('file must be open for writing bytes, as with open(path, "wb").')
    form, people, written = find_format(format), as_query(query), Written()
    names = form.fields(view.spec, as_texts(fields))
    if (usable := form.usable(view)) is not None:
        people &= usable

    def batches() -> Frames:
        for rows in view.rows(
            people, names, k, seed, stratify=stratify, one_per=one_per, international_phones=form.for_ads
        ):
            on_rows(rows)
            written.rows += rows.height
            yield rows

    written.escaped = form.write(batches(), view.spec, file)
    return written
