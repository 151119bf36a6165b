"""The Redis servers that `meeseeks up` runs: durable, never evicting, and reachable only by their owner."""

import os
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

import redis
from django.conf import settings

from audience_site.platform import home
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
HOW_TO_INSTALL = (
    "Install Redis 7 or later, or Valkey: `sudo apt install redis-server`, or `brew install redis`."
    " Ubuntu 22.04's is too old: add Redis's own apt repository first (see redis.io)."
)


@cache
def program() -> str:
    found = {path: version_of(path) for path in map(shutil.which, ("redis-server", "valkey-server")) if path}
    for path, version in found.items():
        if is_new_enough(version):
            return path
    too_old = " ".join(f"{path} is version {version}." for path, version in found.items())
    raise StartFailed(f"{too_old or 'redis-server is not on the PATH.'} {HOW_TO_INSTALL}")


def version_of(path: str) -> str:
    said = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
    return found[1] if (found := re.search(r"\bv=(\d[\d.]*)", said)) else "0"


def is_new_enough(version: str) -> bool:
    return int(version.partition(".")[0]) >= 7


def command(name: str) -> list[str]:
    places = {"dir": folder(name), "logfile": log(name), "unixsocket": socket_folder() / f"{name}.sock"}
    options = (word for key, value in (OPTIONS | places).items() for word in (f"--{key}", str(value)))
    # From 7.2 on, it exits if the environment names a locale that is not installed.
    return ["env", "LC_ALL=C", program(), *options]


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
