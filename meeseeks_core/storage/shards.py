"""The servers of one store: joining them, checking them on every read, and sending them work."""

import threading
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from meeseeks_core.errors import (
    BadInput,
    DataDamaged,
    DurabilityWarning,
    ShardProblem,
    SnapshotExpired,
    StorageError,
    WriteFailed,
)
from meeseeks_core.storage import keys
from meeseeks_core.storage.cluster import open_server
from meeseeks_core.storage.roster import (
    Membership,
    Roster,
    by_identity,
    check_fitness,
    found_store,
    memory,
    newest_roster,
    outdated,
    reach,
    sight,
    stranger,
)
from meeseeks_core.storage.server import READ_TIMEOUT, Command, Demoted, Server
from meeseeks_core.storage.tasks import Request, T, Task


class Shards:
    def __init__(self, urls: Sequence[str]) -> None:
        if not urls:
            raise BadInput("Give the URL of at least one shard.")
        self.given = [open_server(url) for url in urls]
        self.newest_commit = 0  # that this process has seen
        self.uploads: dict[str, int] = {}  # for each bundle of a write under way, its shard's count after it
        self.last_emptiest = ""
        self._membership: Membership | None = None
        self._joining = threading.Lock()

    @property
    def membership(self) -> Membership:
        return self._membership or self._join()

    @property
    def home(self) -> Server:
        return self.membership.home

    def look(self, *names: str) -> list[Any]:
        """These entries of the home's state, once every shard has shown that it is there and itself."""
        membership, seen = self.membership, self.newest_commit
        command = ("HMGET", keys.SHARD, "id", "roster_version", "commit", *names)
        try:
            waiting = [server.ask_primary(command) for server in membership.in_use.values()]
            states = [state for [state] in waiting]
            for (identity, server), state in zip(membership.in_use.items(), states, strict=True):
                if state[0] != identity.encode():
                    raise stranger(server, blank=state[0] is None)
        except ShardProblem as error:
            # The shard may have been removed, or have moved.
            silent = None if isinstance(error, Demoted) else error.address
            others = [server for server in membership.servers.values() if server.address != silent]
            if self._follow_roster(membership, others):
                return self.look(*names)
            raise
        try:
            version, commits = int(states[0][1] or 0), [int(state[2] or 0) for state in states]
        except ValueError:
            raise _garbled(membership, states) from None
        if version != membership.roster.version:
            if not self._follow_roster(membership, [membership.home]):
                raise sight(membership.home).error or outdated(membership.home)
            return self.look(*names)
        if (newest := max(seen, *commits)) > commits[0]:
            # A write may have landed between the home's reply and another's, so look a second time.
            if int(membership.home.call("HGET", keys.SHARD, "commit") or 0) < newest:
                raise outdated(membership.home)
            return self.look(*names)
        if newest > self.newest_commit:
            self.newest_commit = newest
        return list(states[0][3:])

    def saw_commit(self, commit: int) -> None:
        self.newest_commit = max(self.newest_commit, commit)

    def exchange(self, requests: Sequence[Request], timeout: float = READ_TIMEOUT) -> list[Any]:
        """The reply to each request, in one round trip."""
        return list(self._stream(requests, timeout))

    def run(self, task: Task[T]) -> T:
        try:
            requests = next(task)
            while True:
                requests = task.send(self._stream(requests, READ_TIMEOUT))
        except StopIteration as finished:
            result: T = finished.value
            return result

    def server(self, shard: str) -> Server:
        if shard not in self.membership.servers:
            self.look()
        try:
            return self.membership.servers[shard]
        except KeyError:
            raise SnapshotExpired("The work stalled while a shard was removed. Start it again.") from None

    def with_room(self, room: int) -> list[str]:
        """The shards that can take `room` more bytes, emptiest first. If none can, all that take data."""
        membership = self.membership
        shards = [member.id for member in membership.roster.members if not member.draining]
        loads = sorted(zip(memory(*map(membership.servers.__getitem__, shards)), shards, strict=True))
        roomy = [shard for (used, limit), shard in loads if not 0 < limit < used + room]
        return roomy or [shard for _, shard in loads]

    def change_roster(self, change: Callable[[Roster], Roster], before: Membership) -> None:
        """`before` has a server for every shard that is to stay or to come. The home's copy decides."""
        after = replace(change(before.roster), version=before.roster.version + 1)
        if not after.store_on(before.home, self.newest_commit):
            self.look()
            raise WriteFailed("Someone else changed the shards at the same moment. Try again.")
        self._membership = reach(after, before.servers, ())
        for server in before.servers.values():
            with suppress(StorageError):  # the next change brings its copy up to date
                after.store_on(server)

    def survey(self, *more: Server) -> Membership:
        """The newest roster and a server for each shard, as far as can be learned while some are down."""
        known = self._membership
        given = [*more, *(known.servers.values() if known else self.given)]
        sightings = list(map(sight, given))
        roster = newest_roster(sightings) or (known and known.roster)
        if not roster:
            raise next((each.error for each in sightings if each.error), stranger(given[0], blank=True))
        if known and (roster.home != known.roster.home or roster.version <= known.roster.version):
            return known
        servers = {str(each.identity): each.server for each in sightings if not each.has_left(roster)}
        return reach(roster, servers, given)

    def close(self) -> None:
        for server in [*self.given, *(self._membership.servers.values() if self._membership else ())]:
            server.close()

    def _stream(self, requests: Sequence[Request], timeout: float) -> Iterator[Any]:
        """Each reply can be decoded while the shards send the next. Equal requests are sent once."""
        times = Counter(requests)
        commands: dict[str, list[Command]] = defaultdict(list)
        for shard, command in times:
            commands[shard].append(command)
        waiting = {shard: self.server(shard).send(sent, timeout) for shard, sent in commands.items()}
        shared: dict[Request, Any] = {}
        for request in requests:
            reply = shared[request] if request in shared else next(waiting[request[0]])
            if times[request] > 1:
                shared[request] = reply
            yield reply

    def _join(self) -> Membership:
        sightings = list(map(sight, self.given))
        if not any(each.error for each in sightings) and not all(each.roster for each in sightings):
            if not any(each.roster for each in sightings):
                found_store(self.given)
            sightings = list(map(sight, self.given))  # again: another process may be founding it
        roster = newest_roster(sightings)
        present = [each for each in sightings if not (roster and each.can_be_missed(roster))]
        for each in sorted(present, key=lambda each: not each.error):
            if each.error or not (roster and roster.has(each.identity)):
                raise each.error or stranger(each.server, blank=each.roster is None)
        assert roster
        known = by_identity([each.server for each in present], [str(each.identity) for each in present])
        membership = reach(roster, known, self.given)
        checked = [server for shard, server in known.items() if shard in membership.in_use]
        for server in checked:
            check_fitness(server)
        fragile = [server.address for server in checked if not server.is_durable()]
        with self._joining:
            if self._membership is None:
                self._membership = membership
                warn_of_fragile(fragile)
            return self._membership

    def _follow_roster(self, membership: Membership, servers: Iterable[Server]) -> bool:
        """Adopts a newer roster than this one, if one of these servers has it."""
        old = membership.roster
        for server in servers:
            new = sight(server).roster
            if new and new.home == old.home and new.version > old.version:
                staying = {(each.id, each.address) for each in new.members}
                known = {m.id: membership.servers[m.id] for m in old.members if (m.id, m.address) in staying}
                with self._joining:
                    if self.membership.roster.version < new.version:
                        self._membership = reach(new, known, self.given)
                return True
        return self._membership is not membership


def fragility(addresses: Sequence[str]) -> str:
    listed = ", ".join(addresses)
    return f"A crash can lose recent writes on {listed}. Set appendonly yes and appendfsync always."


def warn_of_fragile(addresses: Sequence[str]) -> None:
    if addresses:
        warnings.warn(fragility(addresses), DurabilityWarning, stacklevel=1)


def _garbled(membership: Membership, states: Sequence[Any]) -> DataDamaged:
    addresses = [
        server.address
        for server, state in zip(membership.in_use.values(), states, strict=True)
        if not all((number or b"0").isdigit() for number in state[1:3])
    ]
    return DataDamaged(f"The key {keys.SHARD} on the shard {', '.join(addresses)} is damaged.")
