"""A whole Redis Cluster as one shard.

redis-py's cluster client does not fit: its pipelines take no scripts, and WAIT covers only the writes of
the connection that sends it.
"""

from __future__ import annotations

import re
import ssl
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import pairwise, repeat
from socket import socket
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.connection import AbstractConnection
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import AskError, ClusterDownError, MovedError, ReadOnlyError, TryAgainError

from meeseeks_core.errors import BadInput, ShardRefused, ShardUnavailable
from meeseeks_core.storage.primary import Primary, Standalone
from meeseeks_core.storage.server import (
    NOT_A_URL,
    READ_TIMEOUT,
    Command,
    Node,
    Replies,
    Server,
    explain,
    public_address,
)

_SCHEMES = {"redis+cluster": "redis", "rediss+cluster": "rediss"}
_PASSING = (ShardUnavailable, AskError, TryAgainError, ClusterDownError, ReadOnlyError)
_PAUSE_SECONDS = 0.05


def open_server(url: str) -> Server:
    is_cluster = isinstance(url, str) and url.partition("://")[0] in _SCHEMES
    return Cluster(url) if is_cluster else Standalone(url)


class NamedConnection(redis.SSLConnection):
    """A cluster gives its nodes' IP addresses, while certificates usually hold only DNS names.

    So a node's certificate may be for its address, the name that it announces, or a name in the shard's URL.
    """

    def __init__(self, names: Sequence[str], **options: Any) -> None:
        super().__init__(**options)
        self._names = list(dict.fromkeys([*names, self.host]))

    def _connect(self) -> Any:
        for name in self._names[:-1]:
            with suppress(ssl.SSLCertVerificationError):
                return self._connect_as(name)
        return self._connect_as(self._names[-1])

    def _connect_as(self, name: str) -> Any:
        self._name = name
        return super()._connect()  # type: ignore[no-untyped-call]

    def _wrap_socket_with_ssl(self, sock: socket) -> Any:
        address, self.host = self.host, self._name
        try:
            return super()._wrap_socket_with_ssl(sock)  # type: ignore[no-untyped-call]
        finally:
            self.host = address


class SlotOwner(Primary):
    """Gives an error as its command's reply, since in a cluster most only say where to ask instead."""

    def start(self, commands: list[Command], timeout: float) -> Replies:
        try:
            return self._finish(self.send_confirmed(commands, timeout), len(commands))
        except ShardUnavailable as error:
            return repeat(error, len(commands))

    def _finish(self, sent: Replies, count: int) -> Replies:
        try:
            replies = list(sent)
        except ShardUnavailable as error:
            replies = [error] * count
        yield from replies

    def _read(self, connection: AbstractConnection, timeout: float) -> Any:
        try:
            return super()._read(connection, timeout)
        except redis.ResponseError as error:
            return error


class Cluster(Server):
    """Its URL names any of its nodes, with commas between them."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
        except ValueError:
            raise BadInput(NOT_A_URL) from None
        if parts.path not in ("", "/", "/0") or parts.fragment or "@" in parts.query:
            raise BadInput(NOT_A_URL)
        credentials, at, hosts = parts.netloc.rpartition("@")
        self._url_parts = f"{_SCHEMES[parts.scheme]}://{credentials}{at}", parts.query and f"?{parts.query}"
        self.address = public_address(url)
        self._known: dict[str, tuple[Node, SlotOwner]] = {}
        self._owners: list[str] = []  # each slot's primary, as host:port
        self._replicas: set[str] = set()
        self._order = hosts.split(",")  # in which to ask nodes for the layout
        self._is_secure = parts.scheme.startswith("rediss")
        self._given_names = [re.sub(r":\d*$", "", host).strip("[]") for host in self._order]
        self._announced: dict[str, list[str]] = {}  # the DNS name of each node that has one
        for host in self._order:
            self._node(host)

    def send(self, commands: Sequence[Command], timeout: float = READ_TIMEOUT) -> Replies:
        began = time.monotonic()
        if not self._owners:
            self._learn_layout()
        first = self._route(commands, [None] * len(commands), timeout)

        def receive() -> Replies:
            replies, tries = list(first), 0
            while again := [index for index, reply in enumerate(replies) if isinstance(reply, Exception)]:
                errors = [replies[index] for index in again]
                self._give_up_or_wait(errors, time.monotonic() - began, timeout, tries)
                repeated = self._route([commands[index] for index in again], errors, timeout)
                for index, reply in zip(again, repeated, strict=True):
                    replies[index] = reply
                tries += 1
            yield from replies

        return receive()

    def nodes(self, *, replicas: bool = False) -> Sequence[Node]:
        self._learn_layout()
        hosts = set(self._owners) | (self._replicas if replicas else set())
        return [self._node(host)[0] for host in sorted(hosts)]

    def close(self) -> None:
        for plain, primary in list(self._known.values()):
            plain.close()
            primary.close()

    def _route(self, commands: Sequence[Command], errors: Sequence[Any], timeout: float) -> Replies:
        """Sends each command to its slot's primary, or to where its last error said that its key has gone."""
        batches: dict[str, list[Command]] = defaultdict(list)
        places = []
        for command, error in zip(commands, errors, strict=True):
            host = self._owners[_slot(command)]
            if isinstance(error, AskError) and not isinstance(error, MovedError):
                host = _join(error.host, error.port, host)
                batches[host].append(("ASKING",))
            places.append((host, len(batches[host])))
            batches[host].append(command)
        waiting = {host: self._node(host)[1].start(batch, timeout) for host, batch in batches.items()}

        def receive() -> Replies:
            replies = {host: list(sent) for host, sent in waiting.items()}
            yield from (replies[host][index] for host, index in places)

        return receive()

    def _give_up_or_wait(self, errors: list[Any], waited: float, timeout: float, tries: int) -> None:
        for error in errors:
            if not isinstance(error, _PASSING):
                raise explain(error, self.address)
        if tries:
            time.sleep(_PAUSE_SECONDS)
            self._ask_last(self._order[0])  # it may be cut off from the others, and behind the times
        with suppress(ShardUnavailable):
            self._learn_layout(avoid={error.address for error in errors if type(error) is ShardUnavailable})
        # A write outwaits a slot's migration. A node that is down is an error within seconds.
        is_migrating = all(isinstance(error, AskError | TryAgainError) for error in errors)
        if waited > (timeout if is_migrating else READ_TIMEOUT):
            raise ShardUnavailable(f"The cluster {self.address} is not ready: {errors[0]}", self.address)

    def _learn_layout(self, avoid: Collection[str] = ()) -> None:
        problem = "No node knows a primary for every slot."
        for host in [host for host in self._order if self._node(host)[0].address not in avoid]:
            try:
                if self._adopt(host):
                    return
            except ShardUnavailable as error:
                problem = str(error)
                self._ask_last(host)
        raise ShardUnavailable(f"The cluster {self.address} is not ready: {problem}", self.address)

    def _ask_last(self, host: str) -> None:
        self._order = [*(each for each in self._order if each != host), host]

    def _adopt(self, asked: str) -> bool:
        node = self._node(asked)[0]
        if not self._owners and node.info("cluster").get("cluster_enabled") != "1":
            raise ShardRefused(f"{self.address} is not a Redis Cluster. Give it as redis://.", self.address)
        owners, replicas = [""] * REDIS_CLUSTER_HASH_SLOTS, set()
        for first, last, *copies in node.call("CLUSTER", "SLOTS"):
            primary, *others = (self._meet(copy, asked) for copy in copies)
            owners[first : last + 1] = [primary] * (last + 1 - first)
            replicas.update(others)
        if "" in owners:
            return False
        self._order = list(dict.fromkeys([*self._order, *set(owners), *replicas]))
        self._owners, self._replicas = owners, replicas
        return True

    def _meet(self, entry: list[Any], asked: str) -> str:
        """An entry has a node's host, port and ID, and then pairs of other facts."""
        host = _join((entry[0] or b"").decode(), entry[1], asked)
        facts = entry[3] if entry[3:] else []
        self._announced[host] = [name.decode() for key, name in pairwise(facts) if key == b"hostname"]
        return host

    def _node(self, host: str) -> tuple[Node, SlotOwner]:
        if (pair := self._known.get(host)) is None:
            url, names = host.join(self._url_parts), [*self._announced.get(host, ()), *self._given_names]
            tls = {"connection_class": NamedConnection, "names": names} if self._is_secure else {}
            pair = self._known.setdefault(host, (Node(url, **tls), SlotOwner(url, **tls)))
        return pair


def _join(host: str, port: int, asked: str) -> str:
    """A node that is given with no host is on the host of the node that was asked."""
    host = f"[{host}]" if ":" in host else host
    return f"{host or asked.rpartition(':')[0]}:{port}"


def _slot(command: Command) -> int:
    return key_slot(str(command[3 if command[0] == "EVAL" else 1]).encode())
