"""A connection to the Redis server that holds queues or a feed."""

from typing import Any

import redis
from redis.connection import parse_url

from meeseeks_core.errors import BadInput, OutcomeUnknown, ShardUnavailable, StorageError

TIMEOUT = 5.0
MOST_CONNECTIONS = 10_000  # each waiting thread holds one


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

    def close(self) -> None:
        self._pool.disconnect()
