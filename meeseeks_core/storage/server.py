"""One Redis server, and a way to ask several at once from one thread."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import hiredis
import redis
from redis.connection import AbstractConnection

from meeseeks_core.errors import BadInput, DataDamaged, ShardUnavailable, StorageError, WriteFailed

Command = tuple[str | bytes | int, ...]
Replies = Callable[[], list[Any]]

READ_TIMEOUT = 4.0
WRITE_TIMEOUT = 30.0  # the reply to a write waits for the disk


def public_address(url: str) -> str:
    """The URL without its password."""
    parts = urlsplit(url)
    query = urlencode([(name, value) for name, value in parse_qsl(parts.query) if "password" not in name])
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}{'?' if query else ''}{query}"


class Server:
    """Every command sent through here must be safe to repeat."""

    def __init__(self, url: str) -> None:
        try:
            self._pool = redis.ConnectionPool.from_url(
                url,
                protocol=2,
                socket_timeout=READ_TIMEOUT,
                socket_connect_timeout=READ_TIMEOUT,
                socket_read_size=1 << 18,
            )
            self._new_connection()
        except (ValueError, TypeError, redis.RedisError):
            # The library's message may quote part of a password.
            raise BadInput(
                "That is not a shard's URL. Write redis://host:port, rediss://host:port or unix:///path."
            ) from None
        self.address = public_address(url)
        self._idle: deque[AbstractConnection] = deque()

    def call(self, *command: str | bytes | int, timeout: float = READ_TIMEOUT) -> Any:
        return self.send([command], timeout)()[0]

    def run(self, script: str, keys: Sequence[str], *arguments: str | bytes | int) -> Any:
        return self.call("EVAL", script, len(keys), *keys, *arguments, timeout=WRITE_TIMEOUT)

    def send(self, commands: Sequence[Command], timeout: float = READ_TIMEOUT) -> Replies:
        """Sends now; the result waits for the replies."""
        packed = [b"".join(map(hiredis.pack_command, commands))]
        connection, reused = self._take_connection()

        def retry_or_raise(error: redis.RedisError) -> Replies:
            connection.disconnect()
            # A server that restarted has closed the connections that we kept.
            if reused and isinstance(error, redis.ConnectionError):
                self.close()
                return self.send(commands, timeout)
            raise self._explain(error) from None

        def receive() -> list[Any]:
            try:
                if timeout == READ_TIMEOUT:
                    replies = [connection.read_response() for _ in commands]
                else:
                    replies = [connection.read_response(timeout=timeout) for _ in commands]
            except redis.RedisError as error:
                return retry_or_raise(error)()
            self._idle.append(connection)
            return replies

        try:
            connection.send_packed_command(packed, check_health=False)  # type: ignore[no-untyped-call]
        except redis.RedisError as error:
            return retry_or_raise(error)
        return receive

    def info(self, section: str) -> dict[str, str]:
        lines = self.call("INFO", section).decode(errors="replace").splitlines()
        return dict(line.split(":", 1) for line in lines if ":" in line)

    def is_durable(self) -> bool:
        try:
            reply = self.call("CONFIG", "GET", "append*")
        except ShardUnavailable:
            raise
        except StorageError:  # hosted servers hide their settings
            return False
        settings = dict(zip(reply[::2], reply[1::2], strict=True))
        return bool(settings[b"appendonly"] == b"yes" and settings[b"appendfsync"] == b"always")

    def close(self) -> None:
        idle, self._idle = self._idle, deque()
        for connection in list(idle):
            connection.disconnect()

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

    def _explain(self, error: redis.RedisError) -> StorageError:
        shard = f"The shard {self.address}"
        if isinstance(error, redis.AuthenticationError):
            return ShardUnavailable(f"{shard} needs a password, or refused the one given.", self.address)
        if isinstance(error, redis.OutOfMemoryError):
            return WriteFailed(f"{shard} is full. Raise its maxmemory, add a shard or delete some data.")
        if not isinstance(error, redis.ResponseError):
            return ShardUnavailable(f"{shard} does not answer: {error}", self.address)
        if "WRONGTYPE" in str(error):
            return DataDamaged(f"{shard} holds a key that another program has overwritten.")
        return StorageError(f"{shard} refused a command: {error}")


def ask_all(requests: Sequence[tuple[Server, Sequence[Command]]], timeout: float = READ_TIMEOUT) -> list[Any]:
    """Each server's replies, for the price of one round trip."""
    waiting = [server.send(commands, timeout) for server, commands in requests]
    return [receive() for receive in waiting]
