"""Each kind of database, as one read-only transaction that gives Arrow batches."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlencode, urlsplit

import pyarrow as pa

from meeseeks_core.errors import BadInput
from meeseeks_core.sources.fetching.origin import CONNECT_SECONDS, QUERY_SECONDS, Address, driver

FETCHED_ROWS = 50_000


class Session(ABC):
    quote_mark = '"'
    literal_function = "quote"  # which writes a value as SQL

    def __init__(self, cursor: Any) -> None:
        self.cursor = cursor

    def name(self, column: str) -> str:
        return self.quote_mark + column.replace(self.quote_mark, 2 * self.quote_mark) + self.quote_mark

    def selected(self, column: pa.Field) -> str:
        return self.name(column.name)

    @abstractmethod
    def read(self, query: str) -> pa.RecordBatchReader: ...

    def _in_batches(self, schema: pa.Schema) -> pa.RecordBatchReader:
        def batches() -> Iterator[pa.RecordBatch]:
            while rows := self.cursor.fetchmany(FETCHED_ROWS):
                yield pa.record_batch(list(map(_array, zip(*rows, strict=True), schema.types)), schema=schema)

        return pa.RecordBatchReader.from_batches(schema, batches())


class PostgreSQL(Session):
    literal_function = "quote_literal"

    def read(self, query: str) -> pa.RecordBatchReader:
        self.cursor.execute(query)
        return self.cursor.fetch_record_batch()

    def selected(self, column: pa.Field) -> str:
        """A UUID, an interval or an extension's type would arrive in PostgreSQL's own binary form."""
        name, kind = self.name(column.name), column.type
        if (column.metadata or {}).get(b"POSTGRESQL:type") == b"money":  # it would arrive in cents
            return f"{name}::numeric::text AS {name}"
        if pa.types.is_list(kind):
            return f"{name}::text[] AS {name}"
        if pa.types.is_date(kind) or pa.types.is_timestamp(kind):
            return f"CASE WHEN isfinite({name}) THEN {name} END AS {name}"
        is_plain = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
        return name if is_plain else f"{name}::text AS {name}"


class MySQL(Session):
    quote_mark = "`"

    def read(self, query: str) -> pa.RecordBatchReader:
        self.cursor.execute(query)
        types = {  # by the protocol's codes. BIGINT may be unsigned, so that no Arrow integer holds them all
            **dict.fromkeys([1, 2, 3, 9, 13, 16], pa.int64()),
            **dict.fromkeys([4, 5], pa.float64()),
            7: pa.timestamp("us", "UTC"),
            8: pa.decimal128(20),
            10: pa.date32(),
            12: pa.timestamp("us"),
        }
        columns = [(name, types.get(code, pa.string())) for name, code, *_ in self.cursor.description]
        return self._in_batches(pa.schema(columns))


class SQLite(Session):
    def read(self, query: str) -> pa.RecordBatchReader:
        """As text, since any column may hold values of any type."""
        self.cursor.execute(query)
        return self._in_batches(pa.schema([(name, pa.string()) for name, *_ in self.cursor.description]))


@contextmanager
def _postgresql(address: Address) -> Iterator[Session]:
    adbc = driver("adbc_driver_postgresql.dbapi", "postgres")
    login = {name: value for name in ("user", "password") if (value := getattr(address, name))}
    settings = {"connect_timeout": CONNECT_SECONDS, "client_encoding": "UTF8", **login, **address.settings}
    url = f"{address}?{urlencode(settings, quote_via=quote)}"
    with (
        address.explaining(adbc.Error, pa.ArrowException, OSError),
        adbc.connect(url, autocommit=True) as connection,
        connection.cursor() as cursor,
    ):
        for statement in (
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
            f"SET LOCAL statement_timeout = '{QUERY_SECONDS}s'",
            "SET LOCAL timezone = 'UTC'",
            "SET LOCAL datestyle = 'ISO'",
        ):
            cursor.executescript(statement)
        yield PostgreSQL(cursor)


@contextmanager
def _mysql(address: Address) -> Iterator[Session]:
    pymysql = driver("pymysql", "mysql")
    if unknown := address.settings.keys() - {"ssl_ca", "ssl_cert", "ssl_key", "unix_socket"}:
        raise BadInput(f"MySQL takes ssl_ca, ssl_cert, ssl_key and unix_socket, not {min(unknown)}.")
    with address.explaining(pymysql.Error, pa.ArrowException, OSError, ValueError):
        parts = urlsplit(str(address))
        connection = pymysql.connect(
            host=parts.hostname,
            port=parts.port or 3306,
            user=address.user,
            password=address.password.encode(),
            database=unquote(parts.path.strip("/")) or None,
            connect_timeout=CONNECT_SECONDS,
            read_timeout=QUERY_SECONDS,
            conv=pymysql.converters.conversions | {11: str, 16: int.from_bytes},  # TIME and BIT
            ssl_verify_cert="ssl_ca" in address.settings or None,
            ssl_verify_identity="ssl_ca" in address.settings or None,
            **address.settings,
        )
        with closing(connection):
            cursor = connection.cursor(pymysql.cursors.SSCursor)
            for statement in (
                "SET time_zone = '+00:00'",
                "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
                "START TRANSACTION WITH CONSISTENT SNAPSHOT",
            ):
                cursor.execute(statement)
            yield MySQL(cursor)


@contextmanager
def _sqlite(address: Address) -> Iterator[Session]:
    url = f"{Path('/', address.place.lstrip('/')).as_uri()}?mode=ro"
    with address.explaining(sqlite3.Error), closing(sqlite3.connect(url, CONNECT_SECONDS, uri=True)) as file:
        yield SQLite(file.execute("BEGIN"))


DATABASES: dict[str, Callable[[Address], AbstractContextManager[Session]]] = {
    "postgresql": _postgresql,
    "mysql": _mysql,
    "sqlite": _sqlite,
}


def _array(values: Sequence[Any], kind: pa.DataType) -> pa.Array:
    if pa.types.is_string(kind):
        values = [each if each is None or type(each) is str else _text(each) for each in values]
    elif pa.types.is_temporal(kind):  # MySQL's "0000-00-00" arrives as text
        values = [None if type(each) is str else each for each in values]
    return pa.array(values, kind)


def _text(value: object) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)
