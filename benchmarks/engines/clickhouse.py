"""ClickHouse, in this process through chdb, with every bitmap and every ID held in memory."""

import os
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from decimal import Decimal
from functools import reduce
from itertools import islice, takewhile
from pathlib import Path

import orjson
from chdb.session import Session

from benchmarks.data import CATEGORIES, EVENTS, LIST, SEPARATOR, TAGS, Data
from benchmarks.engines.base import TOP, Breakdown, Engine, Unsupported
from benchmarks.engines.scan import Rows, Scan, commonest, event_rows, quoted
from meeseeks_core import And, Condition, Group, InList, Not, Or, Query, Test

SETTINGS = """SET use_query_cache = 0, use_query_condition_cache = 0, session_timezone = 'UTC',
    log_queries = 0, log_processors_profiles = 0, log_profile_events = 0, max_query_size = 100000000,
    output_format_parallel_formatting = 0, output_format_json_quote_64bit_integers = 0,
    max_insert_threads = 2, engine_file_truncate_on_insert = 1"""
BITS = "AggregateFunction(groupBitmap, UInt32)"
BASE, DIGITS = 40, 4  # of a spend in cents
MOST_CENTS = BASE**DIGITS - 1
FEW = 4  # up to this many bitmaps are quicker joined one by one


class ClickHouse:
    """People are numbered in the order of their commonest fields, which makes those bitmaps smallest."""

    def __init__(self, data: Data, folder: Path) -> None:
        self.data = data
        self.session = Session(str(folder))
        self.run(SETTINGS, "SYSTEM STOP MERGES")  # or they would run while others are timed

    def close(self) -> None:
        self.session.close()

    def run(self, *statements: str) -> None:
        for statement in statements:
            self.session.query(statement)

    def rows(self, sql: str) -> Rows:
        reply = self.session.query(sql, "JSONCompactColumns").bytes()
        return list(zip(*orjson.loads(reply or b"[]"), strict=True))

    def load_people(self) -> None:
        types = (f"{name} {'Float64' if name == 'spend' else 'String'}" for name in self.data.head.columns)
        categories = ", ".join(f"toLowCardinality({name}) AS {name}" for name in CATEGORIES)
        tags = ", ".join(f"splitByChar('{SEPARATOR}', {name}) AS {name}" for name in TAGS)
        self.run(
            f"""CREATE TABLE people ENGINE MergeTree ORDER BY n AS
            SELECT toUInt32(rowNumberInAllBlocks()) AS n, id, {categories}, spend, {tags}
            FROM (SELECT * FROM file('{self.data.csv}', CSVWithNames, '{", ".join(types)}')
                ORDER BY {", ".join(CATEGORIES[:4])})""",
            f"CREATE TABLE terms (key String, bits {BITS}) ENGINE Log",
            "SYSTEM STOP MERGES",
        )
        for name in CATEGORIES + TAGS:
            self.index(name, f"arrayJoin({name})" if name in TAGS else name)

    def index(self, field: str, value: str, table: str = "people") -> None:
        self.run(f"""INSERT INTO terms SELECT concat('{field}:', {value} AS term), groupBitmapState(n)
            FROM {table} GROUP BY term""")

    def load_rest(self) -> None:
        self.run(
            f"""CREATE TABLE listed ENGINE MergeTree ORDER BY n AS
            SELECT n FROM people WHERE id IN (SELECT id FROM file('{self.data.listed}'))""",
            f"""CREATE TABLE events ENGINE MergeTree ORDER BY (value, time) AS
            SELECT n, toLowCardinality(event.1) AS value, toDateTime(event.2) AS time
            FROM file('{self.data.events}/*.parquet') AS file JOIN people USING (id)
            ARRAY JOIN {EVENTS} AS event SETTINGS schema_inference_make_columns_nullable = 0""",
            "SYSTEM START MERGES events",
            "OPTIMIZE TABLE events FINAL",
        )
        self.index("everyone", "''")
        self.index("list", quoted([LIST]), "listed")
        self.index(EVENTS, "concat(value, ':', toDate(time))", "events")
        for place in range(DIGITS):
            self.index_digit(place)

    def index_digit(self, place: int) -> None:
        """For each digit, the people whose spend has that one or a lower one in this place."""
        digit = f"intDiv(least(toUInt32(round(spend * 100)), {MOST_CENTS}), {BASE**place}) % {BASE}"
        self.run(f"""INSERT INTO terms SELECT concat('spend:{place}:', most), groupBitmapOrState(bits)
            FROM (SELECT {digit} AS digit, groupBitmapState(n) AS bits FROM people GROUP BY digit)
            ARRAY JOIN range(digit, {BASE}) AS most GROUP BY most""")

    def engines(self) -> list[Engine]:
        self.run(
            f"""CREATE OR REPLACE TABLE memory (key String, bits {BITS})
            ENGINE Join(ANY, LEFT, key) SETTINGS persistent = 0""",
            "INSERT INTO memory SELECT * FROM terms",
            """CREATE OR REPLACE DICTIONARY ids (n UInt64, id String) PRIMARY KEY n
            SOURCE(CLICKHOUSE(TABLE 'people')) LAYOUT(FLAT(MAX_ARRAY_SIZE 4000000000)) LIFETIME(0)""",
            "SELECT dictGet('ids', 'id', 0)",  # loads it
        )
        sizes: dict[str, dict[str, int]] = {}
        for key, size in self.rows("SELECT key, bitmapCardinality(bits) AS n FROM memory ORDER BY n DESC"):
            field, _, value = key.partition(":")
            sizes.setdefault(field, {})[value] = size
        return [*(form(self, sizes) for form in (Folded, Unfolded, Threaded)), ClickHouseScan(self)]


class ClickHouseScan(Scan):
    name = "ClickHouse, scan"
    unnest = "arrayJoin"

    def __init__(self, server: ClickHouse) -> None:
        self.server = server

    def rows(self, sql: str) -> Rows:
        return self.server.rows(sql)

    def has_any(self, field: str, values: Sequence[str]) -> str:
        if len(values) <= 5:
            return f"hasAny({field}, [{quoted(values)}])"
        return f"arrayExists(tag -> tag IN ({quoted(values)}), {field})"

    def sampling(self, query: Query, k: int) -> str:
        return f"{self.members(query)} ORDER BY rand() LIMIT {k}"

    def exporting(self, select: str, path: Path) -> str:
        return f"INSERT INTO FUNCTION file('{path}', TSVWithNames) {select}"


class Folded(Engine):
    """The query is one constant expression, which ClickHouse works out while it plans."""

    name = "ClickHouse, constants"
    argument = "{}"
    threads = 1

    def __init__(self, server: ClickHouse, sizes: dict[str, dict[str, int]]) -> None:
        self.session = server.session
        self.sizes = sizes  # of each field's values, largest first; the client knows them for free

    def select(self, sql: str, *settings: str) -> list[str]:
        text = f"SELECT {sql} SETTINGS {', '.join([f'max_threads = {self.threads}', *settings])}"
        return str(self.session.query(text, "TSVRaw").bytes().decode()).splitlines()

    def count(self, query: Query) -> Callable[[], int]:
        bits = self.bits(query)
        function, _, arguments = bits.partition("(")
        fused = function in ("bitmapAnd", "bitmapOr", "bitmapAndnot")
        sql = f"{function}Cardinality({arguments}" if fused else f"bitmapCardinality({bits})"
        return lambda: int(self.select(sql)[0])

    def sample(self, query: Query, k: int) -> Callable[[], Sequence[str]]:
        drawn = f"arraySlice(arrayPartialShuffle(bitmapToArray({self.bits(query)}), {k}), 1, {k})"
        return lambda: self.select(f"dictGet('ids', 'id', arrayJoin({drawn}))")

    def export(self, query: Query, path: Path) -> Callable[[], object]:
        ids = f"dictGet('ids', 'id', arrayJoin(bitmapToArray({self.bits(query)}))) AS id"
        return lambda: self.session.query(f"INSERT INTO FUNCTION file('{path}', TSVWithNames) SELECT {ids}")

    def count_each(self, scope: Query, field: str, values: Sequence[str]) -> Callable[[], dict[str, int]]:
        bits, terms = self.bits(scope), [(field, value) for value in values]
        return lambda: {value: count for _, value, count in self.counts(bits, terms)}

    def breakdown(self, query: Query, fields: Sequence[str]) -> Callable[[], Breakdown]:
        scope, field = self.bits(query), fields[0]
        if field not in TAGS:
            terms = [(name, value) for name in fields for value in self.sizes[name]]
            return lambda: commonest(self.counts(scope, terms), fields)
        ranked = [(field, value) for value in self.sizes[field]]

        def run() -> Breakdown:
            """The commonest values set a floor. A value with fewer people in all cannot reach the top."""
            rows = self.counts(scope, ranked[: 2 * TOP])
            floor, sizes = sorted(row[2] for row in rows)[-TOP], self.sizes[field]
            rest = takewhile(lambda term: sizes[term[1]] >= floor, islice(ranked, 2 * TOP, None))
            return commonest([*rows, *self.counts(scope, list(rest))], fields)

        return run

    def counts(self, scope: str, terms: Sequence[tuple[str, str]]) -> Rows:
        if not terms:
            return []
        keys = quoted(f"{field}:{value}" for field, value in terms)
        sql = f"""number, bitmapAndCardinality(joinGet('memory', 'bits', [{keys}][number + 1]), {scope})
            FROM numbers_mt({len(terms)})"""
        pairs = (line.split() for line in self.select(sql, f"max_block_size = {len(terms) // 8 + 1}"))
        return [(*terms[int(number)], int(count)) for number, count in pairs]

    def bits(self, query: Query) -> str:
        match query:
            case Or(clauses):
                return nested("bitmapOr", *map(self.bits, clauses))
            case And() | Not():
                clauses = query.clauses if isinstance(query, Group) else (query,)
                wanted = [self.bits(c) for c in clauses if not isinstance(c, Not)] or [self.get("everyone:")]
                unwanted = [self.bits(c.clause) for c in clauses if isinstance(c, Not)]
                return nested("bitmapAndnot", nested("bitmapAnd", *wanted), *unwanted)
            case InList(name):
                return self.get(f"list:{name}")
            case Condition(times=Test()):
                return f"(SELECT groupBitmapState(n) FROM ({event_rows(query)}))"
            case Condition(field, test, window=Test(values=(first, last))):
                return self.union(field, [f"{v}:{day}" for v in test.values for day in days(first, last)])
            case Condition("spend", Test("between", (low, high))):
                return nested("bitmapAndnot", self.at_most(cents(high)), self.at_most(cents(low) - 1))
            case Condition(field, Test("in", values)):
                return self.union(field, values)
        raise Unsupported

    def get(self, key: str) -> str:
        return f"joinGet('memory', 'bits', {self.argument.format(quoted([key]))})"

    def union(self, field: str, values: Sequence[str]) -> str:
        keys = [f"{field}:{value}" for value in values if value in self.sizes[field]] or ["nobody"]
        return nested("bitmapOr", *map(self.get, keys[::-1])) if len(keys) <= FEW else self.many(keys)

    def many(self, keys: Sequence[str]) -> str:
        each = f"arrayMap(key -> joinGet('memory', 'bits', key), {self.argument.format([*keys])})"
        return f"arrayReduce('groupBitmapOrState', {each})"

    def at_most(self, limit: int) -> str:
        if limit >= MOST_CENTS:
            raise Unsupported
        bits = self.get(f"spend:0:{limit % BASE}")
        for place in range(1, DIGITS):
            digit = limit // BASE**place % BASE
            bits = nested("bitmapAnd", bits, self.get(f"spend:{place}:{digit}"))
            if digit:
                bits = nested("bitmapOr", bits, self.get(f"spend:{place}:{digit - 1}"))
        return bits


class Unfolded(Folded):
    """Planning takes longer, but no large bitmap has to be kept as a constant."""

    name = "ClickHouse, columns"
    argument = "materialize({})"

    def counts(self, scope: str, terms: Sequence[tuple[str, str]]) -> Rows:
        return super().counts(f"(SELECT {scope})", terms)  # or it is worked out for each term


class Threaded(Folded):
    """Many values, and many counts, are shared between the cores."""

    name = "ClickHouse, threads"
    threads = os.cpu_count() or 1

    def many(self, keys: Sequence[str]) -> str:
        return f"""(SELECT groupBitmapOrState(joinGet('memory', 'bits', [{quoted(keys)}][number + 1]))
            FROM numbers_mt({len(keys)}) SETTINGS max_block_size = {len(keys) // 8 + 1})"""


def nested(function: str, *bitmaps: str) -> str:
    return reduce(lambda left, right: f"{function}({left}, {right})", bitmaps)


def cents(amount: str) -> int:
    return int(Decimal(amount) * 100)


def days(first: str, last: str) -> list[date]:
    start = date.fromisoformat(first)
    return [start + timedelta(n) for n in range((date.fromisoformat(last) - start).days + 1)]
