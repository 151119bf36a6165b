"""The servers of one store: joining them, checking them on every read, and sending them work."""

import threading
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from meeseeks_core.errors import (
    BadInput,
    DurabilityWarning,
    ShardProblem,
    ShardRefused,
    StorageError,
    WriteFailed,
)
from meeseeks_core.storage import keys
from meeseeks_core.storage.roster import (
    Member,
    Roster,
    by_identity,
    check_fitness,
    found_store,
    give_identity,
    identify,
)
from meeseeks_core.storage.server import READ_TIMEOUT, Command, Server, ask_all
from meeseeks_core.storage.tasks import Request, T, Task


@dataclass(frozen=True)
class Membership:
    roster: Roster
    servers: dict[str, Server]  # by identity, the home first


class Shards:
    def __init__(self, urls: Sequence[str]) -> None:
        if not urls:
            raise BadInput("Give the URL of at least one shard.")
        self.given = [Server(url) for url in urls]
        self._membership: Membership | None = None
        self._newest_commit = 0
        self._joining = threading.Lock()

    @property
    def membership(self) -> Membership:
        return self._membership or self._join()

    @property
    def home(self) -> Server:
        membership = self.membership
        return membership.servers[membership.roster.home]

    def look(self, *names: str) -> list[Any]:
        """These entries of the home's state, once every shard has shown that it is there and itself."""
        membership, seen = self.membership, self._newest_commit
        commands = [("HMGET", keys.SHARD, "id", "roster_version", "commit", *names)]
        try:
            replies = ask_all([(server, commands) for server in membership.servers.values()])
            states = [state for [state] in replies]
            for (identity, server), state in zip(membership.servers.items(), states, strict=True):
                if state[0] != identity.encode():
                    raise _stranger(server, blank=state[0] is None)
        except ShardProblem as error:
            # The shard may have been removed, or have moved. Only the home can say.
            if error.address != self.home.address and self._follow_roster(membership):
                return self.look(*names)
            raise
        if int(states[0][1] or 0) != membership.roster.version and self._follow_roster(membership):
            return self.look(*names)
        commits = [int(state[2] or 0) for state in states]
        if (newest := max(seen, *commits)) > commits[0]:
            self._refuse_if_behind(newest)
            return self.look(*names)
        self._newest_commit = max(self._newest_commit, newest)
        return list(states[0][3:])

    def saw_commit(self, commit: int) -> None:
        self._newest_commit = max(self._newest_commit, commit)

    def exchange(self, requests: Sequence[Request], timeout: float = READ_TIMEOUT) -> list[Any]:
        """The reply to each request, in one round trip. Equal requests are sent once."""
        commands: dict[str, dict[Command, Any]] = defaultdict(dict)
        for shard, command in requests:
            commands[shard][command] = None
        replies = ask_all([(self.server(shard), list(sent)) for shard, sent in commands.items()], timeout)
        for sent, answers in zip(commands.values(), replies, strict=True):
            sent.update(zip(list(sent), answers, strict=True))
        return [commands[shard][command] for shard, command in requests]

    def run(self, task: Task[T]) -> T:
        try:
            requests = next(task)
            while True:
                requests = task.send(self.exchange(requests))
        except StopIteration as finished:
            result: T = finished.value
            return result

    def server(self, shard: str) -> Server:
        if shard not in self.membership.servers:
            self._follow_roster(self.membership)
        if shard not in self.membership.servers:
            raise ShardRefused(f"The shard {shard} is no longer part of this store.")
        return self.membership.servers[shard]

    def emptiest(self, room: int) -> str:
        """The shard that should take `room` more bytes."""
        choices = []
        for member in self.membership.roster.members:
            if not member.draining:
                info = self.server(member.id).info("memory")
                used, limit = int(info["used_memory"]), int(info["maxmemory"])
                choices.append((0 < limit < used + room, used, member.id))
        return min(choices)[2]

    def add(self, url: str) -> None:
        server = Server(url)
        check_fitness(server)
        self.look()
        identity, roster = identify(server)
        if identity in self.membership.servers:
            raise ShardRefused(f"{server.address} is already a shard of this store.")
        if roster is not None:
            raise _stranger(server, blank=False)
        member = Member(give_identity(server), server.address)
        self.change_roster(lambda roster: replace(roster, members=(*roster.members, member)), server)
        _warn_if_not_durable([server])

    def change_roster(self, change: Callable[[Roster], Roster], *new_servers: Server) -> None:
        self.look()
        before = self.membership.roster
        after = replace(change(before), version=before.version + 1)
        if not after.store_on(self.home):
            raise WriteFailed("Someone else changed the shards at the same moment. Try again.")
        self.given += new_servers
        self._follow_roster(self.membership)
        for server in self.membership.servers.values():
            after.store_on(server)

    def survey(self) -> list[tuple[Member, Server, bool]]:
        """Each shard and whether it is the home, as far as can be learned while some are down."""
        with suppress(StorageError):
            self.look()
        if self._membership:
            roster, servers = self._membership.roster, self._membership.servers
            return [(member, servers[member.id], member.id == roster.home) for member in roster.members]
        found = []
        for server in self.given:
            identity, theirs = None, None
            with suppress(StorageError):
                identity, theirs = identify(server)
            found.append(
                (Member(identity or "?", server.address), server, bool(theirs and theirs.home == identity))
            )
        return found

    def close(self) -> None:
        for server in [*self.given, *(self._membership.servers.values() if self._membership else ())]:
            server.close()

    def _join(self) -> Membership:
        found = [identify(server) for server in self.given]
        for server in self.given:
            check_fitness(server)
        if not any(roster for _, roster in found):
            found_store(self.given)
        found = [identify(server) for server in self.given]  # again: another process may be founding it
        roster = max((roster for _, roster in found if roster), key=lambda roster: roster.version)
        for server, (identity, theirs) in zip(self.given, found, strict=True):
            if identity not in {member.id for member in roster.members}:
                raise _stranger(server, blank=theirs is None)
        known = by_identity(self.given, [str(identity) for identity, _ in found])
        with self._joining:
            if self._membership is None:
                self._membership = _reach(roster, known)
                _warn_if_not_durable(self.given)
            return self._membership

    def _follow_roster(self, membership: Membership) -> bool:
        """Adopts the home's roster if it is newer than this one."""
        home = membership.servers[membership.roster.home]
        identity, roster = identify(home)
        if identity != membership.roster.home or not roster or roster.version <= membership.roster.version:
            return False
        given = {server.address: server for server in self.given}
        unchanged = {(member.id, member.address) for member in membership.roster.members}
        known = {
            member.id: membership.servers[member.id]
            if (member.id, member.address) in unchanged
            else given.get(member.address) or Server(member.address)
            for member in roster.members
        }
        self._membership = _reach(roster, known)
        return True

    def _refuse_if_behind(self, commit: int) -> None:
        # A write may have landed between the home's reply and another's, so look a second time.
        if int(self.home.call("HGET", keys.SHARD, "commit") or 0) < commit:
            raise ShardRefused(
                f"The home shard {self.home.address} has come back from an older copy and lacks recent"
                " writes. Put its newest files back, or restore a backup."
            )


def _reach(roster: Roster, known: dict[str, Server]) -> Membership:
    members = sorted(roster.members, key=lambda member: member.id != roster.home)
    return Membership(roster, {each.id: known.get(each.id) or Server(each.address) for each in members})


def _stranger(server: Server, *, blank: bool) -> ShardRefused:
    if blank:
        return ShardRefused(
            f"The shard {server.address} is blank. If it held data, put its files back or restore a backup."
            " If it is new, add it as a shard first.",
            server.address,
        )
    return ShardRefused(
        f"The server {server.address} is another shard, or belongs to another store.", server.address
    )


def _warn_if_not_durable(servers: Sequence[Server]) -> None:
    if addresses := [server.address for server in servers if not server.is_durable()]:
        warnings.warn(
            f"A crash can lose recent writes on {', '.join(addresses)}."
            " Set appendonly yes and appendfsync always.",
            DurabilityWarning,
            stacklevel=1,
        )
