"""Redis lists as queues. Keys and values are stored as they are, for any other client to use."""

import time
from collections.abc import Sequence
from numbers import Real
from typing import Self, overload

from meeseeks_core.errors import BadInput
from meeseeks_core.feed.queue_server import QueueServer

# A long wait is many short ones, so that a server that stops answering is still noticed.
LONGEST_BLOCK = 1.0
SHORTEST_BLOCK = 0.002  # Redis rounds down to milliseconds, and takes 0 for "forever"


class Queues:
    """With `r2l=True` values go in on the right and come out on the left. Safe to share between threads."""

    def __init__(self, url: str) -> None:
        self._server = QueueServer(url)

    def push(self, key: str, *values: str, r2l: bool = True) -> int:
        """Adds the values, and returns the list's length. If the reply is lost, raises `OutcomeUnknown`."""
        if not values:
            raise BadInput("There is nothing to push. Give one value or more.")
        arguments = [_encoded(key, "key"), *(_encoded(value, "value") for value in values)]
        self._server.refuse_eviction()
        return int(self._server.call("RPUSH" if r2l else "LPUSH", *arguments))

    @overload
    def pop(self, keys: str | Sequence[str], *, r2l: bool = True) -> str | None: ...

    @overload
    def pop(self, keys: str | Sequence[str], timeout: float, r2l: bool = True) -> tuple[str, str] | None: ...

    def pop(
        self, keys: str | Sequence[str], timeout: float = 0, r2l: bool = True
    ) -> str | tuple[str, str] | None:
        """The next value of one list. With a timeout, waits for any of the lists and returns (key, value)."""
        names = [_encoded(key, "key") for key in (keys if isinstance(keys, list | tuple) else [keys])]
        if isinstance(timeout, bool) or not isinstance(timeout, Real) or not float(timeout) >= 0:
            raise BadInput(f"A timeout is a number of seconds, 0 or more, not {timeout!r}.")
        if not names:
            raise BadInput("There is no key to pop from.")
        if timeout:
            return self._wait("BLPOP" if r2l else "BRPOP", names, float(timeout))
        if len(names) > 1:
            raise BadInput("Popping from several keys needs a timeout.")
        value = self._server.call("LPOP" if r2l else "RPOP", *names)
        return None if value is None else _decoded(value)

    def close(self) -> None:
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _wait(self, command: str, keys: list[bytes], timeout: float) -> tuple[str, str] | None:
        deadline, left = time.monotonic() + timeout, timeout
        while left > 0:
            if popped := self._server.call(command, *keys, max(min(left, LONGEST_BLOCK), SHORTEST_BLOCK)):
                return _decoded(popped[0]), _decoded(popped[1])
            left = deadline - time.monotonic()
        return None


def _encoded(text: object, what: str) -> bytes:
    if not isinstance(text, str):
        raise BadInput(f"A queue's {what} must be a string, not {type(text).__name__}.")
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise BadInput(f"A queue's {what} must be valid Unicode text.") from None


def _decoded(data: bytes) -> str:
    # Another client may push any bytes, and by now they have left the list: they must not be lost.
    return data.decode(errors="surrogateescape")
