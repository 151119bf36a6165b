"""What is fetched from real databases, a folder and a bucket."""

import json
import os
import sys
from datetime import UTC, date, datetime

import pytest

import meeseeks_core as mc
from meeseeks_core import sources
from meeseeks_core.sources.fetching import folders
from tests import databases

PROGRAMS = {"postgresql": "initdb", "mariadb": "mariadb-install-db"}


@pytest.fixture(scope="module", params=["postgresql", "mariadb", "sqlite"])
def shop(request):
    if (program := PROGRAMS.get(request.param)) and not databases.find(program):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    with getattr(databases, request.param)() as database:
        yield database


class Reader:
    def __init__(self, url, query="", cursor="", **options):
        self.origin, self.position = sources.open_origin(url, query, cursor), {}
        self.options = sources.Options.of(options)

    def new(self):
        """The first cell of each new row."""
        cells = []
        for delivery in self.origin.deliveries(self.position, self.options):
            self.position = json.loads(json.dumps(delivery.position))
            for batch in (
                sources.open_table(delivery.content, self.options).batches() if delivery.content else ()
            ):
                cells.extend(next(iter(batch.cells.values())))
        return " ".join(sorted(cells))


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        ("timestamp(6)", "'2026-01-01 10:00:00.000001'", "'2026-01-01 10:00:00.000002'"),
        ("bigint", 2**60, 2**60 + 1),
        ("varchar(9)", "'a''%'", "'b'"),
    ],
)
def test_a_cursor_misses_no_row_and_then_rests(shop, kind, first, second):
    shop.run("DROP TABLE IF EXISTS changes")
    shop.run(f"CREATE TABLE changes (id varchar(9), at {kind} NULL)")
    reader = Reader(shop.url, "SELECT * FROM changes WHERE id NOT LIKE 'z%' -- all of them\n;", "AT")
    assert reader.new() == ""
    for id, at, read in [("a", first, "a"), ("b", first, "a b"), ("c", second, "c"), ("d", "NULL", "c d")]:
        shop.run(f"INSERT INTO changes VALUES ('{id}', {at})")
        assert (reader.new(), reader.new()) == (read, "")


def test_a_date_far_ahead_hides_no_later_row(shop):
    shop.run("CREATE TABLE dated (id int, at date)")
    shop.run("INSERT INTO dated VALUES (1, '2026-01-01'), (2, '9999-01-01')")
    reader = Reader(shop.url, "SELECT * FROM dated", "at")
    reader.new()
    shop.run("INSERT INTO dated VALUES (3, '2026-01-02')")
    assert reader.new() == "2 3"


def test_an_orders_lines_come_together(shop):
    shop.run("CREATE TABLE sold (line int, at date)")
    shop.run("INSERT INTO sold VALUES (1, '2026-01-01'), (2, '2026-01-02')")
    reader = Reader(shop.url, "SELECT * FROM sold", "line", events={"orders": {"time": "at"}})
    reader.new()
    shop.run("INSERT INTO sold VALUES (3, '2026-01-02')")
    assert reader.new() == "2 3"


def test_values_keep_their_types(shop, connect):
    scheme = shop.url.partition(":")[0]
    odd, value, read = {
        "postgresql": ("uuid", f"'{'a' * 32}'", "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"),
        "mysql": ("enum('s', 'm')", "'m'", "m"),
        "sqlite": ("blob", "x'beef'", "beef"),
    }[scheme]
    never = {"postgresql": "'infinity'", "mysql": "'0000-00-00'", "sqlite": "NULL"}[scheme]
    shop.run(
        f"CREATE TABLE typed (id bigint, spent numeric(9, 3), born date, seen timestamp NULL, odd {odd})"
    )
    shop.run(f"INSERT INTO typed VALUES ({2**62 + 1}, 1.234, '1990-02-03', '2026-01-02 03:04:05', {value})")
    shop.run(f"INSERT INTO typed VALUES (2, NULL, {never}, {never}, NULL)")
    origin, db = sources.open_origin(shop.url, "SELECT * FROM typed"), connect()
    report = sources.import_file(db, origin.sample().content, **origin.defaults)
    assert report.created == 2
    assert tuple(db.fetch(str(2**62 + 1)).values())[1:] == (
        1.234,
        date(1990, 2, 3),
        datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC),
        read,
    )


def test_a_query_cannot_write(shop):
    shop.run("CREATE TABLE kept (id int)")
    shop.run("INSERT INTO kept VALUES (1)")
    queries = {"DELETE FROM kept RETURNING id": "(?i)syntax"}
    if not shop.url.startswith("sqlite"):
        shop.run("CREATE SEQUENCE counter")
        name = "counter" if shop.url.startswith("mysql") else "'counter'"
        queries[f"SELECT nextval({name}) AS id"] = "(?i)read.only"
    for query, problem in queries.items():
        with pytest.raises(sources.SourceFailed, match=problem):
            Reader(shop.url, query).new()
    assert Reader(shop.url, "SELECT * FROM kept").new() == "1"


def test_failures_name_their_cause_and_no_password(shop, monkeypatch):
    with pytest.raises(mc.BadInput, match='Did you mean "id"'):
        Reader(shop.url, "SELECT 1 AS id", "idd").new()
    with pytest.raises(
        sources.SourceFailed, match=r"authentication failed|Access denied|unable to open"
    ) as failure:
        Reader(shop.url.replace("s3cret", "wr0ng").replace(".db", ".none"), "SELECT 1").new()
    assert "wr0ng" not in str(failure.value)
    if shop.url.startswith("mysql"):
        monkeypatch.setitem(sys.modules, "pymysql", None)
        with pytest.raises(sources.SourceFailed, match=r"pip install \"\.\[mysql\]"):
            Reader(shop.url, "SELECT 1").new()


def test_a_query_that_fails_midway_delivers_nothing(shop):
    if not shop.url.startswith("postgresql"):
        pytest.skip("Only PostgreSQL fails to divide by zero")
    with pytest.raises(sources.SourceFailed, match="division by zero"):
        Reader(shop.url, "SELECT 1 / (n - 90000), repeat('x', 300) FROM generate_series(1, 90000) AS n").new()


@pytest.fixture(params=["file", "s3"])
def folder(request, tmp_path, monkeypatch):
    """Its address, and a way to put a file in it."""
    monkeypatch.setattr(folders, "QUIET_SECONDS", 0)
    if request.param == "file":
        yield f"file://{tmp_path}/in-*", lambda name, text: (tmp_path / name).write_text(text)
        return
    from moto.server import ThreadedMotoServer
    from obstore.store import S3Store
    from urllib3 import request as http

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    http("PUT", f"{endpoint}/shop")
    login = {"access_key_id": "key", "secret_access_key": "se/cret"}
    bucket = S3Store("shop", endpoint=endpoint, client_options={"allow_http": True}, **login)
    yield (
        f"s3://key:se/cret@shop/drop/in-*?endpoint={endpoint}",
        lambda name, text: bucket.put(f"drop/{name}", text.encode()),
    )
    server.stop()


def test_each_file_is_taken_once(folder):
    url, put = folder
    reader = Reader(url)
    for name, id in [("in-1.csv", "a"), ("in-2.csv", "b"), ("in-3.csv.part", "x"), ("out.csv", "x")]:
        put(name, f"id,city\n{id},Oslo\n")
    assert (reader.new(), reader.new()) == ("a b", "")
    put("in-1.csv", "id,city\na,Oslo\n")
    put("in-2.csv", "id,city\nc,Oslo\n")
    assert (reader.new(), reader.new()) == ("c", "")


def test_a_file_that_is_still_growing_waits(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "QUIET_SECONDS", 0.2)
    path, reader = tmp_path / "in.csv", Reader(f"file://{tmp_path}/*.csv")
    path.write_text("id,city\na,Os")
    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(folders.time, "sleep", lambda _: path.write_text("id,city\na,Oslo\nb,Rome\n"))
        assert reader.new() == ""
    assert reader.new() == "a b"


def test_postgresqls_money_is_not_read_in_cents(shop):
    if not shop.url.startswith("postgresql"):
        pytest.skip("Only PostgreSQL has the type")
    assert Reader(shop.url, "SELECT 12.5::money AS price").new() == "12.50"
