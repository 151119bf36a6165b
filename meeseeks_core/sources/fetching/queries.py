"""The rows of a query that are new since a cursor's value.

Rows may still arrive with the last value, or with none. So a digest of those rows is kept with the value,
and they are all read again if it has changed. The database makes every comparison, in one snapshot.
"""

import mmap
import re
import tempfile
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import polars as pl
import pyarrow as pa

from meeseeks_core import limits
from meeseeks_core.errors import BadInput
from meeseeks_core.sources.fetching.databases import DATABASES, Session
from meeseeks_core.sources.fetching.origin import SAMPLE_ROWS, Address, Delivery, Origin, Position
from meeseeks_core.sources.options import Options, UnknownColumn

NAME = "the query's rows"


class NewRows(Origin):
    defaults = {"blanks": "clear", "decimal": ".", "same_day": "replace", "filtered": "remove"}

    def __init__(self, address: Address, query: str, cursor: str) -> None:
        super().__init__(address)
        self._query, self._cursor = query.strip().rstrip("; \t\r\n"), cursor.strip()
        if not self._query:
            raise BadInput("A database needs a query, such as: SELECT * FROM customers")

    def sample(self) -> Delivery:
        with DATABASES[self.address.scheme](self.address) as session:
            rows = _Rows(session, self._query, self._cursor)
            return Delivery(NAME, rows.fetch(f"LIMIT {SAMPLE_ROWS}"), {})

    def deliveries(self, position: Position, options: Options) -> Iterator[Delivery]:
        began = time.time()
        with DATABASES[self.address.scheme](self.address) as session:
            rows = _Rows(session, self._query, self._cursor)
            if self._cursor:
                content, reached = rows.fetch(rows.after(position, options)), rows.end()
            else:
                content, reached = rows.fetch(""), {}
        yield Delivery(
            NAME, content, reached, began, self._cursor or None
        )  # the database is not kept waiting


class _Rows:
    def __init__(self, session: Session, query: str, cursor: str) -> None:
        self._session, self._from = session, f"FROM (\n{query}\n) AS source_rows"
        self._schema = session.read(f"SELECT * {self._from} LIMIT 0").read_all().schema
        self._select = f"SELECT {', '.join(map(session.selected, self._schema))} {self._from}"
        self._cursor = self._column(cursor) if cursor else ""

    def fetch(self, clause: str) -> mmap.mmap | None:
        """Into a file that has no name to outlive it. An import may need to read it twice."""
        reader, count = self._session.read(f"{self._select} {clause}"), 0
        with tempfile.TemporaryFile() as file:
            with pa.ipc.new_file(file, reader.schema) as writer:
                for batch in filter(len, reader):
                    writer.write_batch(batch)
                    count += len(batch)
                    limits.enforce(file.tell(), limits.FILE_BYTES, "bytes in the query's rows")
            file.flush()
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if count else None

    def after(self, position: Position, options: Options) -> str:
        if not (last := position.get("last")):
            return ""
        is_settled = self._digest(last) == position["digest"]
        new = (
            f"{self._cursor} > {last}"
            if is_settled
            else f"{self._cursor} >= {last} OR {self._cursor} IS NULL"
        )
        # An order that is written again replaces the stored one, so all of its lines must come together.
        orders = {str(each.get("key") or each.get("time")) for each in options.events.values()}
        siblings = (
            f"{each} IN (SELECT {each} {self._from} WHERE {new})" for each in map(self._column, orders)
        )
        return f"WHERE {' OR '.join([new, *siblings])}"

    def end(self) -> Position:
        last = self._greatest("IS NOT NULL")
        tomorrow = f"'{datetime.now(UTC) + timedelta(days=1):%Y-%m-%d %H:%M:%S}'"
        if last and re.match(r"'\d{4,}-\d\d-\d\d\b(?!-)|'infinity'", last) and last > tomorrow:
            last = self._greatest(f"< {tomorrow}")  # or one wrong date would hide every row until then
        return {"last": last, "digest": self._digest(last)} if last else {}

    def _greatest(self, test: str) -> str | None:
        """As SQL, so that it goes back exactly as it came."""
        greatest = (
            f"SELECT {self._cursor} AS v {self._from} WHERE {self._cursor} {test} ORDER BY 1 DESC LIMIT 1"
        )
        query = f"SELECT {self._session.literal_function}(v) FROM ({greatest}) AS greatest_row"
        return next(iter(self._session.read(query).read_all().column(0).to_pylist()), None)

    def _digest(self, last: str) -> str:
        """Another version of polars may hash differently, which only makes those rows be read once more."""
        reader = self._session.read(f"{self._select} WHERE {self._cursor} = {last} OR {self._cursor} IS NULL")
        return f"{sum(int(pl.DataFrame(batch).hash_rows().sum()) for batch in reader) % 2**64:x}"

    def _column(self, name: str) -> str:
        for column in self._schema.names:
            if column.casefold() == name.casefold():
                return self._session.name(column)
        raise UnknownColumn(name, self._schema.names)
