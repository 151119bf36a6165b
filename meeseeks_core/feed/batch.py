"""Many messages as a few engine calls, with the result that one call each, in order, would have."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from itertools import compress

import polars as pl

from meeseeks_core.common.folding import fold
from meeseeks_core.errors import BadInput, StorageError, UnknownList
from meeseeks_core.feed import tracked
from meeseeks_core.feed.letters import DeadLetter
from meeseeks_core.feed.messages import Change, Delete, ListChange, Update, read_change
from meeseeks_core.fields import key_kind_of
from meeseeks_core.maintenance.erased import Erased
from meeseeks_core.query.tree import Query
from meeseeks_core.reading.snapshot import Snapshot
from meeseeks_core.spec import Spec
from meeseeks_core.writing.transaction import Transaction

ChangesByPlace = dict[int, Change]  # by their place in the batch
Reasons = dict[int, str]
Forbidden = Callable[[], Collection[tuple[str, str]]]  # each an op and a list's ID
Rules = Callable[[], Query | None]  # who is never exported
DryRun = Callable[[], AbstractContextManager[Transaction]]


class FeedBatch:
    def __init__(self, messages: Sequence[bytes]) -> None:
        self.messages = messages
        self._changes: ChangesByPlace = {}
        self._refused: Reasons = {}
        for place, message in enumerate(messages):
            try:
                self._changes[place] = read_change(message)
            except BadInput as error:
                self._refused[place] = str(error)

    def drop_updates_of(self, erased: Erased, spec: Spec) -> None:
        """They leave no dead letter, which would spell the person out."""
        updates = {place: each.profile for place, each in self._changes.items() if isinstance(each, Update)}
        if erased and updates:
            for place in compress(updates, erased.match_profiles(list(updates.values()), spec).is_not_null()):
                del self._changes[place]

    def screen_tracked(
        self, people: Snapshot, erased: Callable[[], Erased], rules: Rules, postpone: Callable[[Update], None]
    ) -> None:
        updates = {place: each for place, each in self._changes.items() if isinstance(each, Update)}
        if from_api := {place: each for place, each in updates.items() if each.tracked}:
            for place in tracked.of_the_erased(from_api, erased(), people):
                del self._changes[place], updates[place]
        if not all(each.is_trusted for each in updates.values()):
            tracked.Limits.of(people, rules()).enforce(list(updates.values()), postpone)

    def write(self, tx: Transaction, forbidden: Forbidden) -> list[bytes]:
        """Returns the dead letters."""
        reasons = self._refused | _write(tx, self._changes, forbidden)
        return [DeadLetter.encode(self.messages[place], reasons[place]) for place in sorted(reasons)]

    def refuse_culprits(self, dry_run: DryRun) -> bool:
        """Sets aside the messages that make a whole write fail, and says whether there were any."""
        culprits = _culprits(dry_run, self._changes) if _failure(dry_run, {}) is None else {}
        self._refused |= culprits
        self._changes = {place: change for place, change in self._changes.items() if place not in culprits}
        return bool(culprits)


def _write(tx: Transaction, changes: ChangesByPlace, forbidden: Forbidden) -> Reasons:
    # A list keeps its entries whoever comes and goes, so lists and profiles cannot affect each other.
    return _write_profiles(tx, changes) | _write_lists(tx, changes, forbidden)


def _write_profiles(tx: Transaction, changes: ChangesByPlace) -> Reasons:
    """The updates that a later delete undoes go first, then the deletes, then the other updates."""
    updates = {place: change.profile for place, change in changes.items() if isinstance(change, Update)}
    deletes = {place: change.id for place, change in changes.items() if isinstance(change, Delete)}

    def update(places: list[int]) -> Reasons:
        if tx.spec.keeps_objects:
            return dict.fromkeys(places, "This dataset is indexed by an index_fn, so it takes no updates.")
        rejected = tx.update([updates[place] for place in places], skip_bad=True) if places else []
        return {places[row]: reason for row, reason in rejected}

    if not deletes:
        return update(list(updates))
    last_delete = dict(zip(_keys(list(deletes.values()), None, tx.spec), deletes, strict=True))
    people = _keys([profile["id"] for profile in updates.values()], None, tx.spec)
    undone = {
        place: place < last_delete.get(person, -1) for place, person in zip(updates, people, strict=True)
    }
    reasons = update([place for place in updates if undone[place]])
    tx.delete(list(deletes.values()))
    return reasons | update([place for place in updates if not undone[place]])


def _write_lists(tx: Transaction, changes: ChangesByPlace, forbidden: Forbidden) -> Reasons:
    list_changes = {place: change for place, change in changes.items() if isinstance(change, ListChange)}
    refused = forbidden() if list_changes else ()
    lists = {fold(each.name): each for each in tx.before.lists}
    steps: defaultdict[str, list[tuple[str, bool]]] = defaultdict(list)
    reasons: Reasons = {}
    for place, change in list_changes.items():
        name = fold(change.name)
        if name not in lists:
            reasons[place] = str(UnknownList(change.name, (each.name for each in lists.values())))
        elif (change.op, lists[name].id) in refused:
            reasons[place] = f'"{lists[name].name}" says who is never exported. Only an admin can do this.'
        else:
            steps[name] += ((entry, change.op == "add_to_list") for entry in change.entries)
    for name, moves in steps.items():
        keys = _keys([entry for entry, _ in moves], lists[name].match_on, tx.spec)
        last_moves = dict(zip(keys, moves, strict=True)).values()
        added, removed = ([entry for entry, adds in last_moves if adds is way] for way in (True, False))
        tx.change_list(lists[name].id, add=added, remove=removed)
    return reasons


def _keys(entries: list[str], match_on: str | None, spec: Spec) -> list[str]:
    """Equal for entries that mean the same person."""
    kind = key_kind_of(spec.field(match_on or "id"))
    return kind.list_keys(pl.Series(entries, dtype=pl.String), spec).to_list()


def _culprits(dry_run: DryRun, changes: ChangesByPlace) -> Reasons:
    failure = _failure(dry_run, changes)
    if failure is None or len(changes) <= 1:
        return dict.fromkeys(changes, failure) if failure else {}
    ordered, middle = list(changes.items()), len(changes) // 2
    return _culprits(dry_run, dict(ordered[:middle])) | _culprits(dry_run, dict(ordered[middle:]))


def _failure(dry_run: DryRun, changes: ChangesByPlace) -> str | None:
    try:
        with dry_run() as tx:
            _write(tx, changes, set)
    except StorageError:
        raise
    except Exception as error:
        return str(error) or type(error).__name__
    return None
