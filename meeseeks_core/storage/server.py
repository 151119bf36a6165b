"""A shard's server, and a way to ask several at once from one thread."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import hiredis
import redis
from redis.connection import AbstractConnection, parse_url

from meeseeks_core.errors import (
    BadInput,
    DataDamaged,
    ShardRefused,
    ShardUnavailable,
    StorageError,
    WriteFailed,
)

Command = tuple[str | bytes | int, ...]
Replies = Iterator[Any]

READ_TIMEOUT = 4.0
WRITE_TIMEOUT = 30.0  # the reply to a write waits for the disk

NOT_A_URL = (
    "That is not a shard's URL. Write redis://host:port, rediss://host:port, unix:///path"
    " or redis+cluster://host:port, with any / ? or # in a password percent-encoded."
)
IN_A_CLUSTER = "is a node of a Redis Cluster. Give it as redis+cluster://."
_DEFAULTS = {"socket_timeout": READ_TIMEOUT, "socket_connect_timeout": READ_TIMEOUT}
# With no `driver_info`, a new connection spends no round trip on naming its library.
_FIXED = {"protocol": 2, "decode_responses": False, "socket_read_size": 1 << 18, "driver_info": None}


class Demoted(ShardRefused):
    """A replica's data may be behind, and it takes no writes."""


class DiskFailed(WriteFailed):
    """A shard cannot write its files."""


def public_address(url: str) -> str:
    """The URL without its password."""
    parts = urlsplit(url)
    query = urlencode([(name, value) for name, value in parse_qsl(parts.query) if "password" not in name])
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}{'?' if query else ''}{query}"


class Server(ABC):
    """One Redis server or a whole cluster. Every command sent through here must be safe to repeat."""

    address: str

    @abstractmethod
    def send(self, commands: Sequence[Command], timeout: float = READ_TIMEOUT) -> Replies:
        """Sends now. Each reply is waited for when it is asked for."""

    @abstractmethod
    def nodes(self, *, replicas: bool = False) -> Sequence[Node]:
        """For the commands that concern a Redis process and not a key."""

    @abstractmethod
    def close(self) -> None: ...

    def ask_primary(self, command: Command) -> Replies:
        """Sends a read that must not be answered by a replica."""
        return self.send([command])

    def call(self, *command: str | bytes | int, timeout: float = READ_TIMEOUT) -> Any:
        return next(self.send([command], timeout))

    def run(self, script: str, keys: Sequence[str], *arguments: str | bytes | int) -> Any:
        return self.call("EVAL", script, len(keys), *keys, *arguments, timeout=WRITE_TIMEOUT)

    def is_durable(self) -> bool:
        wanted = {"appendonly": "yes", "appendfsync": "always", "no-appendfsync-on-rewrite": "no"}
        for node in self.nodes(replicas=True):
            with suppress(ShardUnavailable):  # a replica that is down must not keep a process from starting
                if not wanted.items() <= node.settings("*append*").items():
                    return False
        return True


class Node(Server):
    """One Redis process."""

    def __init__(self, url: str, **overrides: Any) -> None:
        try:
            options = parse_url(url)  # type: ignore[no-untyped-call]
            self._pool = redis.ConnectionPool(**_DEFAULTS | options | _FIXED | overrides)
            self._new_connection()
        except (ValueError, TypeError, AttributeError, redis.RedisError):
            raise BadInput(NOT_A_URL) from None  # the library's message may quote part of a password
        if "path" not in options and "@" in url and "@" not in urlsplit(url).netloc:
            raise BadInput(NOT_A_URL)
        self.address = public_address(url)
        self._idle: deque[AbstractConnection] = deque()

    def send(self, commands: Sequence[Command], timeout: float = READ_TIMEOUT) -> Replies:
        packed = [b"".join(map(hiredis.pack_command, commands))]  # type: ignore[arg-type]
        connection, reused = self._take_connection()
        try:
            connection.send_packed_command(packed, check_health=False)  # type: ignore[no-untyped-call]
        except redis.RedisError as error:
            self._raise_unless_stale(error, connection, reused)
            return Node.send(self, commands, timeout)
        return self._receive(connection, reused, commands, timeout)

    def nodes(self, *, replicas: bool = False) -> Sequence[Node]:
        return [self]

    def info(self, section: str) -> dict[str, str]:
        return read_info(self.call("INFO", section))

    def settings(self, pattern: str) -> dict[str, str]:
        """Empty on a hosted server that hides them."""
        try:
            reply = [each.decode(errors="replace") for each in self.call("CONFIG", "GET", pattern)]
        except ShardUnavailable:
            raise
        except StorageError:
            return {}
        return dict(zip(reply[::2], reply[1::2], strict=True))

    def close(self) -> None:
        idle, self._idle = self._idle, deque()
        for connection in list(idle):
            connection.disconnect()  # type: ignore[no-untyped-call]

    def _receive(
        self, connection: AbstractConnection, reused: bool, commands: Sequence[Command], timeout: float
    ) -> Replies:
        for place in range(len(commands)):
            try:
                reply = self._read(connection, timeout)
            except redis.RedisError as error:
                self._raise_unless_stale(error, connection, reused)
                yield from islice(Node.send(self, commands, timeout), place, None)
                return
            if place + 1 == len(commands):  # one with replies unread is never used again
                self._idle.append(connection)
            yield reply

    def _read(self, connection: AbstractConnection, timeout: float) -> Any:
        if timeout == READ_TIMEOUT:  # another timeout costs two system calls for each read
            return connection.read_response()
        return connection.read_response(timeout=timeout)

    def _raise_unless_stale(
        self, error: redis.RedisError, connection: AbstractConnection, reused: bool
    ) -> None:
        """A server that restarted has closed the connections that we kept."""
        connection.disconnect()  # type: ignore[no-untyped-call]
        if not (reused and isinstance(error, redis.ConnectionError)):
            raise explain(error, self.address) from None
        self.close()

    def _new_connection(self) -> AbstractConnection:
        connection: AbstractConnection = self._pool.connection_class(**self._pool.connection_kwargs)
        return connection

    def _take_connection(self) -> tuple[AbstractConnection, bool]:
        # Not the pool's own checkout, which costs as much as a round trip.
        try:
            connection = self._idle.pop()
        except IndexError:
            return self._new_connection(), False
        return (connection, True) if connection.pid == os.getpid() else (self._new_connection(), False)


def read_info(reply: bytes) -> dict[str, str]:
    return dict(line.split(":", 1) for line in reply.decode(errors="replace").splitlines() if ":" in line)


def explain(error: redis.RedisError, address: str) -> StorageError:
    shard = f"The shard {address}"
    if isinstance(error, redis.AuthenticationError):
        return ShardUnavailable(f"{shard} needs a password, or refused the one given.", address)
    if isinstance(error, redis.OutOfMemoryError):
        return WriteFailed(f"{shard} is full. Raise its maxmemory, add a shard or delete some data.")
    if not isinstance(error, redis.ResponseError):
        return ShardUnavailable(f"{shard} does not answer: {error}", address)
    if isinstance(error, redis.exceptions.AskError):
        return ShardRefused(f"{address} {IN_A_CLUSTER}", address)
    if isinstance(error, redis.ReadOnlyError):
        return demoted(address)
    if isinstance(error, redis.exceptions.NoPermissionError):
        return StorageError(f"{shard} has an ACL that is too narrow (docs/admin.md gives one): {error}")
    if str(error).startswith("MISCONF"):
        return DiskFailed(f"{shard} cannot write to its disk, which may be full. Free some space. ({error})")
    if "WRONGTYPE" in str(error):
        return DataDamaged(f"{shard} holds a key that another program has overwritten.")
    return StorageError(f"{shard} refused a command: {error}")


def demoted(address: str) -> Demoted:
    return Demoted(
        f"{address} is a replica. Promote it with REPLICAOF NO ONE, or use its primary: after a failover,"
        f" run `meeseeks shards move {address} URL`.",
        address,
    )
