"""Shards, the feed and jobs over TLS, with a certificate made here."""

import json
import re
import subprocess
import sys

import pytest

import meeseeks_core as mc
from tests.running.installation import PEOPLE, ROOT, eventually, free_port, need

HOST = "127.0.0.1"


def make_certificate(path, names):
    """With its key."""
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={path.stem} -addext subjectAltName={names}"
    command = [need("openssl"), *request.split(), "-keyout", path, "-out", path]
    subprocess.run(command, check=True, capture_output=True)
    return path


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls") / "redis.pem", f"IP:{HOST}")


@pytest.fixture
def start_tls(start_server, certificate):
    def start(*options, certificate=certificate, trusted=certificate):
        port = free_port()
        files = ["--tls-cert-file", certificate, "--tls-key-file", certificate, "--tls-ca-cert-file", trusted]
        listening = ["--bind", HOST, "--tls-port", str(port), "--tls-auth-clients", "no"]
        server = start_server(*listening, *files, *options)
        server.port, server.url = port, f"rediss://{HOST}:{port}?ssl_ca_certs={trusted}"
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


@pytest.mark.parametrize(
    ("given", "second_is_for", "announced", "is_trusted"),
    [
        (HOST, f"IP:{HOST}", "", True),
        ("localhost", "DNS:localhost", "", True),
        ("localhost", "DNS:two.example.com", "two.example.com", True),
        ("localhost", "DNS:other.example.com", "two.example.com", False),
    ],
)
def test_a_cluster_works_over_tls(start_tls, tmp_path, given, second_is_for, announced, is_trusted):
    buses, trusted = [free_port(), free_port()], tmp_path / "both.pem"
    one = make_certificate(tmp_path / "one.pem", f"{'IP' if given == HOST else 'DNS'}:{given}")
    two = make_certificate(tmp_path / "two.pem", second_is_for)
    trusted.write_text(one.read_text() + two.read_text())
    options = ["--cluster-enabled", "yes", "--tls-cluster", "yes", "--cluster-port"]
    first, second = nodes = [
        start_tls(*options, str(bus), certificate=certificate, trusted=trusted)
        for bus, certificate in zip(buses, (one, two), strict=True)
    ]
    second.client.config_set("cluster-announce-hostname", announced)
    first.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 8191)
    second.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
    first.client.execute_command("CLUSTER", "MEET", HOST, second.port, buses[1])
    eventually(lambda: all(node.client.cluster("info")["cluster_state"] == "ok" for node in nodes))
    eventually(lambda: announced in str(first.client.execute_command("CLUSTER", "NODES")))
    url = first.url.replace("rediss", "rediss+cluster").replace(HOST, given)
    if not is_trusted:
        with pytest.raises(mc.ShardUnavailable, match="certificate is not valid for"):
            mc.probe_shard(url)
        return
    with mc.connect([url], spec={"plan": "category"}) as db:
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


def restrict(server, user):
    """To the manual's rule for this user."""
    [rule] = re.findall(rf"^ACL SETUSER {user} .*", (ROOT / "docs/admin.md").read_text(), re.MULTILINE)
    server.client.execute_command(*rule.split())
    server.url = server.url.replace("//", f"//{user}:PASSWORD@", 1)
    return server


def test_the_product_works_as_on_managed_servers_with_tls_and_narrow_acls(start_tls, install):
    shard, jobs = restrict(start_tls(), "shard"), restrict(start_tls(), "jobs")
    site = install(PYTHONPATH=str(ROOT), MEESEEKS_SHARDS=shard.url, MEESEEKS_JOBS_URL=jobs.url)
    site.up("--no-demo")
    (site.folder / "people.csv").write_text(PEOPLE)
    site.output("import", "people.csv")
    subprocess.run([sys.executable, "-m", "tests.running.slow_jobs", "add_person"], env=site.environment)
    jobs.client.rpush("meeseeks:feed:people", json.dumps({"op": "delete", "id": "u1"}))
    with mc.connect([shard.url], "people") as db:
        eventually(lambda: sorted(db.ids()) == ["job1", "u2", "u3"])
    site.output("erase", "u2", "--dataset", "people")
    site.output("check")
    assert site.is_healthy()
    assert shard.client.acl_log() + jobs.client.acl_log() == []
    assert "Traceback" not in site.log.read_text()
