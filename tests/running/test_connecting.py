"""Follows docs/connecting.md word for word, but for the ports, and kills a source at each step."""

import json
import os
import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.running.installation import PROGRAM, ROOT, Installation, eventually, free_port, need

DYING = """
import os, sys
from audience_site import cli
cli.set_up()
from audience_site.connections.sources import running
step = {step}
{step} = lambda *arguments, **named: (step(*arguments, **named), os.kill(os.getpid(), 9))
cli.load("source").run_from_argv(["meeseeks", "source", "run", "orders"])
"""
STEPS = ["running.columns_of", "running._Run._mark", "running.sources.import_file", "running.lasting_options"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Installation(tmp_path_factory.mktemp("guide"))
    site.up("--no-demo")
    yield site
    site.stop()


def test_the_guide_leads_from_a_database_to_a_webhook(site):
    need("curl")
    guide = (ROOT / "docs/connecting.md").read_text()
    guide = guide.replace("localhost:8000", f"127.0.0.1:{site.port}").replace("9000", str(free_port()))
    path = {"PATH": f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}", "no_proxy": "*"}
    options = {"cwd": site.folder, "env": site.environment | path}
    printed = site.folder / "printed"
    with printed.open("w") as output:
        for language, code in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", guide):
            if language == "python":
                site.started.append(subprocess.Popen([sys.executable, "-c", code], stdout=output, **options))
            else:
                subprocess.run(["sh", "-ec", code], check=True, **options)
    eventually(lambda: printed.read_text().count("\n") == 2)
    heard = [json.loads(line) for line in printed.read_text().splitlines()]
    assert [({each["id"]: each["email"] for each in one["added"]}, one["removed"]) for one in heard] == [
        ({"u1": "ada@example.com", "u2": "bo@example.com"}, []),
        ({}, [{"id": "u2"}]),
    ]


def test_a_source_that_is_killed_at_each_step_loses_and_doubles_nothing(site):
    """With `--same-day add`, a file that was taken twice would be counted twice."""
    for number, amount in enumerate([1, 10, 100]):
        (path := site.folder / f"{number}.csv").write_text(f"id,day,sum\na,2026-01-01,{amount}\n")
        os.utime(path, (number, number))
    events = "--dataset", "sales", "--events", "orders:time=day,amount=sum", "--same-day", "add"
    site.output("source", "add", "orders", f"file://{site.folder}/*.csv", *events)
    for step in STEPS:
        assert (
            subprocess.run([sys.executable, "-c", DYING.format(step=step)], env=site.environment).returncode
            == -9
        )
        with closing(sqlite3.connect(site.home / "site.sqlite3", 30)) as database, database:
            database.execute("UPDATE jobs_job SET heartbeat = '2000-01-01' WHERE title LIKE '%orders%'")
    assert re.findall(r"\d\.csv", site.output("source", "run", "orders")) == ["2.csv"]
    assert site.output("count", "total(orders) = 111", "--dataset", "sales").strip() == "1"
