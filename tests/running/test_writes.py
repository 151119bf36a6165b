"""A running site while its dataset is held, and while clients stall or give up."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import polars as pl
import pytest

import meeseeks_core as mc
from audience_site.platform import limits
from meeseeks_core.storage import keys
from tests.running.installation import Installation, Visitor, eventually

PASSWORD = "writes-7d2f-x"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Installation(
        tmp_path_factory.mktemp("writes"), MEESEEKS_ADMIN_PASSWORD=PASSWORD, MEESEEKS_WEB_PROCESSES="1"
    )
    try:
        site.up("--no-demo")
        site.token = site.output("token", "admin").strip()
        with mc.Store(site.output("shards").split()) as site.store:
            site.db = site.store.open("people", spec={"consent": "category"})
            notes = pl.DataFrame({"id": range(150_001)}).with_columns(note=pl.lit("x" * 60))
            site.store.open("large", spec={"note": "text"}).index_many(notes)
            yield site
    finally:
        site.stop()


def send(site, body, **headers):
    connection = HTTPConnection("127.0.0.1", site.port, timeout=60)
    headers["Authorization"] = f"Bearer {site.token}"
    connection.request("PATCH", "/api/datasets/people/profiles", body, headers)
    return closing(connection)


def consent(id, answer):
    return json.dumps({"profiles": [{"id": id, "consent": answer}]}).encode()


def write(site, body):
    with send(site, body) as connection:
        response = connection.getresponse()
        return response.status, response.headers["Retry-After"]


def in_line(site):
    return site.store.catalog.shards.home.call("LLEN", keys.line("people"))


def test_small_writes_at_once_all_succeed(site):
    assert write(site, consent("first", "yes")) == (200, None)
    with ThreadPoolExecutor(16) as threads:
        statuses = set(threads.map(lambda n: write(site, consent(n, "many"))[0], range(32)))
    assert (statuses, site.db.count("consent = many")) == ({200}, 32)


def test_a_write_that_its_client_gave_up_on_is_not_made(site):
    with site.db.transaction(), send(site, consent("gone", "yes")):
        eventually(lambda: in_line(site) == 2)
    assert write(site, consent("later", "no")) == (200, None)
    assert site.db.fetch("gone") is None


def test_writes_behind_a_long_one_are_refused_and_never_land(site):
    with ThreadPoolExecutor(24) as threads, site.db.transaction():
        assert set(threads.map(lambda n: write(site, consent(n, "late")), range(24))) == {(503, "2")}
        assert site.is_healthy()
    assert write(site, consent("later", "no")) == (200, None)
    assert site.db.count("consent = late") == 0


def test_a_chunked_body_is_read_up_to_the_limit(site):
    body = consent("chunked", "yes")
    assert write(site, iter([body[:9], body[9:]]))[0] == 200
    assert site.db.fetch("chunked")["consent"] == "yes"
    assert write(site, iter([body, b" " * (limits.REQUEST_BYTES + 1 - len(body))]))[0] == 413


def test_neither_waiting_imports_nor_stalled_downloads_hold_up_others(site):
    admin = Visitor(site.port).sign_in(PASSWORD)

    def statuses():
        return [status for (status,) in site.rows("SELECT status FROM jobs_job ORDER BY id")]

    for number, answer in enumerate(["yes", "no"], 1):
        admin.upload("/imports/new/", f"id,consent\nimported,{answer}\n".encode(), dataset="people")
        admin.post(f"/imports/{number}/choose/", id_column="id", standard_missing="on")
    eventually(lambda: statuses() == ["done"] * 2)
    no_rule = {"about-0": "consent", "consent-0": "none", "channel-0": ""}
    with site.db.transaction():
        for number in (1, 2):
            admin.post(f"/imports/{number}/apply/", check=number, **no_rule)
            eventually(lambda: in_line(site) == number + 1)  # noqa: B023
        _, export = admin.call(site.token, "large/exports", {"query": None, "fields": ["note"]})
        eventually(lambda: statuses()[2:] == ["running", "running", "done"])
    eventually(lambda: statuses() == ["done"] * 5)
    assert site.db.fetch("imported")["consent"] == "no"

    with ExitStack() as stack:
        for _ in range(20):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", site.port), timeout=30))
            client.sendall(
                f"GET /api/datasets/large/exports/{export['id']}/files/0 HTTP/1.1\r\n"
                f"Host: localhost\r\nAuthorization: Bearer {site.token}\r\n\r\n".encode()
            )
            assert client.recv(12) == b"HTTP/1.1 200"
        assert site.is_healthy()
