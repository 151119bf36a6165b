"""A connection to the Redis server that holds queues or a feed."""

import re
import time
from contextlib import closing
from typing import Any

import redis
from redis.connection import parse_url

from meeseeks_core.errors import BadInput, OutcomeUnknown, ShardRefused, ShardUnavailable, StorageError

TIMEOUT = 5.0
MOST_CONNECTIONS = 10_000  # each waiting thread holds one
RECHECK_SECONDS = 1.0


class QueueServer:
    """Sends each command once. A retry could push twice, or pop a value that nobody receives."""

    def __init__(self, url: str) -> None:
        fixed = {"socket_timeout": TIMEOUT, "decode_responses": False, "max_connections": MOST_CONNECTIONS}
        try:
            options = parse_url(url)  # type: ignore[no-untyped-call]
            self._pool = redis.ConnectionPool(**options | fixed)
            self._pool.make_connection()  # does not connect, but refuses options that it does not know
        except (ValueError, TypeError, AttributeError, redis.RedisError):
            forms = "redis://host:port, rediss://host:port or unix:///path"
            raise BadInput(f"That is not a queue server's URL. Write {forms}.") from None
        self.address = options.get("path") or f"{options.get('host')}:{options.get('port', 6379)}"
        self._safe_until = 0.0

    def call(self, *command: str | bytes | float) -> Any:
        try:
            connection = self._pool.get_connection()
        except redis.RedisError as error:
            raise ShardUnavailable(f"The queue server {self.address} cannot be reached: {error}") from None
        try:
            connection.send_command(*command)  # type: ignore[no-untyped-call]
            return connection.read_response()
        except redis.ResponseError as error:
            raise StorageError(f"The queue server {self.address} refused {command[0]!s}: {error}") from None
        except redis.RedisError as error:
            raise OutcomeUnknown(f"The queue server {self.address} did not reply: {error}") from None
        finally:
            self._pool.release(connection)

    def refuse_eviction(self) -> None:
        """A `volatile` policy is harmless, since no message has an expiry."""
        if time.monotonic() < self._safe_until:
            return
        try:
            found = re.search(rb"maxmemory_policy:(allkeys\S*)", self.call("INFO", "memory"))
        except (ShardUnavailable, OutcomeUnknown) as error:  # not in doubt: nothing was to be changed
            raise ShardUnavailable(str(error)) from None
        except StorageError:  # a user who may only push is not told
            found = None
        if found:
            raise ShardRefused(
                f"The queue server {self.address} may evict waiting messages"
                f" (its maxmemory-policy is {found[1].decode()}). Set it to noeviction."
            )
        self._safe_until = time.monotonic() + RECHECK_SECONDS

    def close(self) -> None:
        self._pool.disconnect()


def probe_queue_server(url: str) -> None:
    """Raises unless the server answers, and keeps what is pushed on it."""
    with closing(QueueServer(url)) as server:
        server.refuse_eviction()
