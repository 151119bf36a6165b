"""The product as a package, with only its run-time dependencies, away from the checkout."""

import re
import subprocess
import sys

import pytest

from tests.running.installation import ROOT, Visitor, need


def uv(*arguments):
    subprocess.run([need("uv"), "--quiet", *map(str, arguments)], check=True)


def check_pages(site):
    visitor = Visitor(site.port).sign_in("a first password")
    assets = re.findall(r'"(/static/[^"]+)"', visitor.get("/")[1])
    assert {visitor.get(asset)[0] for asset in assets} == {200}
    assert visitor.size("demo", "everyone") == 200_000
    assert "a first password" not in site.log.read_text()
    assert "Traceback" not in site.log.read_text()


def test_it_runs_from_a_wheel_and_installs_from_a_git_url(tmp_path, install):
    venv = tmp_path / "venv"
    pip_install = ["pip", "install", "--python", venv, "--constraints", ROOT / "constraints.txt"]
    site = install(
        program=venv / "bin/meeseeks", MEESEEKS_ADMIN_PASSWORD="a first password", PYTHONDONTWRITEBYTECODE=""
    )
    uv("venv", "--python", sys.executable, venv)
    uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
    uv(*pip_install, *tmp_path.glob("*.whl"))
    site.up()
    check_pages(site)
    site.stop()

    if not (ROOT / ".git").exists():
        pytest.skip("The wheel works, but this is not a git checkout.")
    uv("pip", "uninstall", "--python", venv, "meeseeks")
    uv(*pip_install, f"git+{ROOT.as_uri()}")
    assert "Start everything" in site.output("--help")  # which loads every command
    [package] = venv.glob("lib/*/site-packages/audience_site")
    assert (package / "templates/base.html").exists()
    assert (package / "static/vendor/inter/LICENSE").exists()
