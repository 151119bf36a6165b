"""The product as its users run it: real commands, real processes and HTTP."""

import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import psutil
import pytest
from django.middleware.csrf import _mask_cipher_secret

ROOT = Path(__file__).parents[2]
PROGRAM = Path(sys.executable).with_name("meeseeks")
PEOPLE = "id,city,spend\nu1,Oslo,10\nu2,Rome,20\nu3,Oslo,30\n"


def need(program, path=None):
    found = shutil.which(program) or (path and shutil.which(program, path=path))
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen in time."
        time.sleep(0.05)
    return result


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Installation:
    def __init__(self, folder, program=PROGRAM, **variables):
        self.folder, self.program, self.home = folder, program, folder / "home"
        inherited = {k: v for k, v in os.environ.items() if not re.match("MEESEEKS_|DJANGO_|DATABASE_URL", k)}
        self.environment = inherited | {"MEESEEKS_HOME": str(self.home)} | variables
        self.port = free_port()
        self.log = folder / "output.log"
        self.started = []

    def run(self, *arguments, **options):
        command = [self.program, *map(str, arguments)]
        return subprocess.run(
            command, env=self.environment, cwd=self.folder, capture_output=True, text=True, **options
        )

    def output(self, *arguments):
        result = self.run(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def launch(self, *arguments):
        with self.log.open("a") as log:
            command = [self.program, *map(str, arguments)]
            process = psutil.Popen(command, env=self.environment, cwd=self.folder, stdout=log, stderr=log)
        self.started.append(process)
        return process

    def up(self, *arguments):
        self.log.write_text("")
        process = self.launch("up", "--port", self.port, *arguments)
        eventually(lambda: "Ctrl-C" in self.log.read_text() or process.poll() is not None, seconds=200)
        assert process.poll() is None, self.log.read_text()
        return process

    def stop(self):
        for process in self.started:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        for process in self.started:
            process.wait(30)

    def rows(self, query, *values):
        with closing(sqlite3.connect(self.home / "site.sqlite3", timeout=30)) as database:
            return database.execute(query, values).fetchall()

    def is_healthy(self):
        try:
            return Visitor(self.port).get("/healthz")[0] == 200
        except OSError:
            return False


class Visitor:
    """Keeps cookies and follows redirects, as a browser does."""

    def __init__(self, port):
        self.address, self.cookies = f"http://127.0.0.1:{port}", CookieJar()
        self.opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(self.cookies))

    def get(self, path, data=None, method=None, **headers):
        try:
            request = Request(self.address + path, data, headers, method=method)
            response = self.opener.open(request, timeout=90)
        except HTTPError as error:
            response = error
        with response:
            return response.status, response.read().decode()

    def post(self, path, **fields):
        return self.send(path, urlencode(fields, doseq=True).encode())

    def upload(self, path, content, **fields):
        parts = [(f'name="{name}"', value.encode()) for name, value in fields.items()]
        parts.append(('name="file"; filename="people.csv"', content))
        form = b"--cut\r\nContent-Disposition: form-data; %b\r\n\r\n%b\r\n"
        body = b"".join(form % (label.encode(), value) for label, value in parts) + b"--cut--\r\n"
        return self.send(path, body, **{"Content-Type": "multipart/form-data; boundary=cut"})

    def send(self, path, body, **headers):
        secret = next(cookie.value for cookie in self.cookies if cookie.name == "csrftoken")
        token = _mask_cipher_secret(secret)  # afresh, as on a new page: the same form acts only once
        return self.get(path, body, **{"X-CSRFToken": token}, **headers)

    def call(self, token, path, body=None, method=None):
        """The API's status and its JSON."""
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        status, text = self.get(
            f"/api/datasets/{path}", body and json.dumps(body).encode(), method, **headers
        )
        return status, json.loads(text)

    def sign_in(self, password):
        self.get("/login/")
        status, page = self.post("/login/", username="admin", password=password)
        assert status == 200
        assert "Sign out" in page
        return self

    def size(self, dataset, query):
        status, page = self.get(f"/d/{dataset}/audiences/new/?{urlencode({'q': query})}")
        assert status == 200
        text = re.sub("<[^>]*>", " ", "<" + page.partition('id="audience-size"')[2])
        return int(re.search(r"\d[\d,]*", text)[0].replace(",", ""))
