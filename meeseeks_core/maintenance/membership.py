"""Changes to a store's set of shards."""

import time
from dataclasses import replace

from meeseeks_core.common.arguments import require
from meeseeks_core.errors import BadInput, ShardRefused, ShardUnavailable, UnknownName
from meeseeks_core.maintenance.health import ShardStatus, outdated_shards, statuses
from meeseeks_core.storage import keys
from meeseeks_core.storage.catalog import state_of
from meeseeks_core.storage.checksums import seal_record
from meeseeks_core.storage.cluster import open_server
from meeseeks_core.storage.roster import (
    Member,
    Membership,
    Roster,
    check_fitness,
    give_identity,
    identify,
    outdated,
    sight,
    stranger,
)
from meeseeks_core.storage.server import WRITE_TIMEOUT, Server, public_address
from meeseeks_core.storage.shards import Shards, warn_of_fragile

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
    known = {each.id: each for each in statuses(shards)}
    before = shards.survey()
    member = find(before, shard)
    if draining and member.id == before.roster.home:
        raise BadInput(
            f"{member.address} is the home shard, which is never drained."
            " Replicate it and change its address, or restore a backup on other shards."
        )
    _refuse_if_unwell(known[before.roster.home], known[member.id], draining)
    if member.draining != draining:
        shards.change_roster(lambda roster: _with(roster, replace(member, draining=draining)), before)
    return member


def abandon_uploads(membership: Membership, shard: str) -> None:
    """The writes that were putting data on this shard can then no longer commit."""
    membership.home.run(_ABANDON_UPLOADS, [keys.PENDING, keys.DOOMED], shard)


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
        abandon_uploads(before, member.id)
    if member.id in outdated_shards(before.present(), before.roster.home, shards.newest_commit):
        raise outdated(server)

    def change(roster: Roster) -> Roster:
        return replace(
            _with(roster, replace(member, address=server.address)), former=(*roster.former, member)
        )

    shards.change_roster(change, before)
    server.close()


def accept_loss(shards: Shards) -> None:
    membership = shards.survey()
    servers = {
        shard: server
        for shard, server in membership.servers.items()
        if shard in membership.in_use or not sight(server).error
    }
    for identity, server in servers.items():
        if server.call("HGET", keys.SHARD, "id") not in (None, identity.encode()):
            raise stranger(server, blank=False)
    counts = [
        int(count)
        for server in servers.values()
        for name, count in state_of(server).items()
        if name.startswith(("commit", "uploads")) and count.isdigit()
    ]
    # A running process may have seen a count that no shard remembers. None has seen one as high as the clock.
    fresh = max(int(time.time() * 1000), shards.newest_commit, *counts) + 1
    roster = membership.roster
    for identity, server in servers.items():
        server.run(_START_AFRESH, [keys.SHARD], identity, fresh, roster.version, seal_record(roster))


def _refuse_if_unwell(home: ShardStatus, shard: ShardStatus, draining: bool) -> None:
    """A shard that cannot be read can be given up if it holds nothing, but not put back in use."""
    if shard.problem and not draining:
        raise ShardRefused(
            f"{shard.address} cannot be used again. Its state is: {shard.state}.", shard.address
        )
    for each in [home] if shard.datasets == () else [home, shard]:
        if each.state not in ("healthy", "unfit", "cannot save"):
            error = ShardUnavailable if each.state == "down" else ShardRefused
            raise error(str(each.problem), each.address)


def _with(roster: Roster, member: Member) -> Roster:
    return replace(roster, members=tuple(member if each.id == member.id else each for each in roster.members))


def _refuse_if_both_run(member: Member, old: Server, new: Server) -> None:
    """A process that still wrote to the old server would lose what it wrote."""
    for server in (old, open_server(member.address)):
        if sight(server).identity == member.id and _primaries(server) not in (set(), _primaries(new)):
            raise BadInput(f"The shard still runs at {server.address}, and this is a copy. Stop the old one.")


def _primaries(server: Server) -> set[str]:
    infos = [node.info("default") for node in server.nodes()]
    return {info["run_id"] for info in infos if info["role"] == "master"}
