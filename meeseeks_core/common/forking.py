"""Polars' threads do not survive a fork, and a child that needs them would wait for ever."""

import os
from contextlib import suppress
from pathlib import Path

from meeseeks_core.errors import MeeseeksError

_started_in: set[int] = set()  # the process that has the threads, once it has forked


def require_polars() -> None:
    if _started_in - {os.getpid()}:
        raise MeeseeksError(
            "This process was forked from one that had used polars, which cannot run here. "
            'Start processes with multiprocessing.get_context("spawn"), or fork before reading or writing.'
        )


def _note_threads() -> None:
    """Only Linux lists them, and only there does Python fork unasked."""
    for name in Path("/proc/self/task").glob("*/comm"):
        with suppress(OSError):  # the thread has ended
            if name.read_bytes() == b"polars-0\n":
                _started_in.add(os.getpid())


os.register_at_fork(before=_note_threads)
