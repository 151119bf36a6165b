"""The product as a package, with only its run-time dependencies, away from the checkout."""

import re
import subprocess
import sys

import pytest

from tests.running.installation import ROOT, Visitor, need


def uv(*arguments):
    subprocess.run([need("uv"), "--quiet", *map(str, arguments)], check=True)


def wheel(folder):
    uv("build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("This is not a git checkout.")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize(("source", "options"), [(wheel, []), (git_url, ["--no-demo"])])
def test_it_runs_from_a_package(tmp_path, install, source, options):
    venv, pins = tmp_path / "venv", ["--constraints", ROOT / "constraints.txt"]
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, "--compile-bytecode", *pins, source(tmp_path))
    site = install(program=venv / "bin/meeseeks", MEESEEKS_ADMIN_PASSWORD="a first password")
    site.up(*options)

    visitor = Visitor(site.port).sign_in("a first password")
    assets = re.findall(r'"(/static/[^"]+)"', visitor.get("/")[1])
    assert {visitor.get(asset)[0] for asset in assets} == {200}
    if "--no-demo" not in options:
        assert visitor.size("demo", "everyone") == 200_000
    assert "a first password" not in site.log.read_text()
    assert "Traceback" not in site.log.read_text()
