"""docker-compose.yml's own commands and settings, run as plain processes against PostgreSQL."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

import psycopg
import pytest
import redis
import yaml

from tests.running.installation import PEOPLE, ROOT, Visitor, eventually, free_port, need

SECRETS = {"POSTGRES_PASSWORD": "pg-7f3a", "REDIS_PASSWORD": "rd-91c2", "MEESEEKS_ADMIN_PASSWORD": "ad-55e0"}
HOST = "audiences.example.com"


def compose_config(**variables):
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"{name}={value}\n" for name, value in variables.items())
        file.flush()
        command = [need("docker-compose"), "--env-file", file.name, "config"]
        return subprocess.run(
            command, cwd=ROOT, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True
        )


@pytest.fixture(scope="module")
def services():
    result = compose_config(**SECRETS, MEESEEKS_URL=f"https://{HOST}", MEESEEKS_METRICS_TOKEN="mt-0b8d")
    assert result.returncode == 0, result.stderr
    return yaml.safe_load(result.stdout)["services"]


@pytest.mark.parametrize("secret", SECRETS)
def test_no_secret_has_a_default(secret):
    result = compose_config(**SECRETS | {secret: ""})
    assert result.returncode != 0
    assert result.stderr.strip().endswith(f"set {secret} in .env")


def test_only_the_site_is_published_and_all_data_is_on_volumes(services):
    assert [name for name, service in services.items() if "ports" in service] == ["web"]
    assert all(service["volumes"] for service in services.values())


@pytest.fixture
def postgres_port(services):
    programs = Path(need("initdb", os.pathsep.join(map(str, Path("/usr/lib/postgresql").glob("*/bin")))))
    variables, port = services["postgres"]["environment"], free_port()
    folder = Path(tempfile.mkdtemp())
    owner = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL refuses to run as root
    if owner:
        shutil.chown(folder, **owner)
    (folder / "password").write_text(variables["POSTGRES_PASSWORD"])
    (folder / "password").chmod(0o644)

    def run(program, *arguments):
        environment = os.environ | {"PGPASSWORD": variables["POSTGRES_PASSWORD"]}
        command = [programs.resolve().with_name(program), *arguments]
        subprocess.run(command, cwd=folder, env=environment, check=True, stdout=subprocess.DEVNULL, **owner)

    user = variables["POSTGRES_USER"]
    run("initdb", "-D", "data", "-U", user, "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "-N")
    run("pg_ctl", "-D", "data", "-o", f"-p {port} -h 127.0.0.1 -k {folder}", "-l", "log", "start")
    try:
        run("createdb", "-h", "127.0.0.1", "-p", str(port), "-U", user, user)
        yield port
    finally:
        run("pg_ctl", "-D", "data", "-m", "immediate", "stop")
        shutil.rmtree(folder)


@pytest.fixture
def redis_ports(services, tmp_path):
    ports = {
        name: free_port() for name, each in services.items() if each.get("image", "").startswith("redis")
    }
    processes = []
    for name, port in ports.items():
        (tmp_path / name).mkdir()
        command = [*services[name]["command"], "--port", str(port), "--bind", "127.0.0.1"]
        processes.append(subprocess.Popen(command, cwd=tmp_path / name, stdout=subprocess.DEVNULL))
    try:
        for port in ports.values():
            assert redis.Redis("127.0.0.1", port, password=SECRETS["REDIS_PASSWORD"]).ping()
        yield ports
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def site(services, postgres_port, redis_ports, install):
    ports = redis_ports | {"postgres": postgres_port}
    variables = {
        name: re.sub(r"@([\w-]+):\d+", lambda host: f"@127.0.0.1:{ports[host[1]]}", value)
        for name, value in services["web"]["environment"].items()
    }
    site = install(PYTHONPATH=str(ROOT), **variables)
    site.output(*services["setup"]["command"][1:])
    for name in ("web", "worker", "feed", "clock"):
        site.launch(
            *(w.replace("0.0.0.0:8000", f"127.0.0.1:{site.port}") for w in services[name]["command"][1:])
        )
    eventually(site.is_healthy)
    return site


class ThroughProxy(Visitor):
    """Sends what a TLS proxy would pass on from a browser."""

    def __init__(self, port):
        self.port, self.jar = port, {}

    def get(self, path, data=None):
        headers = {"Host": HOST, "X-Forwarded-Proto": "https", "Origin": f"https://{HOST}"}
        headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in self.jar.items())
        headers["Content-Type"] = "application/x-www-form-urlencoded"
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=30)) as connection:
            connection.request("POST" if data else "GET", path, data, headers)
            response = connection.getresponse()
            for cookie in response.headers.get_all("Set-Cookie", []):
                assert "Secure" in cookie
                self.jar.update([cookie.partition(";")[0].split("=", 1)])
            if response.status == 302:
                return self.get(response.headers["Location"])
            return response.status, response.read().decode()

    def post(self, path, **fields):
        return self.get(path, urlencode(fields | {"csrfmiddlewaretoken": self.jar["csrftoken"]}))


def test_the_deployment_works_behind_a_tls_proxy(site):
    def python(*arguments):
        result = subprocess.run(
            [sys.executable, *arguments], env=site.environment, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert "no issues" in python(ROOT / "manage.py", "check", "--deploy", "--fail-level", "WARNING")
    (site.folder / "people.csv").write_text(PEOPLE)
    site.output("import", "people.csv")
    site.output("demo", "--profiles", 2000)
    visitor = ThroughProxy(site.port).sign_in(SECRETS["MEESEEKS_ADMIN_PASSWORD"])
    assert visitor.size("people", "city = Oslo") == 2

    python("-m", "tests.running.slow_jobs", "add_person")
    eventually(lambda: visitor.size("people", "city = Bonn") == 1)
    with psycopg.connect(site.environment["DATABASE_URL"], autocommit=True) as database:
        eventually(lambda: database.execute("SELECT status FROM jobs_job").fetchall() == [("done",)])

    pages = [visitor.get(path) for path in ("/shards/", "/audit/?q=demo", "/users/", "/d/demo/audiences/")]
    pages.append(Visitor(site.port).get("/metrics", Authorization="Bearer mt-0b8d"))
    assert {status for status, _ in pages} == {200}
    assert 'meeseeks_dataset_profiles{dataset="people"} 4.0' in pages[-1][1]
    assert "meeseeks_workers 1.0" in pages[-1][1]

    site.output("backup", "copy.zip")
    site.output("erase", "u1", "--dataset", "people")
    assert visitor.size("people", "city = Oslo") == 1
    (site.folder / "people.csv").write_text("id,city\nu3,Rome\n")
    site.output("import", "people.csv", "--dataset", "people")
    assert visitor.size("people", "city = Oslo") == 0
    site.output("restore", "copy.zip", "--replace")
    assert site.output("count", "city = Oslo", "--dataset", "people") == "1\n"  # u1 stays erased

    assert all(process.poll() is None for process in site.started)
    shown = site.log.read_text() + "".join(page for _, page in pages)
    assert [secret for secret in [*SECRETS.values(), "Traceback"] if secret in shown] == []
