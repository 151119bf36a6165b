"""Things of which each part has one. A cache entry holds them for all parts, so one lookup finds them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, TypeVar

from meeseeks_core.storage.cache import Cache
from meeseeks_core.storage.tasks import T, Task, together

Name = TypeVar("Name", bound=Hashable)
Places = tuple[int, ...]  # of some of a shelf's parts
# Given some parts and some names, for each name, its value in each of those parts.
WorkOut = Callable[[Places, list[Name]], Task[Sequence[Sequence[T]]]]


class Shelf:
    def __init__(self, cache: Cache, label: str, tokens: Sequence[str], current: Collection[str]) -> None:
        """`current` are all of the dataset's tokens: what an entry holds for any other is let go."""
        self._cache = cache
        self._label = label
        self._tokens = tokens
        self._current = current
        self._everywhere = tuple(range(len(tokens)))

    def load(
        self, names: Sequence[Name], work_out: WorkOut[Name, T], weigh: Callable[[T], int]
    ) -> Task[list[Sequence[T]]]:
        """For each name, its value in each part. After a write, only the new parts are worked on."""
        entries = self._cache.get_many([(self._label, name) for name in names])
        found: list[Any] = []
        lacking: dict[Places, list[int]] = defaultdict(list)
        for entry in entries:
            try:
                found.append([*map(entry.__getitem__, self._tokens)])
            except (AttributeError, KeyError):
                lacking[self._lacked_by(entry)].append(len(found))
                found.append(None)
        if lacking:
            tasks = (work_out(places, [names[i] for i in indexes]) for places, indexes in lacking.items())
            for (places, indexes), answers in zip(lacking.items(), (yield from together(tasks)), strict=True):
                tokens = [self._tokens[place] for place in places]
                for index, values in zip(indexes, answers, strict=True):
                    added = dict(zip(tokens, values, strict=True))
                    found[index] = self._extend(names[index], entries[index], added, weigh)
        return found

    def _lacked_by(self, entry: dict[str, Any] | None) -> Places:
        if entry is None:
            return self._everywhere
        return tuple(place for place, token in enumerate(self._tokens) if token not in entry)

    def _extend(
        self, name: Hashable, old: dict[str, T] | None, entry: dict[str, T], weigh: Callable[[T], int]
    ) -> Sequence[T]:
        if old:
            entry |= {token: value for token, value in old.items() if token in self._current}
        if self._cache.size:
            self._cache.put((self._label, name), entry, sum(map(weigh, entry.values())))
        return [*map(entry.__getitem__, self._tokens)]
