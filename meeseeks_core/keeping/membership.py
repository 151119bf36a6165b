"""Changes to a store's set of shards, and their health."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

from meeseeks_core.arguments import require
from meeseeks_core.errors import BadInput, DataDamaged, ShardRefused, StorageError, UnknownName
from meeseeks_core.storage import keys
from meeseeks_core.storage.catalog import state_of
from meeseeks_core.storage.cluster import open_server
from meeseeks_core.storage.manifest import Manifest
from meeseeks_core.storage.roster import (
    Member,
    Membership,
    Roster,
    check_fitness,
    give_identity,
    identify,
    memory,
    outdated,
    sight,
    stranger,
)
from meeseeks_core.storage.sealing import seal_record
from meeseeks_core.storage.server import WRITE_TIMEOUT, Server, public_address
from meeseeks_core.storage.shards import Shards, warn_of_fragile

_HOME_COUNTS = ("commit", "roster_version")  # the home has each before any other shard

# KEYS: pending, doomed. ARGV: a shard.
_ABANDON_UPLOADS = """#!lua flags=allow-oom
for _, place in ipairs(redis.call('ZRANGE', KEYS[1], 0, -1)) do
  if string.match(place, '^%x+') == ARGV[1] then
    redis.call('ZREM', KEYS[1], place)
    redis.call('SADD', KEYS[2], place)
  end
end
"""

# KEYS: the shard. ARGV: its identity, a number above every count so far, the roster's version, the roster.
_START_AFRESH = """#!lua flags=allow-oom
redis.call('HSET', KEYS[1], 'id', ARGV[1], 'commit', ARGV[2], 'uploads', ARGV[2])
redis.call('HSET', KEYS[1], 'roster_version', ARGV[3], 'roster', ARGV[4])
"""


class UnknownShard(UnknownName):
    noun = "shard"


@dataclass(frozen=True)
class ShardStatus:
    id: str
    address: str
    home: bool
    draining: bool
    profiles: int
    problem: str | None = None
    memory: int = 0
    max_memory: int = 0
    durable: bool = False
    outdated: bool = False  # it has come back from an older copy


def find(membership: Membership, shard: str) -> Member:
    """The shard with this ID or URL."""
    require(str, shard=shard)
    address = public_address(shard) if "://" in shard else shard
    for member in membership.roster.members:
        if address in (member.id, member.address, membership.servers[member.id].address):
            return member
    raise UnknownShard(address, (member.address for member in membership.roster.members))


def add(shards: Shards, url: str) -> None:
    server = open_server(url)
    check_fitness(server)
    shards.look()
    before = shards.membership
    identity, theirs = identify(server)
    if before.roster.has(identity):
        raise ShardRefused(f"{server.address} is already a shard of this store.", server.address)
    if theirs and theirs.has(identity) and not any(old.id == identity for old in before.roster.former):
        raise stranger(server, blank=False)
    if theirs:  # it was removed from a store, and starts again as a new shard
        server.call("UNLINK", keys.SHARD, timeout=WRITE_TIMEOUT)
    member = Member(give_identity(server), server.address)
    shards.change_roster(
        lambda roster: replace(roster, members=(*roster.members, member)),
        replace(before, servers=before.servers | {member.id: server}),
    )
    warn_of_fragile([] if server.is_durable() else [server.address])


def set_draining(shards: Shards, shard: str, draining: bool) -> Member:
    shards.look()
    before = shards.membership
    member = find(before, shard)
    if draining and member.id == before.roster.home:
        raise BadInput(
            f"{member.address} is the home shard, which is never drained."
            " Replicate it and change its address, or restore a backup on other shards."
        )
    if member.draining != draining:
        shards.change_roster(lambda roster: _with(roster, replace(member, draining=draining)), before)
    return member


def strike_off(shards: Shards, member: Member, before: Membership) -> None:
    def change(roster: Roster) -> Roster:
        staying = tuple(each for each in roster.members if each.id != member.id)
        return replace(roster, members=staying, former=(*roster.former, member))

    shards.change_roster(change, before)


def change_address(shards: Shards, shard: str, url: str) -> None:
    server = open_server(url)
    check_fitness(server)
    before = shards.survey(server)
    member = find(before, shard)
    if (identity := identify(server)[0]) is None:
        raise ShardRefused(f"{server.address} is blank. Copy the shard's data to it first.", server.address)
    if identity != member.id:
        raise stranger(server, blank=False)
    _refuse_if_both_run(member, before.servers[member.id], server)
    before = replace(before, servers=before.servers | {member.id: server})
    if member.address != server.address:  # what was on its way to the old server may not be on the new one
        before.home.run(_ABANDON_UPLOADS, [keys.PENDING, keys.DOOMED], member.id)
    if member.id in _outdated(before.servers, before.roster.home, shards.newest_commit):
        raise outdated(server)

    def change(roster: Roster) -> Roster:
        return replace(
            _with(roster, replace(member, address=server.address)), former=(*roster.former, member)
        )

    shards.change_roster(change, before)
    server.close()


def accept_loss(shards: Shards) -> None:
    membership = shards.survey()
    for identity, server in membership.servers.items():
        if server.call("HGET", keys.SHARD, "id") not in (None, identity.encode()):
            raise stranger(server, blank=False)
    counts = [
        int(count)
        for server in membership.servers.values()
        for name, count in state_of(server).items()
        if name.startswith(("commit", "uploads")) and count.isdigit()
    ]
    # A running process may have seen a count that no shard remembers. None has seen one as high as the clock.
    fresh = max(int(time.time() * 1000), shards.newest_commit, *counts) + 1
    roster = membership.roster
    for identity, server in membership.servers.items():
        server.run(_START_AFRESH, [keys.SHARD], identity, fresh, roster.version, seal_record(roster))


def statuses(shards: Shards) -> list[ShardStatus]:
    try:
        with suppress(StorageError):
            shards.look()
        membership = shards.survey()
    except StorageError as error:
        problems = [sight(server).error or error for server in shards.given]
        pairs = zip(shards.given, problems, strict=True)
        return [ShardStatus("?", server.address, False, False, 0, str(problem)) for server, problem in pairs]
    home = membership.roster.home
    found = [
        _status(each, membership.servers[each.id], each.id == home) for each in membership.roster.members
    ]
    healthy = {each.id: membership.servers[each.id] for each in found if not each.problem}
    profiles, behind = Counter[str](), set[str]()
    with suppress(StorageError):
        if home in healthy:
            behind = _outdated(healthy, home, shards.newest_commit)
            profiles = _profiles(healthy[home])
    return [
        replace(each, problem=str(outdated(membership.servers[each.id])), outdated=True)
        if each.id in behind
        else replace(each, profiles=profiles[each.id])
        for each in found
    ]


def _with(roster: Roster, member: Member) -> Roster:
    return replace(roster, members=tuple(member if each.id == member.id else each for each in roster.members))


def _refuse_if_both_run(member: Member, old: Server, new: Server) -> None:
    """A process that still wrote to the old server would lose what it wrote."""
    for server in (old, open_server(member.address)):
        if sight(server).identity == member.id and _processes(server) != _processes(new):
            raise BadInput(f"The shard still runs at {server.address}, and this is a copy. Stop the old one.")


def _processes(server: Server) -> set[str]:
    return {node.info("server")["run_id"] for node in server.nodes()}


def _outdated(servers: dict[str, Server], home: str, seen: int) -> set[str]:
    """The shards that have come back from an older copy. Counts grow, so each is read after its floor."""
    newest = {name: max(_count(server, name) for server in servers.values()) for name in _HOME_COUNTS}
    newest["commit"] = max(newest["commit"], seen)
    behind = {home for name, count in newest.items() if _count(servers[home], name) < count}
    for shard, server in servers.items():
        if _count(servers[home], f"uploads:{shard}") > _count(server, "uploads"):
            behind.add(shard)
    return behind


def _count(server: Server, name: str) -> int:
    count = server.call("HGET", keys.SHARD, name) or b"0"
    if not count.isdigit():
        raise DataDamaged(f"The key {keys.SHARD} on the shard {server.address} is damaged.")
    return int(count)


def _status(member: Member, server: Server, is_home: bool) -> ShardStatus:
    status = ShardStatus(member.id, server.address, is_home, member.draining, 0)
    try:
        if (identity := identify(server)[0]) != member.id:
            raise stranger(server, blank=identity is None)
        check_fitness(server)
        used, limit = memory(server)
        return replace(status, memory=used, max_memory=limit, durable=server.is_durable())
    except StorageError as error:
        return replace(status, problem=str(error))


def _profiles(home: Server) -> Counter[str]:
    profiles: Counter[str] = Counter()
    for name, sealed in state_of(home).items():
        for part in Manifest.unseal(sealed, name).parts if name.startswith("manifest:") else ():
            profiles[part.shard] += part.live
    return profiles
