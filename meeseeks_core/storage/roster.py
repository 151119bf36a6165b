"""Which servers make up a store. A shard is known by an identity stored in it, not by its address."""

import secrets
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from meeseeks_core.errors import ShardRefused, StorageError
from meeseeks_core.storage import keys
from meeseeks_core.storage.checksums import seal_record, unseal_record
from meeseeks_core.storage.cluster import open_server
from meeseeks_core.storage.server import IN_A_CLUSTER, WRITE_TIMEOUT, Node, Server, demoted, read_info

# KEYS: the shard. ARGV: the roster's version, the roster, a commit that the shard must have seen.
# Returns 1 if the shard now holds this roster, and 0 if it holds another that is as new or lacks the commit.
_STORE_ROSTER = """#!lua flags=allow-oom
if (tonumber(redis.call('HGET', KEYS[1], 'commit')) or 0) < tonumber(ARGV[3]) then return 0 end
if (tonumber(redis.call('HGET', KEYS[1], 'roster_version')) or 0) < tonumber(ARGV[1]) then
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
    former: tuple[Member, ...] = ()  # removed shards, and the addresses that shards have moved from

    def store_on(self, server: Server, commit: int = 0) -> bool:
        return bool(server.run(_STORE_ROSTER, [keys.SHARD], self.version, seal_record(self), commit))

    def has(self, identity: str | None) -> bool:
        return any(member.id == identity for member in self.members)


@dataclass(frozen=True)
class Membership:
    roster: Roster
    servers: dict[str, Server]  # by identity, the home first

    @property
    def home(self) -> Server:
        return self.servers[self.roster.home]

    @cached_property
    def in_use(self) -> dict[str, Server]:
        """A draining shard is asked only for the data that it still holds, so once drained it may be off."""
        draining = {member.id for member in self.roster.members if member.draining}
        return {shard: server for shard, server in self.servers.items() if shard not in draining}

    def present(self) -> dict[str, Server]:
        """Those in use, and the draining ones that are still there."""
        servers = self.servers.items()
        return {id: server for id, server in servers if id in self.in_use or sight(server).identity == id}


@dataclass(frozen=True)
class Sighting:
    """What a server says that it is, or why it could not say."""

    server: Server
    identity: str | None = None
    roster: Roster | None = None
    error: StorageError | None = None

    def can_be_missed(self, roster: Roster) -> bool:
        is_draining = any(each.draining and each.address == self.server.address for each in roster.members)
        return self.has_left(roster) or (is_draining and not roster.has(self.identity))

    def has_left(self, roster: Roster) -> bool:
        address = self.server.address
        if any(member.address == address for member in roster.members):
            return False
        was_removed = not roster.has(self.identity) and any(self.identity == old.id for old in roster.former)
        return was_removed or any(old.address == address for old in roster.former)


def identify(server: Server) -> tuple[str | None, Roster | None]:
    identity, sealed = server.call("HMGET", keys.SHARD, "id", "roster")
    identity = identity and identity.decode(errors="replace")
    if sealed is None:
        return identity, None
    record = unseal_record(sealed, f"The roster on the shard {server.address}")
    members, former = (tuple(Member(**each) for each in record[name]) for name in ("members", "former"))
    return identity, Roster(record["version"], record["home"], members, former)


def sight(server: Server) -> Sighting:
    try:
        return Sighting(server, *identify(server))
    except StorageError as error:
        return Sighting(server, error=error)


def newest_roster(sightings: Iterable[Sighting]) -> Roster | None:
    """Of the store that most of these servers belong to."""
    rosters = [each.roster for each in sightings if each.roster]
    for home, _ in Counter(roster.home for roster in rosters).most_common(1):
        return max((each for each in rosters if each.home == home), key=lambda roster: roster.version)
    return None


def reach(roster: Roster, known: dict[str, Server], given: Iterable[Server]) -> Membership:
    """A given server is preferred to the roster's address for it, which has no password."""
    at = {server.address: server for server in given}
    members = sorted(roster.members, key=lambda member: member.id != roster.home)
    return Membership(
        roster, {m.id: known.get(m.id) or at.get(m.address) or open_server(m.address) for m in members}
    )


def give_identity(server: Server) -> str:
    server.call("HSETNX", keys.SHARD, "id", secrets.token_hex(8), timeout=WRITE_TIMEOUT)
    return str(server.call("HGET", keys.SHARD, "id").decode())


def by_identity(servers: Sequence[Server], identities: Sequence[str]) -> dict[str, Server]:
    known: dict[str, Server] = {}
    for server, identity in zip(servers, identities, strict=True):
        if identity in known:
            raise ShardRefused(
                f"{known[identity].address} and {server.address} are the same shard, or copies of one."
                " Give each shard once.",
                server.address,
            )
        known[identity] = server
    return known


def found_store(servers: Sequence[Server]) -> None:
    """Makes blank servers a store. Processes that race here reach the same roster, in any URL order."""
    for server in servers:
        check_fitness(server)
    known = by_identity(servers, [give_identity(server) for server in servers])
    members = tuple(Member(identity, known[identity].address) for identity in sorted(known))
    roster = Roster(1, members[0].id, members)
    if roster.store_on(known[roster.home]):
        for server in servers:
            roster.store_on(server)


def check_fitness(server: Server) -> None:
    for node in server.nodes():
        info = node.info("default")
        if int(info["redis_version"].partition(".")[0]) < 7:
            raise _unfit(node, f"runs Redis {info['redis_version']}. A shard needs 7.0 or later.")
        if node is server and info.get("cluster_enabled") == "1":
            raise _unfit(node, IN_A_CLUSTER)
        if node is server and info["role"] != "master":
            raise demoted(node.address)
        refuse_eviction(node, info)


def refuse_eviction(node: Node, info: dict[str, str]) -> None:
    if (policy := info["maxmemory_policy"]) != "noeviction":
        raise _unfit(node, f"may evict keys (its maxmemory-policy is {policy}). Set it to noeviction.")


def memory(*servers: Server) -> Iterator[tuple[int, int]]:
    """For each, the bytes in use, and the limit or 0. They are all asked at once."""
    for asked in [[(node, node.send([("INFO", "memory")])) for node in each.nodes()] for each in servers]:
        used, limits = 0, []
        for node, [reply] in asked:
            refuse_eviction(node, info := read_info(reply))
            used += int(info["used_memory"])
            limits.append(int(info["maxmemory"]))
        yield used, sum(limits) if all(limits) else 0


def stranger(server: Server, *, blank: bool) -> ShardRefused:
    if blank:
        return ShardRefused(
            f"The shard {server.address} is blank. If it is new, add it as a shard first. If it held data,"
            " put its files back, or run `meeseeks shards accept-loss` and restore a backup.",
            server.address,
        )
    return ShardRefused(
        f"The server {server.address} is another shard, or belongs to another store. Give the right one its"
        " address back, or its new address with `meeseeks shards move SHARD URL`.",
        server.address,
    )


def outdated(server: Server) -> ShardRefused:
    return ShardRefused(
        f"The shard {server.address} has come back from an older copy and lacks recent writes. Put its newest"
        " files back, or accept the loss with `meeseeks shards accept-loss`.",
        server.address,
    )


def _unfit(node: Node, reason: str) -> ShardRefused:
    return ShardRefused(f"{node.address} {reason}", node.address)
