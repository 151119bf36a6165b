"""ClickHouse, in this process through chdb: a scan, a table of bitmaps, and the two together."""

from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path

import orjson
from chdb.session import Session

from benchmarks.data import EVENTS, LIST, SEPARATOR, Data
from benchmarks.engines.base import TOP, Engine, Unsupported
from benchmarks.engines.scan import Rows, Scan, event_rows, quoted
from benchmarks.queries import has, only_terms
from meeseeks_core import And, Condition, Group, InList, Not, Or, Query, Test

SETTINGS = """SET use_query_cache = 0, use_query_condition_cache = 0, session_timezone = 'UTC',
    max_insert_threads = 2, output_format_json_quote_64bit_integers = 0, engine_file_truncate_on_insert = 1"""
EVERYONE = has("everyone", "")


class ClickHouse:
    def __init__(self, data: Data, folder: Path) -> None:
        self.data = data
        self.session = Session(str(folder))
        self.run(SETTINGS, "SYSTEM STOP MERGES")  # or they would run while others are timed

    def close(self) -> None:
        self.session.close()

    def engines(self) -> list[Engine]:
        return [
            ClickHouseBitmaps(self),
            ClickHouseBoth(self),
            ClickHouseScan(self),
            ClickHouseDictionary(self),
        ]

    def run(self, *statements: str) -> None:
        for statement in statements:
            self.session.query(statement)

    def load_people(self) -> None:
        data = self.data
        columns = ", ".join(
            f"{name} {'Float64' if name == 'spend' else 'String'}" for name in data.head.columns
        )
        categories = ", ".join(f"toLowCardinality({name}) AS {name}" for name in data.categories)
        tags = ", ".join(f"splitByChar('{SEPARATOR}', {name}) AS {name}" for name in data.tags)
        self.run(
            f"""CREATE TABLE people ENGINE MergeTree ORDER BY n AS
            SELECT toUInt32(rowNumberInAllBlocks()) AS n, id, {categories}, spend, {tags}
            FROM file('{data.csv}', CSVWithNames, '{columns}')""",
            """CREATE TABLE terms (field LowCardinality(String), value String,
                bits AggregateFunction(groupBitmap, UInt32), size UInt32 MATERIALIZED bitmapCardinality(bits))
            ENGINE MergeTree ORDER BY (field, value)
            SETTINGS index_granularity = 16, min_bytes_for_wide_part = 0""",
            "SYSTEM STOP MERGES",
        )
        for name in data.categories + data.tags:
            self.index(name, f"arrayJoin({name})" if name in data.tags else name)
        self.index("everyone", "''")

    def index(self, field: str, value: str, table: str = "people") -> None:
        self.run(f"""INSERT INTO terms SELECT '{field}', {value} AS value, groupBitmapState(n)
            FROM {table} GROUP BY value""")

    def load_rest(self) -> None:
        plain = "SETTINGS schema_inference_make_columns_nullable = 0"
        self.run(
            f"""CREATE TABLE listed ENGINE MergeTree ORDER BY n AS
            SELECT n FROM people WHERE id IN (SELECT id FROM file('{self.data.listed}'))""",
            f"""CREATE TABLE events ENGINE MergeTree ORDER BY (value, time) AS
            SELECT n, toLowCardinality(event.1) AS value, toDateTime(event.2) AS time
            FROM file('{self.data.events}/*.parquet') AS file JOIN people USING (id)
            ARRAY JOIN {EVENTS} AS event {plain}""",
            "CREATE TABLE spends ENGINE MergeTree ORDER BY spend AS SELECT spend, n FROM people",
        )
        self.index("list", quoted([LIST]), "listed")
        self.run(
            "SYSTEM START MERGES terms",
            "OPTIMIZE TABLE terms FINAL",
            """CREATE DICTIONARY ids (n UInt64, id String) PRIMARY KEY n SOURCE(CLICKHOUSE(TABLE 'people'))
            LAYOUT(FLAT(MAX_ARRAY_SIZE 4000000000)) LIFETIME(0)""",
        )


class ClickHouseScan(Scan):
    name = "ClickHouse scan"
    unnest = "arrayJoin"

    def __init__(self, server: ClickHouse) -> None:
        self.session = server.session
        self.data = server.data

    def rows(self, sql: str) -> Rows:
        reply = self.session.query(sql, "JSONCompactColumns").bytes()
        return list(zip(*orjson.loads(reply or b"[]"), strict=True))

    def has_any(self, field: str, values: Sequence[str]) -> str:
        if len(values) <= 5:
            return f"hasAny({field}, [{quoted(values)}])"
        return f"arrayExists(tag -> tag IN ({quoted(values)}), {field})"

    def sampling(self, query: Query, k: int) -> str:
        return f"{self.members(query)} ORDER BY rand() LIMIT {k}"

    def exporting(self, select: str, path: Path) -> str:
        return f"INSERT INTO FUNCTION file('{path}', TSVWithNames) {select}"


class ClickHouseBoth(ClickHouseScan):
    """Bitmaps choose the people, and a scan reads their columns."""

    name = "ClickHouse bitmaps and scan"

    def where(self, query: Query) -> str:
        if only_terms(query):
            return f"bitmapContains(({bitmap(query)}), n)"
        return super().where(query)

    def counting(self, query: Query) -> str:
        if only_terms(query):
            raise Unsupported  # there is nothing to scan
        return super().counting(query)


class ClickHouseBitmaps(ClickHouseScan):
    name = "ClickHouse bitmaps"

    def counting(self, query: Query) -> str:
        return bitmap(query, "bitmapCardinality({})")

    def counting_each(self, scope: Query, field: str, values: Sequence[str]) -> str:
        return f"""SELECT value, bitmapAndCardinality(bits, ({bitmap(scope)}))
            FROM terms WHERE {matching(has(field, *values))}"""

    def grouping(self, query: Query, fields: Sequence[str]) -> str:
        totals = f"""SELECT field, value, bitmapAndCardinality(bits, scope) AS total
            FROM terms PREWHERE field IN ({quoted(fields)})"""
        if fields[0] in self.data.tags:
            # The commonest values set a floor. A value with fewer people in all cannot reach the top.
            common = f"""SELECT size FROM terms WHERE field = '{fields[0]}'
                ORDER BY size DESC LIMIT 1 OFFSET {2 * TOP}"""
            floor = f"""SELECT total FROM ({totals} AND size >= ({common}))
                ORDER BY total DESC LIMIT 1 OFFSET {TOP - 1}"""
            totals += f" AND size >= ({floor}) ORDER BY total DESC LIMIT {TOP}"
        return f"WITH ({bitmap(query)}) AS scope {totals}"

    def sampling(self, query: Query, k: int) -> str:
        return f"SELECT id FROM people WHERE n IN ({bitmap(query, drawn(k))})"

    def members(self, query: Query) -> str:
        raise Unsupported  # the IDs are in the table of people


class ClickHouseDictionary(Engine):
    """Bitmaps choose the people, and a dictionary that holds every ID in memory names them."""

    name = "ClickHouse bitmaps and dictionary"

    def __init__(self, server: ClickHouse) -> None:
        self.server = server
        self.rows = ClickHouseScan(server).rows

    def sample(self, query: Query, k: int) -> Callable[[], Sequence[str]]:
        self.server.run("SELECT dictGet('ids', 'id', 0)")  # loads it
        sql = bitmap(query, f"dictGet('ids', 'id', {drawn(k)})")
        return lambda: [row[0] for row in self.rows(sql)]


def drawn(k: int) -> str:
    return f"arrayJoin(arrayRandomSample(bitmapToArray({{}}), {k}))"


def matching(term: Query) -> str:
    condition = has("list", term.name) if isinstance(term, InList) else term
    assert isinstance(condition, Condition)
    return f"(field = '{condition.field}' AND value IN ({quoted(condition.test.values)}))"


def bitmap(query: Query, select: str = "{}") -> str:
    """Reads all the query's terms in one pass, since each subquery has a fixed cost."""
    terms: list[str] = []

    def combined(function: str, clauses: Sequence[Query], *start: str) -> str:
        return reduce(lambda left, right: f"{function}({left}, {right})", [*start, *map(bits, clauses)])

    def bits(clause: Query) -> str:
        match clause:
            case Or(clauses):
                return combined("bitmapOr", clauses)
            case And() | Not():
                clauses = clause.clauses if isinstance(clause, Group) else (clause,)
                kept = combined("bitmapAnd", [c for c in clauses if not isinstance(c, Not)] or [EVERYONE])
                return combined("bitmapAndnot", [c.clause for c in clauses if isinstance(c, Not)], kept)
            case Condition(window=Test()):
                return f"(SELECT groupBitmapState(n) FROM ({event_rows(clause)}))"
            case Condition("spend", Test("between", (low, high))):
                return f"(SELECT groupBitmapState(n) FROM spends WHERE spend BETWEEN {low} AND {high})"
        terms.append(matching(clause))
        return f"groupBitmapOrStateIf(bits, {terms[-1]})"

    return f"SELECT {select.format(bits(query))} FROM terms WHERE {' OR '.join(terms)}"
