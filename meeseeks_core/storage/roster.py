"""Which servers make up a store. A shard is known by an identity stored in it, not by its address."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from meeseeks_core.errors import ShardRefused
from meeseeks_core.storage import keys
from meeseeks_core.storage.sealing import seal_record, unseal_record
from meeseeks_core.storage.server import Server

# KEYS: the shard. ARGV: the roster's version, the roster.
# Returns 1 if the shard now holds this roster, and 0 if it holds another that is as new.
_STORE_ROSTER = """#!lua flags=allow-oom
if tonumber(redis.call('HGET', KEYS[1], 'roster_version') or 0) < tonumber(ARGV[1]) then
  redis.call('HSET', KEYS[1], 'roster_version', ARGV[1], 'roster', ARGV[2])
end
return redis.call('HGET', KEYS[1], 'roster') == ARGV[2] and 1 or 0
"""


@dataclass(frozen=True)
class Member:
    id: str
    address: str
    draining: bool = False


@dataclass(frozen=True)
class Roster:
    version: int
    home: str
    members: tuple[Member, ...]

    def store_on(self, server: Server) -> bool:
        return bool(server.run(_STORE_ROSTER, [keys.SHARD], self.version, seal_record(self)))


def identify(server: Server) -> tuple[str | None, Roster | None]:
    identity, sealed = server.call("HMGET", keys.SHARD, "id", "roster")
    if sealed is None:
        return identity and identity.decode(errors="replace"), None
    record = unseal_record(sealed, f"The roster on the shard {server.address}")
    members = tuple(Member(**member) for member in record["members"])
    return identity and identity.decode(errors="replace"), Roster(**record | {"members": members})


def give_identity(server: Server) -> str:
    server.call("HSETNX", keys.SHARD, "id", secrets.token_hex(8))
    return str(server.call("HGET", keys.SHARD, "id").decode())


def by_identity(servers: Sequence[Server], identities: Sequence[str]) -> dict[str, Server]:
    known: dict[str, Server] = {}
    for server, identity in zip(servers, identities, strict=True):
        if identity in known:
            raise ShardRefused(
                f"{known[identity].address} and {server.address} are the same shard, or copies of one."
                " Give each shard once."
            )
        known[identity] = server
    return known


def found_store(servers: Sequence[Server]) -> None:
    """Makes blank servers a store. Processes that race here reach the same roster, in any URL order."""
    known = by_identity(servers, [give_identity(server) for server in servers])
    members = tuple(Member(identity, known[identity].address) for identity in sorted(known))
    roster = Roster(1, members[0].id, members)
    if roster.store_on(known[roster.home]):
        for server in servers:
            roster.store_on(server)


def check_fitness(server: Server) -> None:
    info = server.info("default")
    if int(info["redis_version"].partition(".")[0]) < 7:
        raise ShardRefused(
            f"{server.address} runs Redis {info['redis_version']}. A shard needs 7.0 or later."
        )
    if info["maxmemory_policy"] != "noeviction":
        raise ShardRefused(
            f"{server.address} may evict keys (its maxmemory-policy is {info['maxmemory_policy']})."
            " Set it to noeviction."
        )
