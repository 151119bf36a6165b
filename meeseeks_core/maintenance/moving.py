"""Moving data between shards while reads and writes go on.

A move copies a bundle under a new token and swaps the manifest, like any write. Each is complete in itself,
so work that was interrupted resumes by being asked for again.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations
from typing import TypeVar

from meeseeks_core.errors import DataMissing, WriteFailed
from meeseeks_core.maintenance import membership
from meeseeks_core.maintenance.inventory import Accounts, StoredBundle, collect_until, sweep
from meeseeks_core.maintenance.persistence import rewrite_files
from meeseeks_core.storage.catalog import Catalog, Version
from meeseeks_core.storage.collection import Uploads
from meeseeks_core.storage.manifest import Manifest, Part, Patch, Piece, Place
from meeseeks_core.storage.roster import Member
from meeseeks_core.writing.draft import Progress

_WORTH_MOVING = 0.9  # a part moves if it weighs at most this share of the gap between two shards

Plain = TypeVar("Plain", Patch, Piece)


@dataclass(frozen=True)
class Move:
    dataset: str
    item: Part | Patch | Piece
    target: str | None = None  # the emptiest shard, if none


def rebalance(catalog: Catalog, progress: Progress) -> int:
    """Finishes any drain, then evens out the other shards. Returns how many bundles it moved."""
    catalog.shards.look()
    members = catalog.shards.membership.roster.members
    moved = sum(_empty(catalog, member.id, progress) for member in members if member.draining)
    return moved + _carry_out(catalog, _even_out(catalog), progress)


def drain(catalog: Catalog, shard: str, progress: Progress) -> int:
    return _empty(catalog, membership.set_draining(catalog.shards, shard, True).id, progress)


def remove(catalog: Catalog, shard: str, progress: Progress) -> None:
    member = membership.set_draining(catalog.shards, shard, True)
    before = catalog.shards.membership
    if member.id in before.present():
        _wipe(catalog, member, progress)
    else:
        membership.abandon_uploads(before, member.id)
        _empty(catalog, member.id, progress)  # fails if a write has just committed data there
    membership.strike_off(catalog.shards, member, before)


def _wipe(catalog: Catalog, member: Member, progress: Progress) -> None:
    def is_unused(accounts: Accounts) -> bool:
        # A write that began before the drain may yet commit data here, and a long read may still need some.
        _empty(catalog, member.id, progress)
        return all(holder != member.id for holder, _ in accounts.places)

    collect_until(catalog, is_unused)
    sweep(catalog)
    rewrite_files([catalog.shards.server(member.id)])  # a later erasure will not reach this server


def _empty(catalog: Catalog, shard: str, progress: Progress) -> int:
    moved = 0
    while moves := [move for move in _everything(catalog) if move.item.shard == shard]:
        if not membership.find(catalog.shards.membership, shard).draining:
            raise WriteFailed("The shard was put back in use before it had been drained.")
        moved += _carry_out(catalog, moves, progress)
    progress(moved, moved)
    return moved


def _everything(catalog: Catalog) -> list[Move]:
    moves: list[Move] = []
    for name, version in catalog.read_all().items():
        moves += (Move(name, part) for part in version.manifest.parts)
        moves += (Move(name, patch) for part in version.manifest.parts for patch in part.patches)
        moves += (Move(name, piece) for each in version.manifest.lists for piece in each.pieces)
    return moves


def _even_out(catalog: Catalog) -> list[Move]:
    parts = [(move.dataset, move.item) for move in _everything(catalog) if not isinstance(move.item, Piece)]
    loads = {member.id: 0 for member in catalog.shards.membership.roster.members if not member.draining}
    for _, part in parts:
        if part.shard in loads:
            loads[part.shard] += part.weight
    moves: list[Move] = []
    while True:
        gaps = {(giver, taker): loads[giver] - loads[taker] for giver, taker in permutations(loads, 2)}
        # Each choice with how far it lowers the sum of the loads' squares.
        choices = [
            (part.weight * (gap - part.weight), index, taker)
            for index, (_, part) in enumerate(parts)
            for taker in loads
            if part.weight <= (gap := gaps.get((part.shard, taker), -1)) * _WORTH_MOVING
        ]
        if not choices:
            return moves
        _, index, taker = max(choices)
        dataset, part = parts.pop(index)
        loads[part.shard] -= part.weight
        loads[taker] += part.weight
        moves.append(Move(dataset, part, taker))


def _carry_out(catalog: Catalog, moves: list[Move], progress: Progress) -> int:
    moved = 0
    for done, move in enumerate(moves):
        progress(done, len(moves))
        moved += _move(catalog, move)
        catalog.collector.keep_collecting()
    return moved


def _move(catalog: Catalog, move: Move) -> bool:
    """Returns False if a write had replaced the bundle first."""
    old = move.item.shard, move.item.base if isinstance(move.item, Part) else move.item.token

    def is_named() -> bool:
        return old in catalog.read(move.dataset).manifest.places()

    with catalog.uploads() as uploads:
        try:
            new = is_named() and _copy(catalog, uploads, old, move.target)
        except DataMissing:
            if is_named():
                raise
            return False
        if not new:
            return False
        # Only now, so that writers do not wait for the copy. A part's dead rows may change until then.
        with catalog.lease(move.dataset) as lease, suppress(_Replaced):
            catalog.commit(move.dataset, lambda version: _moved(catalog, uploads, version, old, new), [lease])
            return True
    return False


class _Replaced(Exception):
    """The manifest no longer names the bundle that was copied."""


def _copy(catalog: Catalog, uploads: Uploads, place: Place, target: str | None) -> Place:
    return uploads.add(StoredBundle(catalog.bundle(*place), catalog.shards.server(place[0])), target)


def _moved(catalog: Catalog, uploads: Uploads, version: Version, old: Place, new: Place) -> Manifest:
    manifest, (shard, token) = version.manifest, new
    if old not in manifest.places():
        raise _Replaced

    def part(each: Part) -> Part:
        if each.base != old[1]:
            return replace(each, patches=tuple(map(plain, each.patches)))
        dead = each.dead and _copy(catalog, uploads, (each.shard, each.dead), shard)[1]
        return replace(each, shard=shard, base=token, dead=dead)

    def plain(each: Plain) -> Plain:
        return replace(each, shard=shard, token=token) if each.token == old[1] else each

    lists = tuple(replace(each, pieces=tuple(map(plain, each.pieces))) for each in manifest.lists)
    return replace(manifest, parts=tuple(map(part, manifest.parts)), lists=lists)
