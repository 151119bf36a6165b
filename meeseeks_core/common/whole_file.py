"""Writing a file that appears whole and on disk, or not at all. Only its owner can read it."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from meeseeks_core.errors import BadInput, WriteFailed

_PREFIX, _SUFFIX = ".meeseeks-", ".partial"


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    try:
        if not path.parent.is_dir() or (path.exists() and not path.is_file()):
            raise BadInput(f"{path} is not a place for a file. Give a file's name in a folder that exists.")
        _remove_abandoned_drafts(path.parent)
        with _draft(path) as file:
            yield file
        _sync_folder(path.parent)
    except OSError as error:
        raise WriteFailed(f"{path} could not be written: {error.strerror or error}.") from error


@contextmanager
def _draft(path: Path) -> Iterator[IO[bytes]]:
    handle, name = tempfile.mkstemp(_SUFFIX, _PREFIX, path.parent)
    try:
        with os.fdopen(handle, "wb") as file:
            with suppress(OSError):  # some network file systems have no locks
                fcntl.flock(file, fcntl.LOCK_EX)
            yield file
            file.flush()
            os.fsync(handle)
            Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def _remove_abandoned_drafts(folder: Path) -> None:
    """A writer that was killed leaves its draft, which holds personal data, but not its lock."""
    for draft in filter(Path.is_file, folder.glob(f"{_PREFIX}*{_SUFFIX}")):
        with suppress(OSError), draft.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            draft.unlink()


def _sync_folder(folder: Path) -> None:
    with suppress(OSError):  # the file is in place by now, and not every file system can sync a folder
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
