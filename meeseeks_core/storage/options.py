"""How a caller's writes wait and commit. Set around any code, so that no write in it can be overlooked."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class WriteOptions:
    patience: float = math.inf  # seconds: it does not wait behind a write that has run for longer
    on_wait: Callable[[float], None] = lambda seconds: None  # told how long it has waited; may raise
    before_commit: Callable[[], None] = lambda: None  # may raise to give up
    receipt: Callable[[], tuple[str, str]] | None = None  # an ID and a note, stored by the commit itself


_NONE = WriteOptions()
current = ContextVar("write_options", default=_NONE)


@contextmanager
def write_options(**options: Any) -> Iterator[None]:
    """Sets some `WriteOptions` for this thread's writes inside the block."""
    token = current.set(replace(current.get(), **options))
    try:
        yield
    finally:
        current.reset(token)
