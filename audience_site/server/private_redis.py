"""The Redis servers that `meeseeks up` runs: durable, never evicting, and reachable only by their owner."""

import os
import shutil
from pathlib import Path

import redis
from django.conf import settings

from audience_site import home
from audience_site.server.processes import StartFailed

OPTIONS = {
    "port": "0",
    "unixsocketperm": "600",
    "appendonly": "yes",
    "appendfsync": "always",
    "save": "",
    "maxmemory-policy": "noeviction",
    # Rewriting the file in the middle of an import would take a core from it.
    "auto-aof-rewrite-min-size": "1gb",
    "rdbcompression": "no",
    "loglevel": "warning",
}


def program() -> str:
    found = shutil.which("redis-server") or shutil.which("valkey-server")
    if not found:
        raise StartFailed(
            "redis-server is not on the PATH. Install Redis 7 or later: "
            "`sudo apt install redis-server`, or `brew install redis`."
        )
    return found


def command(name: str) -> list[str]:
    places = {"dir": folder(name), "logfile": log(name), "unixsocket": socket_folder() / f"{name}.sock"}
    return [
        program(),
        *(word for key, value in (OPTIONS | places).items() for word in (f"--{key}", str(value))),
    ]


def folder(name: str) -> Path:
    return home.private(home.folder("redis") / name)


def log(name: str) -> Path:
    return folder(name) / "redis.log"


def socket_folder() -> Path:
    """Checked, because a long home puts it in /tmp, where another user could have made it first."""
    path = home.socket_folder(settings.HOME)
    if path.is_symlink() or (path.exists() and path.stat().st_uid != os.getuid()):
        raise StartFailed(f"{path} belongs to someone else. Remove it, or choose a shorter MEESEEKS_HOME.")
    return home.private(path)


def is_ready(name: str) -> bool:
    try:
        with redis.Redis.from_url(home.server_url(settings.HOME, name)) as client:
            return bool(client.ping())
    except (redis.ConnectionError, redis.TimeoutError):  # also while it loads its data
        return False
