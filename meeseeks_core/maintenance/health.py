"""What state each shard is in and, where it is a bad one, what to do next."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from meeseeks_core.errors import DataDamaged, ShardUnavailable, StorageError
from meeseeks_core.storage import keys
from meeseeks_core.storage.catalog import state_of
from meeseeks_core.storage.manifest import Manifest
from meeseeks_core.storage.roster import Member, check_fitness, identify, memory, outdated, sight, stranger
from meeseeks_core.storage.server import Demoted, DiskFailed, Server
from meeseeks_core.storage.shards import Shards

State = Literal[
    "healthy",
    "down",
    "blank",
    "wrong server",
    "replica",
    "unfit",
    "cannot save",
    "out of date",
    "data missing",
]

_HOME_COUNTS = ("commit", "roster_version")  # the home has each before any other shard
_STATES: dict[type[StorageError], State] = {
    ShardUnavailable: "down",
    Demoted: "replica",
    DiskFailed: "cannot save",
    DataDamaged: "data missing",
}


@dataclass(frozen=True)
class ShardStatus:
    id: str
    address: str
    home: bool
    draining: bool
    profiles: int = 0
    problem: str | None = None
    memory: int = 0
    max_memory: int = 0
    durable: bool = False
    state: State = "healthy"
    datasets: tuple[str, ...] | None = None  # with data on it; None while the home cannot say

    @property
    def outdated(self) -> bool:
        return self.state == "out of date"

    @property
    def drained(self) -> bool:
        """Nothing needs it, whatever its state."""
        return self.draining and self.datasets == ()


def statuses(shards: Shards) -> list[ShardStatus]:
    try:
        with suppress(StorageError):
            shards.look()
        membership = shards.survey()
    except StorageError as error:
        return [_without_a_roster(server, error) for server in shards.given]
    home, servers = membership.roster.home, membership.servers
    found = {each.id: _status(each, servers[each.id], each.id == home) for each in membership.roster.members}
    with suppress(StorageError):
        if found[home].state in ("healthy", "cannot save"):
            healthy = {shard: servers[shard] for shard in found if shard == home or not found[shard].problem}
            for shard in outdated_shards(healthy, home, shards.newest_commit):
                found[shard] = _failing(found[shard], outdated(servers[shard]), "out of date")
            manifests = _manifests(servers[home])
            for shard in found:
                found[shard] = _with_contents(found[shard], manifests)
                found[shard] = _with_losses(found[shard], servers[shard], servers[home], manifests)
    return list(map(_with_next_step, found.values()))


def outdated_shards(servers: dict[str, Server], home: str, seen: int) -> set[str]:
    """Those that have come back from an older copy. Counts grow, so each is read after its floor."""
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


def _without_a_roster(server: Server, error: StorageError) -> ShardStatus:
    status = ShardStatus("?", server.address, False, False)
    return _failing(status, sight(server).error or error, "blank")


def _status(member: Member, server: Server, is_home: bool) -> ShardStatus:
    status = ShardStatus(member.id, server.address, is_home, member.draining)
    try:
        if (identity := identify(server)[0]) != member.id:
            blank = identity is None
            return _failing(status, stranger(server, blank=blank), "blank" if blank else "wrong server")
        check_fitness(server)
        for node in server.nodes():
            node.call("PING")  # refused by a server that cannot write its files
        [(used, limit)] = memory(server)
        return replace(status, memory=used, max_memory=limit, durable=server.is_durable())
    except StorageError as error:
        return _failing(status, error, "unfit")


def _failing(status: ShardStatus, error: StorageError, otherwise: State) -> ShardStatus:
    return replace(status, problem=str(error), state=_STATES.get(type(error), otherwise))


def _manifests(home: Server) -> dict[str, Manifest]:
    manifests = {}
    for entry, sealed in state_of(home).items():
        if entry.startswith("manifest:"):
            name = entry.removeprefix("manifest:")
            manifests[name] = Manifest.unseal(sealed, name)
    return manifests


def _tokens(manifest: Manifest, shard: str) -> set[str]:
    return {token for holder, token in manifest.places() if holder == shard}


def _with_contents(status: ShardStatus, manifests: Mapping[str, Manifest]) -> ShardStatus:
    parts = [part for manifest in manifests.values() for part in manifest.parts if part.shard == status.id]
    datasets = sorted(name for name, manifest in manifests.items() if _tokens(manifest, status.id))
    return replace(status, profiles=sum(part.live for part in parts), datasets=tuple(datasets))


def _with_losses(
    status: ShardStatus, server: Server, home: Server, manifests: Mapping[str, Manifest]
) -> ShardStatus:
    """Only asks whether each bundle is there. `check` reads them."""
    tokens = [token for manifest in manifests.values() for token in _tokens(manifest, status.id)]
    if status.problem or not tokens:
        return status
    replies = server.send([("EXISTS", keys.blobs(token)) for token in tokens])
    gone = {token for token, exists in zip(tokens, replies, strict=True) if not exists}
    # A write may have replaced them meanwhile.
    now = _manifests(home) if gone else {}
    if not (damaged := [name for name, manifest in now.items() if gone & _tokens(manifest, status.id)]):
        return status
    problem = (
        f"The shard {status.address} has lost data of {_quoted(damaged)}. Restore a backup with"
        " `meeseeks restore FILE --replace`, or delete what is damaged and import it again."
    )
    return replace(status, problem=problem, state="data missing", profiles=0)


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in sorted(names))


def _with_next_step(status: ShardStatus) -> ShardStatus:
    remove = f"`meeseeks shards remove {status.id}`"
    if status.problem and status.drained:
        return replace(status, problem=f"{status.address} is drained, and nothing needs it. Run {remove}.")
    if status.state != "down":
        return status
    if status.datasets == () and not status.home:
        step = f"Start it or, as it holds no data, run {remove}."
    else:
        step = (
            f"Start it. If it has a new address or password, run `meeseeks shards move {status.id} URL`."
            " If its data is gone for good, start a blank Redis in its place."
        )
    return replace(status, problem=f"{str(status.problem).rstrip('.')}. {step}")
