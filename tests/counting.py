"""Counting this thread's round trips to the shards."""

import threading
from unittest import mock

from meeseeks_core.storage import collection, lease
from meeseeks_core.storage.server import Node


def round_trips(work, *arguments, **options):
    """How often it waited for replies after sending. A slow machine must not add any."""
    steps, send, caller = [], Node.send, threading.current_thread()

    def receive(replies):
        for reply in replies:
            steps.append("r")
            yield reply

    def counted(*sent):
        if threading.current_thread() is not caller:
            return send(*sent)
        steps.append("s")
        return receive(send(*sent))

    with (
        mock.patch.object(Node, "send", counted),
        mock.patch.object(lease, "FRESH_SECONDS", 60),
        mock.patch.object(collection, "GRACE_SECONDS", 60),
    ):
        work(*arguments, **options)
    return "".join(steps).count("sr")
