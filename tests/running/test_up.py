import json
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import redis

import meeseeks_core as mc
from audience_site.platform import limits
from tests.running.installation import PEOPLE, ROOT, Installation, Visitor, eventually, is_alive


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One first start, on a home too long for a socket's path, with a small dataset."""
    folder = tmp_path_factory.mktemp("up") / ("a long name" * 8)
    folder.mkdir()
    site = Installation(folder, PYTHONPATH=str(ROOT))
    try:
        site.process = site.up("--no-demo")
        site.password = re.search(r"with the password (\S+)", site.log.read_text())[1]
        (folder / "people.csv").write_text(PEOPLE)
        site.output("import", "people.csv")
        yield site
    finally:
        site.stop()


def start_job(site, name):
    command = [sys.executable, "-m", "tests.running.slow_jobs", name]
    return int(subprocess.check_output(command, env=site.environment))


def job(site, pk):
    return site.rows("SELECT status, note, error FROM jobs_job WHERE id = ?", pk)[0]


def test_the_first_start_is_private_and_says_how_to_sign_in(site):
    assert site.is_healthy()
    assert Visitor(site.port).sign_in(site.password).size("people", "city = Oslo") == 2
    assert site.home.stat().st_mode & 0o077 == 0
    assert (site.home / "secret-key").stat().st_mode & 0o077 == 0
    family = site.process.children(recursive=True)
    listening = {c.laddr for each in family for c in each.net_connections("tcp") if c.status == "LISTEN"}
    assert listening == {("127.0.0.1", site.port)}


def test_a_dataset_made_through_the_library_is_counted_and_fed(site):
    with mc.connect(site.output("shards").split(), "pets", spec={"kind": "category"}) as db:
        db.index({"id": "p1", "kind": "cat"})
        assert site.output("count", "kind = cat", "--dataset", "pets") == "1\n"
        with redis.Redis.from_url(site.output("feed-url").strip()) as feed:
            feed.rpush("meeseeks:feed:pets", json.dumps({"op": "delete", "id": "p1"}))
        eventually(lambda: db.count() == 0)


def test_a_link_may_hold_a_long_query_but_not_an_endless_one(site):
    visitor = Visitor(site.port).sign_in(site.password)
    assert visitor.size("people", f"city in (Oslo, {'x' * 20_000})") == 2
    assert visitor.get("/healthz?" + "x" * limits.ADDRESS_BYTES)[0] in (400, 414)


def test_a_failure_is_one_line(site):
    result = site.run("count", "citty = Oslo", "--dataset", "people")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr == 'Error: There is no field "citty". Did you mean "city"?\n'


def test_it_refuses_to_run_twice_on_one_home(site):
    result = site.run("up", "--port", 0, timeout=60)
    assert result.returncode == 1
    assert "already running" in result.stderr


@pytest.mark.parametrize("victim", ["the job's process", "its worker"])
def test_a_job_whose_process_is_killed_fails_and_the_next_one_runs(site, victim):
    pk = start_job(site, "forever")
    process = psutil.Process(int(eventually(lambda: job(site, pk)[1]).split()[1]))
    (process.parent() if victim == "its worker" else process).kill()
    eventually(lambda: job(site, pk)[0] == "failed" and not is_alive(process))
    assert "stopped before it finished" in job(site, pk)[2]

    pk = start_job(site, "add_person")
    eventually(lambda: job(site, pk)[0] == "done")


def test_every_child_is_started_again(site):
    eventually(lambda: len([each for each in site.process.children() if is_alive(each)]) == 8)
    family = site.process.children(recursive=True)
    for child in site.process.children():
        child.kill()
    eventually(lambda: not any(map(is_alive, family)))
    eventually(site.is_healthy)
    assert Visitor(site.port).sign_in(site.password).size("people", "city = Oslo") == 2
    pk = start_job(site, "add_person")
    eventually(lambda: job(site, pk)[0] == "done")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_nothing_is_left_behind_and_nothing_is_lost(site, ending):
    pk = start_job(site, "forever")
    eventually(lambda: job(site, pk)[0] == "running")
    family = site.process.children(recursive=True)
    site.process.send_signal(ending)
    assert site.process.wait(30) == (0 if ending == signal.SIGTERM else -ending)
    eventually(lambda: not any(map(is_alive, family)), seconds=10)
    assert job(site, pk)[0] == "failed"
    assert "meeseeks up" in site.run("count", "everyone", "--dataset", "people").stderr

    site.process = site.up()
    assert site.password not in site.log.read_text()
    visitor = Visitor(site.port).sign_in(site.password)
    assert visitor.size("people", "city = Oslo") == 2
    assert visitor.get("/d/demo/audiences/")[0] == 404


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_it_outlives_a_full_disk_under_its_output_and_a_locale_that_is_not_installed(install):
    site = install(LC_ALL="xx_XX.UTF-8")
    site.log = Path("/dev/full")
    process = site.launch("up", "--no-demo", "--port", site.port)
    eventually(lambda: process.poll() is not None or site.is_healthy())
    for _ in range(2):  # the second is started again only if it has outlived saying so of the first
        [shard] = [each for each in process.children() if "shard-1" in " ".join(each.cmdline())]
        shard.kill()
        eventually(
            lambda shard=shard: process.poll() is not None or (not is_alive(shard) and site.is_healthy())
        )
        assert process.poll() is None


def test_a_redis_that_is_too_old_is_refused_with_what_to_install(install, tmp_path):
    old = tmp_path / "redis-server"
    old.write_text("#!/bin/sh\necho 'Redis server v=6.0.16 sha=00000000:0 malloc=jemalloc-5.2.1 bits=64'\n")
    old.chmod(0o755)
    result = install(PATH=str(tmp_path)).run("up", "--port", 0, timeout=60)
    assert result.returncode == 1
    assert "is version 6.0.16. Install Redis 7 or later" in result.stderr


def test_a_taken_port_is_named(install):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = install().run("up", "--port", port, timeout=60)
    assert result.returncode == 1
    assert f"Cannot listen on port {port}" in result.stderr


@pytest.mark.parametrize(
    ("variables", "arguments", "message"),
    [
        ({"PATH": ""}, ["up"], "redis-server is not on the PATH"),
        ({"MEESEEKS_CACHE_MB": "lots"}, ["shards"], "MEESEEKS_CACHE_MB must be a whole number"),
        ({"DATABASE_URL": "nosuch://me:s3cret@db/x"}, ["shards"], "DATABASE_URL must be like"),
        ({}, ["count", "everyone"], "meeseeks up"),
        ({}, ["cuont"], 'Did you mean "count"?'),
    ],
)
def test_a_mistake_in_setting_up_gets_one_line(install, variables, arguments, message):
    result = install(**variables).run(*arguments, timeout=60)
    assert result.returncode == 1
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert "s3cret" not in result.stderr


def test_a_mistyped_first_shard_is_not_kept(install, tmp_path, urls):
    assert "gone" in install(MEESEEKS_SHARDS=f"unix://{tmp_path}/gone").run("setup").stderr
    site = install(MEESEEKS_SHARDS=urls[0])
    site.output("setup")
    assert site.output("shards").split() == urls[:1]
