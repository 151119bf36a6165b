"""A real Redis Cluster on this machine: three primaries, each with a replica."""

import socket
import time

from tests.servers import Server

SLOTS = 16384
HOST = "127.0.0.1"


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


class Node(Server):
    def __init__(self):
        self.port, self.bus = free_port(), free_port()
        super().__init__(
            *("--bind", HOST, "--port", str(self.port), "--cluster-port", str(self.bus)),
            *("--cluster-enabled", "yes", "--cluster-node-timeout", "1500"),
            *("--repl-diskless-sync-delay", "0", "--rdbcompression", "no"),
        )
        self.client.response_callbacks.clear()
        self.id = self.call("CLUSTER", "MYID").decode()

    def call(self, *command):
        return self.client.execute_command(*command)

    def says(self, words, *command):
        reply = self.call(*command)
        return words in (reply.decode() if isinstance(reply, bytes) else reply)


class Cluster:
    def __init__(self):
        self.nodes = []

    def start(self):
        self.nodes += [Node() for _ in range(6)]
        primaries, replicas = self.nodes[:3], self.nodes[3:]
        for place, node in enumerate(self.nodes):
            node.call("CLUSTER", "SET-CONFIG-EPOCH", place + 1)
        for place, node in enumerate(primaries):
            node.call("CLUSTER", "ADDSLOTSRANGE", place * SLOTS // 3, (place + 1) * SLOTS // 3 - 1)
        for place, node in enumerate(self.nodes):
            for other in self.nodes[:place]:
                node.call("CLUSTER", "MEET", HOST, other.port, other.bus)
        for primary, replica in zip(primaries, replicas, strict=True):
            wait_until(lambda p=primary, r=replica: r.says(p.id, "CLUSTER", "NODES"))
            replica.call("CLUSTER", "REPLICATE", primary.id)
        wait_until(lambda: all(node.says("state=online", "INFO", "replication") for node in primaries))
        wait_until(lambda: all(node.says("cluster_state:ok", "CLUSTER", "INFO") for node in self.nodes))
        wait_until(lambda: all(node.call("CLUSTER", "NODES").count(b"slave") == 3 for node in self.nodes))
        self.url = "redis+cluster://" + ",".join(f"{HOST}:{node.port}" for node in self.nodes[:2])

    def remove(self):
        for node in self.nodes:
            node.remove()

    def slot_of(self, key):
        return self.nodes[-1].call("CLUSTER", "KEYSLOT", key)

    def owner(self, slot):
        ranges = self.nodes[-1].call("CLUSTER", "SLOTS")
        [port] = [primary[1] for first, last, primary, *_ in ranges if first <= slot <= last]
        return next(node for node in self.nodes if node.port == port)

    def migrate(self, slot, pause):
        """As `redis-cli --cluster reshard` does, but slowly, so that the slot stays split for a while."""
        source = self.owner(slot)
        others = [node for node in self.nodes[:3] if node is not source]
        target = others[0]
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
        while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, 10):
            source.call("MIGRATE", HOST, target.port, "", 0, 5000, "KEYS", *keys)
            time.sleep(pause)
        for node in (target, source, others[1]):
            node.call("CLUSTER", "SETSLOT", slot, "NODE", target.id)
        wait_until(lambda: self.owner(slot) is target)
