"""Follows docs/connecting.md word for word, but for the ports."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.running.installation import PROGRAM, ROOT, Installation, eventually, free_port, need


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
