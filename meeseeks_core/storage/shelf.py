"""Things of which each part has one. A cache entry holds them for all parts, so one lookup finds them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from meeseeks_core.storage.cache import Cache
from meeseeks_core.storage.tasks import T, Task, together

Name = TypeVar("Name", bound=Hashable)
Whole = TypeVar("Whole")
Places = tuple[int, ...]  # of some of a shelf's parts

_PART_BYTES = 100  # what an entry was measured to take for each part, even one with nothing in it


class Recipe(NamedTuple, Generic[Name, T, Whole]):
    make: Callable[[Places, list[Name]], Task[Sequence[Sequence[T]]]]  # for each name, a value for each place
    weigh: Callable[[T], int]
    assemble: Callable[[list[T]], Whole]  # a name's values in every part


class _Entry(NamedTuple):
    by_token: dict[str, Any]
    mark: object  # of the shelf that assembled them
    whole: Any


_NOTHING = _Entry({}, None, None)


class Shelf:
    def __init__(self, cache: Cache, label: str, tokens: Sequence[str], current: Collection[str]) -> None:
        """`current` are all of the dataset's tokens: what an entry holds for any other is let go."""
        self._cache = cache
        self._label = label
        self._tokens = tokens
        self._current = current
        self._mark = object()

    def load(self, names: Sequence[Name], recipe: Recipe[Name, T, Whole]) -> Task[list[Whole]]:
        """After a write, values are made only for the new parts."""
        entries = self._cache.get_many([(self._label, name) for name in names])
        wholes = [entry.whole for entry in entries if entry and entry.mark is self._mark]
        if len(wholes) == len(names):
            return wholes
        return (yield from self._renew(names, [entry or _NOTHING for entry in entries], recipe))

    def _renew(
        self, names: Sequence[Name], entries: list[_Entry], recipe: Recipe[Name, T, Whole]
    ) -> Task[list[Whole]]:
        lacking: dict[Places, list[int]] = defaultdict(list)
        for index, entry in enumerate(entries):
            if entry.mark is not self._mark:
                lacking[self._lacked_by(entry)].append(index)
        tasks = (recipe.make(places, [names[index] for index in some]) for places, some in lacking.items())
        for (places, some), made in zip(lacking.items(), (yield from together(tasks)), strict=True):
            tokens = [self._tokens[place] for place in places]
            for index, values in zip(some, made, strict=True):
                added = dict(zip(tokens, values, strict=True))
                entries[index] = self._store(names[index], entries[index].by_token, added, recipe)
        return [entry.whole for entry in entries]

    def _lacked_by(self, entry: _Entry) -> Places:
        return tuple([place for place, token in enumerate(self._tokens) if token not in entry.by_token])

    def _store(
        self, name: Name, old: dict[str, T], by_token: dict[str, T], recipe: Recipe[Name, T, Any]
    ) -> _Entry:
        by_token |= {token: value for token, value in old.items() if token in self._current}
        entry = _Entry(by_token, self._mark, recipe.assemble([by_token[token] for token in self._tokens]))
        if self._cache.size:
            size = sum(map(recipe.weigh, by_token.values())) + _PART_BYTES * len(by_token)
            self._cache.put((self._label, name), entry, size)
        return entry
