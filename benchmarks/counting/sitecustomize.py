"""Counts the product's round trips to its shards. Python runs it first if its folder is on `PYTHONPATH`.

A round trip is a thread's wait for replies after it has sent to any number of shards. Each adds a byte to
a file. Redis cannot count them: it sees neither what was sent together, nor what came from the background.
"""

import os
import socket
import sys
import threading
from typing import Any

SHARDS = {url.removeprefix("unix://") for url in os.environ["MEESEEKS_SHARDS"].split()}
has_sent: set[threading.Thread] = set()


class CountedSocket(socket.socket):
    is_shard = False

    def connect(self, address: Any) -> None:
        self.is_shard = address in SHARDS
        super().connect(address)

    def sendall(self, *arguments: Any) -> None:
        if self.is_shard and not (thread := threading.current_thread()).daemon:
            has_sent.add(thread)
        super().sendall(*arguments)

    def recv_into(self, *arguments: Any) -> int:
        if (thread := threading.current_thread()) in has_sent:
            has_sent.remove(thread)
            os.write(tally, b".")
        return super().recv_into(*arguments)


if {"web", "worker", "count"}.intersection(sys.orig_argv):  # the others do nothing that a user waits for
    tally = os.open(os.environ["BENCHMARK_TRIPS"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    socket.socket = CountedSocket  # type: ignore[misc]
