"""DuckDB, scanning one sorted table whose categories are enums and whose tags are lists."""

from collections.abc import Sequence
from pathlib import Path

import duckdb

from benchmarks.data import CATEGORIES, EVENTS, SEPARATOR, TAGS, Data
from benchmarks.engines.base import Engine
from benchmarks.engines.scan import Rows, Scan, quoted
from meeseeks_core import Query


class DuckDB(Scan):
    name = "DuckDB"
    unnest = "unnest"

    def __init__(self, data: Data, folder: Path) -> None:
        self.data = data
        self.connection = duckdb.connect(folder / "people.duckdb", config={"memory_limit": "5GB"})
        self.rows("SET enable_progress_bar = false")

    def close(self) -> None:
        self.connection.close()

    def engines(self) -> list[Engine]:
        return [self]

    def load_people(self) -> None:
        categories = ", ".join(CATEGORIES)
        tags = ", ".join(f"string_split({name}, '{SEPARATOR}') AS {name}" for name in TAGS)
        self.rows(f"""CREATE TABLE loaded AS SELECT id, {categories}, spend::DOUBLE AS spend, {tags}
            FROM read_csv('{self.data.csv}', all_varchar = true, header = true)""")

    def load_rest(self) -> None:
        few = CATEGORIES[:4]
        for name in few:
            self.rows(f"CREATE TYPE {name}s AS ENUM (SELECT DISTINCT {name} FROM loaded ORDER BY 1)")
        enums = ", ".join(f"{name}::{name}s AS {name}" for name in few)
        self.rows(f"""CREATE TABLE people AS SELECT rowid::INTEGER AS n, * REPLACE ({enums})
            FROM loaded ORDER BY {", ".join(few)}""")
        self.rows("DROP TABLE loaded")
        self.rows(f"CREATE TABLE listed AS SELECT n FROM people JOIN '{self.data.listed}' USING (id)")
        self.rows(f"""CREATE TABLE events AS FROM (SELECT n, unnest({EVENTS}, recursive := true)
            FROM people JOIN '{self.data.events}/*.parquet' USING (id)) ORDER BY value, time""")

    def rows(self, sql: str) -> Rows:
        return self.connection.execute(sql).fetchall()

    def has_any(self, field: str, values: Sequence[str]) -> str:
        if len(values) <= 5:
            return "(" + " OR ".join(f"list_contains({field}, {quoted([value])})" for value in values) + ")"
        # A hash join, so that the cost does not grow with the number of values.
        tags = f"SELECT n, unnest({field}) AS tag FROM people"
        return f"(n IN (SELECT n FROM ({tags}) WHERE tag IN ({quoted(values)})))"

    def sampling(self, query: Query, k: int) -> str:
        return f"SELECT id FROM ({self.members(query)}) USING SAMPLE reservoir({k} ROWS)"

    def exporting(self, select: str, path: Path) -> str:
        return f"COPY ({select}) TO '{path}' (HEADER, PRESERVE_ORDER false)"
