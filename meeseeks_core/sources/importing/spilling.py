"""Brings each person's events together, in bounded memory, however far apart their lines are."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import IO

import polars as pl

GROUP_ROWS = 2_000_000
_MOST_FILES = 200


class SpillFiles(ExitStack):
    """Rows are dealt by their "key" into nameless temporary files. Each then fits in memory."""

    def __init__(self, expected_rows: int) -> None:
        super().__init__()
        self._count = min(expected_rows // GROUP_ROWS + 1, _MOST_FILES)
        self._spills: dict[int, tuple[IO[bytes], list[int]]] = {}

    def add(self, rows: pl.DataFrame) -> None:
        dealt = rows.with_columns(spill=pl.col("key").hash() % self._count)
        for (number,), part in dealt.partition_by("spill", as_dict=True, include_key=False).items():
            if number not in self._spills:
                self._spills[number] = self.enter_context(tempfile.TemporaryFile()), []  # noqa: SIM115
            file, sizes = self._spills[number]
            sizes.append(file.write(part.write_ipc(None, compression="lz4").getbuffer()))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for file, sizes in self._spills.values():
            file.seek(0)
            yield pl.concat([pl.read_ipc(file.read(size)) for size in sizes], how="vertical_relaxed")
