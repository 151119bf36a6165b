"""What takes long to compile is compiled once on a machine, and later processes only read it."""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from platformdirs import user_cache_path

_DIGEST_BYTES = 32


def compiled(folder: Path, name: str, make: Callable[[], bytes]) -> bytes:
    """It is kept beside the folder's own compiled files or, if that is not allowed, in the user's cache."""
    paths = [folder / "__pycache__" / name, user_cache_path("meeseeks") / name]
    for path in paths:
        with suppress(OSError):
            kept = path.read_bytes()
            if sha256(data := kept[_DIGEST_BYTES:]).digest() == kept[:_DIGEST_BYTES]:
                return data
    data = make()
    for path in paths:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(sha256(data).digest() + data)
            break
    return data
