"""A server that takes writes and may have replicas, one of which may take its place."""

from collections.abc import Sequence

from meeseeks_core.errors import ShardUnavailable
from meeseeks_core.storage.server import READ_TIMEOUT, Command, Node, Replies, demoted

_REPLICATION = ("INFO", "replication")
_NOT_REPLICATED = {
    *("GET", "GETRANGE", "STRLEN", "EXISTS", "HGET", "HMGET", "HKEYS", "HGETALL", "HSCAN"),
    *("ZRANGE", "SMEMBERS", "SCAN", "PING", "INFO", "CONFIG", "ASKING", "BGSAVE", "BGREWRITEAOF"),
}


class Primary(Node):
    def send_confirmed(self, commands: Sequence[Command], timeout: float) -> Replies:
        """A write counts as made only when every replica that is connected has it."""
        copies = _count_replicas(self.call(*_REPLICATION)) if any(map(_writes, commands)) else 0
        if not copies:
            return Node.send(self, commands, timeout)
        sent = Node.send(self, [*commands, ("WAIT", copies, int(timeout * 500))], timeout)

        def receive() -> Replies:
            *replies, confirmed = sent
            if not (isinstance(confirmed, int) and confirmed >= copies):
                raise ShardUnavailable(f"A replica of {self.address} did not confirm a write.", self.address)
            yield from replies

        return receive()


class Standalone(Primary):
    """A shard that is one plain Redis."""

    _has_replicas = False  # as of the last look, with which every write begins

    def send(self, commands: Sequence[Command], timeout: float = READ_TIMEOUT) -> Replies:
        return (self.send_confirmed if self._has_replicas else super().send)(commands, timeout)

    def ask_primary(self, command: Command) -> Replies:
        return self._unless_demoted(super().send([command, _REPLICATION]))

    def _unless_demoted(self, replies: Replies) -> Replies:
        reply, replication = replies
        if b"role:master" not in replication:
            self.close()  # its host name may now lead to the new primary
            raise demoted(self.address)
        self._has_replicas = b"state=online" in replication
        yield reply


def _count_replicas(replication: bytes) -> int:
    return replication.count(b"state=online")


def _writes(command: Command) -> bool:
    if command[0] == "EVAL":
        return not str(command[1]).startswith("#!lua flags=no-writes")
    return command[0] not in _NOT_REPLICATED
