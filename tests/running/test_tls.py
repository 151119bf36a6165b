"""Shards, the feed and jobs over TLS, with a certificate made here."""

import json
import subprocess
import sys

import pytest

import meeseeks_core as mc
from tests.running.installation import PEOPLE, ROOT, eventually, free_port, need

HOST = "127.0.0.1"


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """With its key."""
    path = tmp_path_factory.mktemp("tls") / "redis.pem"
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:{HOST}"
    command = [need("openssl"), *request.split(), "-keyout", path, "-out", path]
    subprocess.run(command, check=True, capture_output=True)
    return path


@pytest.fixture
def start_tls(start_server, certificate):
    def start(*options):
        port = free_port()
        files = [word for name in ("cert", "key", "ca-cert") for word in (f"--tls-{name}-file", certificate)]
        listening = ["--bind", HOST, "--tls-port", str(port), "--tls-auth-clients", "no"]
        server = start_server(*listening, *files, *options)
        server.port, server.url = port, f"rediss://{HOST}:{port}?ssl_ca_certs={certificate}"
        return server

    return start


def test_the_library_works_over_tls_and_outlasts_a_restart(start_tls):
    servers = [start_tls(), start_tls()]
    with mc.connect([each.url for each in servers], spec={"plan": "category"}, cache_bytes=0) as db:
        db.index_many({"id": number, "plan": f"p{number % 2}"} for number in range(20_000))
        for server in servers:
            server.kill()
            server.start()
        assert sorted(map(int, db.ids("plan = p0"))) == list(range(0, 20_000, 2))


def test_a_cluster_works_over_tls(start_tls):
    buses = [free_port(), free_port()]
    options = ["--cluster-enabled", "yes", "--tls-cluster", "yes", "--cluster-port"]
    first, second = nodes = [start_tls(*options, str(bus)) for bus in buses]
    first.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 8191)
    second.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
    first.client.execute_command("CLUSTER", "MEET", HOST, second.port, buses[1])
    eventually(lambda: all(node.client.cluster("info")["cluster_state"] == "ok" for node in nodes))
    with mc.connect([first.url.replace("rediss", "rediss+cluster")], spec={"plan": "category"}) as db:
        for number in range(20):
            db.index({"id": number, "plan": "gold"})
        assert db.count("plan = gold") == 20
    assert all(node.client.dbsize() for node in nodes)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda url: url.partition("?")[0], "self.signed certificate"),
        (lambda url: url.replace(HOST, "localhost"), "Hostname mismatch"),
        (lambda url: f"{url}.gone", "No such file"),
    ],
)
def test_a_server_that_cannot_be_trusted_is_refused(start_tls, spoil, cause):
    url = spoil(start_tls().url)
    with pytest.raises(mc.ShardUnavailable, match=cause):
        mc.connect([url], spec={"plan": "category"})
    with pytest.raises(mc.ShardUnavailable, match=cause), mc.Queues(url) as queues:
        queues.push("jobs", "a")


def test_jobs_and_the_feed_work_over_tls(start_tls, install):
    shard, jobs = start_tls(), start_tls()
    site = install(PYTHONPATH=str(ROOT), MEESEEKS_SHARDS=shard.url, MEESEEKS_JOBS_URL=jobs.url)
    site.up("--no-demo")
    (site.folder / "people.csv").write_text(PEOPLE)
    site.output("import", "people.csv")
    subprocess.run([sys.executable, "-m", "tests.running.slow_jobs", "add_person"], env=site.environment)
    jobs.client.rpush("meeseeks:feed:people", json.dumps({"op": "delete", "id": "u1"}))
    with mc.connect([shard.url], "people") as db:
        eventually(lambda: sorted(db.ids()) == ["job1", "u2", "u3"])
    assert site.is_healthy()
    assert "Traceback" not in site.log.read_text()
