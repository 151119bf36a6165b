"""Arrays that a machine's processes share, as files that each maps into its memory.

A file is named after a bundle, which never changes, so it is never out of date. It is only ever a copy: one
that is damaged or gone is made again. The files hold personal data, so only their owner can read them, and
they go as soon as their bundle does.
"""

import fcntl
import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from xxhash import xxh3_64, xxh3_64_hexdigest

FORMAT = 1


class CacheFolder:
    def __init__(self, root: Path, store_id: str) -> None:
        self._root, self._path = root, root / store_id

    def map(self, token: str, name: str, make: Callable[[], NDArray[Any] | None]) -> NDArray[np.uint8] | None:
        """The array's bytes. Only one process calls `make`. `None` if that gave none, or there is no room."""
        path = self._path / f"{token}.{FORMAT}.{xxh3_64_hexdigest(name.encode())}"
        if (mapped := _checked(path)) is not None:
            return mapped
        with suppress(OSError), self._locked():
            if _checked(path) is None and (array := make()) is not None:
                self._write(path, array)
        return _checked(path)

    def keep_only(self, tokens: Callable[[], Collection[str]]) -> None:
        """`tokens` is called once no process is making a file, so none for an erased part can come later."""
        if self._path.exists():
            with self._locked():
                wanted = tokens()
                for path in self._path.iterdir():
                    if path.name.partition(".")[0] not in wanted:
                        path.unlink(missing_ok=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        self._root.mkdir(0o700, parents=True, exist_ok=True)
        self._path.mkdir(0o700, exist_ok=True)
        descriptor = os.open(self._path, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    def _write(self, path: Path, array: NDArray[Any]) -> None:
        """The folder takes at most half of the disk's room, since the shards may need the rest."""
        with os.scandir(self._path) as files:
            if (
                2 * array.nbytes + sum(each.stat().st_size for each in files)
                > shutil.disk_usage(self._path).free
            ):
                return
        unfinished = path.with_name(f"{path.name}.unfinished")  # a mapped file must never change
        try:
            with open(unfinished, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(array.data)
                file.write(_checksum(path, array))
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)


def _checked(path: Path) -> NDArray[np.uint8] | None:
    try:
        with pa.memory_map(str(path)) as file:  # Python's own maps would each keep a file open
            whole = np.frombuffer(file.read_buffer(), np.uint8)
    except OSError:
        return None
    return whole[:-8] if whole[-8:].tobytes() == _checksum(path, whole[:-8]) else None


def _checksum(path: Path, array: NDArray[Any]) -> bytes:
    digest = xxh3_64(path.name.encode())
    digest.update(array.data)
    return digest.digest()
