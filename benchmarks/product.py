"""`meeseeks up` on the benchmark's shards, and a signed-in client of it."""

import json
import os
import re
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import psutil

from benchmarks.engines.ours import PEOPLE
from benchmarks.servers import running, wait_until

MEESEEKS = (sys.executable, "-m", "audience_site")
PAGES = f"/d/{PEOPLE}"
API = f"/api/datasets/{PEOPLE}"
# The user's own settings could point at a real installation, or have each command compile edited modules.
UNWANTED = ("MEESEEKS_", "DATABASE_URL", "PYTHONDONTWRITEBYTECODE")
Inputs = list[tuple[str, str]]


class Site:
    process: psutil.Process

    def __init__(self, home: Path, shards: Sequence[str]) -> None:
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self.password, self.token = secrets.token_urlsafe(), ""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(UNWANTED)}
        self.environment = inherited | {
            "MEESEEKS_HOME": str(home),
            "MEESEEKS_SHARDS": " ".join(shards),
            "MEESEEKS_ADMIN_PASSWORD": self.password,
        }
        self.cookies = HTTPCookieProcessor()
        self.opener = build_opener(self.cookies, ProxyHandler({}))

    def count_round_trips(self, tally: Path) -> None:
        """From `up` on, the file grows by a byte for each."""
        tally.touch()
        self.environment |= {
            "PYTHONPATH": str(Path(__file__).parent / "counting"),
            "BENCHMARK_TRIPS": str(tally),
        }

    @contextmanager
    def up(self) -> Iterator["Site"]:
        command = [*MEESEEKS, "up", "--no-demo", "--port", self.port]
        options = {"env": self.environment, "stdout": subprocess.DEVNULL}
        with running(command, lambda: self.get("/healthz"), **options) as self.process:
            yield self

    def sign_in(self) -> None:
        self.get("/login/")
        self.post("/login/", [("username", "admin"), ("password", self.password)])
        self.token = self.command("token", "admin")

    def processes(self, *commands: str) -> list[psutil.Process]:
        found = []
        for child in self.process.children(recursive=True):
            with suppress(psutil.Error):
                if set(commands).intersection(child.cmdline()):
                    found.append(child)
        return found

    def command(self, *arguments: object) -> str:
        done = subprocess.run(
            [*MEESEEKS, *map(str, arguments)], env=self.environment, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"meeseeks {arguments[0]} failed: {done.stderr}")
        return done.stdout.strip()

    def send(self, path: str, body: bytes | None = None, method: str | None = None, **headers: str) -> bytes:
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        with self.opener.open(
            Request(f"http://127.0.0.1:{self.port}{path}", body, named, method=method)
        ) as reply:
            return bytes(reply.read())

    def get(self, path: str, **parameters: object) -> str:
        return self.send(f"{path}?{urlencode(parameters)}").decode()

    def post(self, path: str, form: Inputs) -> str:
        token = next(cookie.value or "" for cookie in self.cookies.cookiejar if "csrf" in cookie.name)
        return self.send(path, urlencode(form).encode(), X_CSRFToken=token).decode()

    def edit(self, form: Inputs, changes: Mapping[str, str], pages: str = PAGES) -> int:
        """Posts the builder's form with these texts replaced, and gives the audience's size."""
        pattern = re.compile("|".join(map(re.escape, changes)))
        edited = [(name, pattern.sub(lambda found: changes[found[0]], text)) for name, text in form]
        reply = self.post(f"{pages}/audiences/new/count/", edited)
        return int(re.findall(r'id="audience-size"[^>]*>\s*<[^>]*>([\d,]+)', reply)[0].replace(",", ""))

    def api(self, method: str, path: str, **body: object) -> Any:
        content = json.dumps(body).encode() if body else None
        headers = {"Authorization": f"Bearer {self.token}", "Content_Type": "application/json"}
        return json.loads(self.send(API + path, content, method, **headers) or "null")

    def export(self, query: str, **options: object) -> bytes:
        path = f"/exports/{self.api('POST', '/exports', query=query, **options)['id']}"
        wait_until(lambda: self.api("GET", path)["status"] != "working", "an export", pause=0.05)
        return self.send(f"{API}{path}/files/0", Authorization=f"Bearer {self.token}")


class Form(HTMLParser):
    """Gathers what a browser would send of a page's inputs and menus."""

    def __init__(self) -> None:
        super().__init__()
        self.inputs: Inputs = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        named = {name: value or "" for name, value in attrs}
        if tag in ("input", "select") and "name" in named:
            self.inputs.append((named["name"], named.get("value", "")))
        elif tag == "option" and "selected" in named:
            self.inputs[-1] = (self.inputs[-1][0], named["value"])


def inputs(page: str) -> Inputs:
    form = Form()
    form.feed(page)
    return form.inputs
