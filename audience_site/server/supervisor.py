"""Runs the whole product on one machine."""

import os
import socket
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from http.client import HTTPConnection
from typing import NoReturn

from django.conf import settings

from audience_site.platform import disk, home
from audience_site.platform.engine import store
from audience_site.platform.home import is_held
from audience_site.platform.models import Shard
from audience_site.server import private_redis
from audience_site.server.leftovers import clear_up_after_requests
from audience_site.server.preparing import (
    is_first_start,
    prepare_admin,
    prepare_database,
    refuse_an_unfit_jobs_server,
)
from audience_site.server.processes import Child, StartFailed, lock, stop, wait_until
from meeseeks_core import StorageError

# Two workers, so that an export need not wait for an import.
BACKGROUND = ["worker", "worker", "feed", "clock"]


class Supervisor:
    def __init__(self, say: Callable[[str], None]) -> None:
        self.say = say
        self.servers: list[Child] = []
        self.services: list[Child] = []

    def run(self, host: str, port: int, demo: bool) -> NoReturn:
        with ExitStack() as stack:
            refusal = f"Meeseeks is already running on {settings.HOME}."
            stack.enter_context(lock(settings.HOME / "up.lock", 0.2, refusal))
            listener = stack.enter_context(reserve(host, port))
            # Children inherit this lock, so it is free only when the last of an earlier run's has gone.
            self.family = lock(settings.HOME / "children.lock", 30, refusal)
            stack.callback(self.stop)
            self.start(listener, demo)
            self.watch()

    def start(self, listener: socket.socket, demo: bool) -> None:
        prepare_database()
        clear_up_after_requests()
        self.start_servers()
        refuse_an_unfit_jobs_server()
        demo_owed = settings.HOME / "demo-owed"  # a file, so that an interrupted first start is finished
        if is_first_start():
            demo_owed.touch()
        how_to_sign_in = prepare_admin()
        if demo and demo_owed.exists():
            self.load_demo()
        demo_owed.unlink(missing_ok=True)
        self.start_services(listener)
        host, port = listener.getsockname()[:2]
        address = settings.PUBLIC_URL.geturl() if os.environ.get("MEESEEKS_URL") else f"http://{host}:{port}"
        with suppress(OSError):  # the output may be a file on a full disk
            print(f"\nMeeseeks is ready at {address}\n{how_to_sign_in}\nCtrl-C stops it.", flush=True)

    def start_servers(self) -> None:
        names = [shard.location for shard in Shard.objects.all() if shard.is_private]
        if home.server_url(settings.HOME, "jobs") == settings.JOBS_URL:
            names.append("jobs")
        for name in names:
            self.servers.append(Child(name, private_redis.command(name), [self.family.fileno()]))
        for server in self.servers:
            self.wait_for(server, private_redis.is_ready, f"See {private_redis.log(server.name)}.")
        try:
            store().datasets()
        except StorageError as error:  # the site must still start, for its Shards page
            self.say(f"Warning: {error}")

    def load_demo(self) -> None:
        self.say("Making the demo dataset...")
        demo = self.launch("demo")
        if demo.process.wait():
            self.say("The demo could not be made. Try it again with `meeseeks demo`.")
        self.services.remove(demo)
        demo.kill()

    def start_services(self, listener: socket.socket) -> None:
        web = self.launch("web", "--bind", f"fd://{listener.fileno()}", inherits=(listener.fileno(),))
        for name in BACKGROUND:
            self.launch(name)
        self.wait_for(web, lambda _: answers(listener), "Its last words are above.")

    def launch(self, name: str, *arguments: str, inherits: tuple[int, ...] = ()) -> Child:
        # -P keeps the current folder, whatever is in it, off the child's import path.
        command = [sys.executable, "-P", "-m", "audience_site", name, *arguments]
        self.services.append(Child(name, command, [self.family.fileno(), *inherits]))
        return self.services[-1]

    def wait_for(self, child: Child, is_ready: Callable[[str], bool], advice: str) -> None:
        wait_until(lambda: child.is_dead or is_ready(child.name))
        if child.is_dead:
            raise StartFailed(f"The {child.name} server stopped as it started. {advice}")

    def watch(self) -> NoReturn:
        while True:
            for child in self.servers + self.services:
                if child.revive():
                    self.say(disk.explain(f"The {child.name} process had stopped, and was started again."))
            time.sleep(0.2)

    def stop(self) -> None:
        stop(self.services, patience=4)
        stop(self.servers, patience=4)
        self.family.close()
        # A job's own process follows its worker within a second.
        wait_until(lambda: not is_held(settings.HOME / "children.lock"), 3)


def reserve(host: str, port: int) -> socket.socket:
    """Bound here, so that a taken port is found at once and connections wait while gunicorn restarts."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise StartFailed(f"Cannot listen on port {port} ({error}). Choose another with --port.") from None
    return listener


def answers(listener: socket.socket) -> bool:
    host, port = listener.getsockname()[:2]
    connection = HTTPConnection(host, port, timeout=10)
    try:
        connection.request("GET", "/healthz", headers={"Host": "localhost"})
        return bool(connection.getresponse())
    except OSError:
        return False
    finally:
        connection.close()
