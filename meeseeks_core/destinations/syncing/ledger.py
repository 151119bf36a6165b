"""Whom a destination has, or may have: a Parquet file, and a journal of the changes since.

A person is written down before they are sent and struck off after their removal is acknowledged, so
whenever a run is killed, the ledger has everyone whom the destination has.
"""

import fcntl
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from meeseeks_core.common.whole_file import whole_file
from meeseeks_core.errors import BadInput, DataDamaged

FORMAT = "1"
_TIME = "%Y%m%dT%H%M%S%f"

HELD = "held"  # their add was acknowledged
MOVING = "moving"  # removed under an old address, and not yet acknowledged under the new
UNSURE = "unsure"  # sent, but rejected or not acknowledged
GONE = "gone"  # only in the journal

SCHEMA = pl.Schema(
    {
        "id": pl.String(),
        "state": pl.String(),
        "addresses": pl.List(pl.String),
        "content": pl.UInt64(),  # a hash of what was sent
        "digest": pl.UInt64(),  # a quick one of the stored row; null while they are in doubt
    }
)


class AlreadyRunning(BadInput):
    """Another process is using the ledger."""


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._people = folder / "people.parquet"
        self._batch = folder / "batch"
        self._entries = 0

    @property
    def exists(self) -> bool:
        return self._people.exists()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Needed for all but the notes of erasures. The lock ends with its process."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.folder / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise AlreadyRunning("This sync is running. Wait until it has ended.") from None
            yield

    def open(self) -> None:
        """Makes it if it is new, and takes in what an interrupted run left in the journal."""
        if not self.exists:
            self._write(self._people, SCHEMA.to_frame().lazy())
        try:
            found = pl.read_parquet_metadata(self._people).get("meeseeks_ledger")
            if found != FORMAT:
                raise BadInput(f"This sync's record has format {found}, which needs a newer Meeseeks.")
            self.compact()
        except pl.exceptions.ComputeError:
            raise DataDamaged(f"This sync's record, in {self.folder}, is damaged.") from None

    def scan(self) -> pl.LazyFrame:
        """As of the last `compact`, with each row's `place`."""
        return pl.scan_parquet(self._people, glob=False, hive_partitioning=False, row_index_name="place")

    def at(self, places: pl.Series) -> pl.LazyFrame:
        return self.scan().filter(pl.col("place").is_in(places.implode()))

    def record(self, people: pl.DataFrame | pl.LazyFrame) -> None:
        self._entries += 1
        self._write(self.folder / f"journal-{self._entries:012}.parquet", people.lazy())

    def compact(self) -> None:
        """Entries are deleted oldest first, so taking in the rest of them again changes nothing."""
        if not (entries := sorted(self.folder.glob("journal-*.parquet"))):
            return
        journal = pl.scan_parquet(entries, glob=False, hive_partitioning=False, row_index_name="place")
        last = journal.group_by("id").agg(pl.col("place").max()).collect()
        untouched = self.scan().filter(~pl.col("id").is_in(last["id"].implode()))
        latest = journal.filter(pl.col("place").is_in(last["place"].implode()), pl.col("state") != GONE)
        self._write(self._people, pl.concat([untouched, latest]))
        for entry in entries:
            entry.unlink()

    def doubt_everyone(self) -> None:
        """So that the next run sends them all again."""
        self._batch.unlink(missing_ok=True)
        self._write(self._people, self.scan().with_columns(digest=None))

    def batch_id(self, content: str) -> str:
        """That of the unacknowledged batch, if this is the same one again."""
        before, _, id = (self._batch.read_text() if self._batch.exists() else "").partition(" ")
        if before != content:
            id = _new_id()
            with whole_file(self._batch) as file:
                file.write(f"{content} {id}".encode())
        return id

    def end_batch(self) -> None:
        self._batch.unlink(missing_ok=True)

    def note_erasure(self, keys: Iterable[str]) -> Path:
        """The IDs and addresses of someone who has been erased. The note goes once they have been removed."""
        note = self.folder / f"erased-{_new_id()}.parquet"
        with whole_file(note) as file:
            pl.Series("key", list(keys), pl.String).to_frame().write_parquet(file)
        return note

    def erasures(self) -> dict[Path, pl.Series]:
        return {note: pl.read_parquet(note, glob=False)["key"] for note in self.notes()}

    def notes(self) -> dict[Path, datetime]:
        """Each with when it was made."""
        notes = self.folder.glob("erased-*.parquet")
        return {each: datetime.strptime(each.name.split("-")[1], _TIME).replace(tzinfo=UTC) for each in notes}

    def _write(self, path: Path, people: pl.LazyFrame) -> None:
        with whole_file(path) as file:
            table = people.select(SCHEMA.names()).cast(SCHEMA)
            table.sink_parquet(
                file, statistics=False, row_group_size=65_536, metadata={"meeseeks_ledger": FORMAT}
            )


def address_hash() -> pl.Expr:
    """Null for someone with none."""
    addresses = pl.col("addresses")
    return pl.when(addresses.list.len() > 0).then(addresses.list.join(" ").hash())


def _new_id() -> str:
    return f"{datetime.now(UTC):{_TIME}}-{secrets.token_hex(4)}"
