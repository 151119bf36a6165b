"""The folder that holds all of an installation's state. Only its owner can enter it."""

import fcntl
import hashlib
import os
import secrets
import stat
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured

LONGEST_SOCKET_FOLDER = 80  # a socket's whole path is limited to about 100 bytes


def folder(name: str) -> Path:
    return private(settings.HOME / name)


def private(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    mode = path.stat().st_mode
    if mode & stat.S_ISVTX:
        raise ImproperlyConfigured(f"{path} is shared between users. Give MEESEEKS_HOME a folder of its own.")
    if mode & 0o077:
        path.chmod(0o700)
    return path


def secret_key(home: Path) -> str:
    """Made on first use. Linking a finished file into place lets processes race for it safely."""
    path = home / "secret-key"
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=home) as draft:
            draft.write(secrets.token_urlsafe(50))
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()


def socket_folder(home: Path) -> Path:
    inside = home / "run"
    if len(bytes(inside)) <= LONGEST_SOCKET_FOLDER:
        return inside
    return Path(f"/tmp/meeseeks-{os.getuid()}-{hashlib.sha256(bytes(home)).hexdigest()[:16]}")


def server_url(home: Path, name: str) -> str:
    """Where a private Redis server, one that `meeseeks up` runs, listens."""
    return f"unix://{quote(str(socket_folder(home)))}/{name}.sock"


def is_held(path: Path) -> bool:
    with path.open("ab") as file:
        return not try_lock(file)


def try_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
