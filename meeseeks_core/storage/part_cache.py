"""Caches values that exist once in each part, such as the rows that have `plan = gold`.

One entry holds a name's value for all parts, so a query makes one lookup and not one for each part.
After a write, only the values of the new parts are loaded.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from meeseeks_core.storage.cache import Cache
from meeseeks_core.storage.tasks import T, Task, together

Name = TypeVar("Name", bound=Hashable)
Whole = TypeVar("Whole")
Indexes = tuple[int, ...]  # of some of the parts

_PART_BYTES = 100  # what an entry was measured to take for each part, even one with nothing in it


class Loader(NamedTuple, Generic[Name, T, Whole]):
    load: Callable[[Indexes, list[Name]], Task[Sequence[Sequence[T]]]]  # by name, and then by part
    weigh: Callable[[T], int]
    assemble: Callable[[list[T]], Whole]  # a name's values in every part


class _Entry(NamedTuple):
    by_token: dict[str, Any]
    assembler: object  # stands for the `PartCache` that made `whole`
    whole: Any


_NOTHING = _Entry({}, None, None)


class PartCache:
    def __init__(self, cache: Cache, label: str, tokens: Sequence[str], current: Collection[str]) -> None:
        """`current` are all of the dataset's tokens: what an entry holds for any other is let go."""
        self._cache = cache
        self._label = label
        self._tokens = tokens
        self._current = current
        self._identity = object()

    def load(self, names: Sequence[Name], loader: Loader[Name, T, Whole]) -> Task[list[Whole]]:
        entries = self._cache.get_many([(self._label, name) for name in names])
        wholes = [entry.whole for entry in entries if entry and entry.assembler is self._identity]
        if len(wholes) == len(names):
            return wholes
        return (yield from self._renew(names, [entry or _NOTHING for entry in entries], loader))

    def _renew(
        self, names: Sequence[Name], entries: list[_Entry], loader: Loader[Name, T, Whole]
    ) -> Task[list[Whole]]:
        lacking: dict[Indexes, list[int]] = defaultdict(list)
        for number, entry in enumerate(entries):
            if entry.assembler is not self._identity:
                lacking[self._lacked_by(entry)].append(number)
        tasks = (loader.load(parts, [names[number] for number in some]) for parts, some in lacking.items())
        for (parts, some), made in zip(lacking.items(), (yield from together(tasks)), strict=True):
            tokens = [self._tokens[index] for index in parts]
            for number, values in zip(some, made, strict=True):
                added = dict(zip(tokens, values, strict=True))
                entries[number] = self._store(names[number], entries[number].by_token, added, loader)
        return [entry.whole for entry in entries]

    def _lacked_by(self, entry: _Entry) -> Indexes:
        return tuple([index for index, token in enumerate(self._tokens) if token not in entry.by_token])

    def _store(
        self, name: Name, old: dict[str, T], by_token: dict[str, T], loader: Loader[Name, T, Any]
    ) -> _Entry:
        by_token |= {token: value for token, value in old.items() if token in self._current}
        entry = _Entry(by_token, self._identity, loader.assemble([by_token[token] for token in self._tokens]))
        if self._cache.size:
            size = sum(map(loader.weigh, by_token.values())) + _PART_BYTES * len(by_token)
            self._cache.put((self._label, name), entry, size)
        return entry
