"""One field in several parts, so that Python's work for a condition is done once and not for each part."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Collection, Sequence
from functools import cached_property, partial
from itertools import zip_longest

from meeseeks_core.index import roaring, rowsets
from meeseeks_core.index.programs import Extent
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import Materialized, Sets
from meeseeks_core.kernels import address_of
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.cache import Cache
from meeseeks_core.storage.part_cache import Indexes, Loader, Name, PartCache, Whole
from meeseeks_core.storage.tasks import T, Task, together

Read = Callable[[Section, list[Name]], Task[Sequence[T]]]


class Column:
    def __init__(
        self,
        label: str,
        extent: Extent,
        slots: Sequence[Section | None],
        cache: Cache,
        current: Collection[str],
    ) -> None:
        """`slots` has `None` for a part in which nobody has the field set."""
        self.label = label
        self.extent = extent
        self.slots = slots
        self.sections = [section for section in slots if section]
        self.has_runs = any(section.joins for section in self.sections)
        self._cache, self._current = cache, current
        self._by_part = PartCache(cache, label, [section.bundle.token for section in self.sections], current)

    def load(
        self,
        names: Sequence[Name],
        read: Read[Name, T],
        weigh: Callable[[T], int],
        assemble: Callable[[list[T]], Whole],
    ) -> Task[list[Whole]]:
        """For each name, what `read` gives for it in each section, assembled and cached."""
        return self._by_part.load(names, Loader(partial(self._read_in, read), weigh, assemble))

    def load_rows(self, names: Sequence[Name], read: Read[Name, RowSet]) -> Task[list[Materialized]]:
        """For each name, the rows that `read` gives for it in any run of each section."""
        return self.load(names, partial(_in_any_run, read), rowsets.size_in_bytes, self.holding)

    def flagged(self, name: str) -> Task[Materialized]:
        """The rows of a bitmap that every section has."""
        [rows] = yield from self.load_rows([name], roaring.fetch)
        return rows

    def holding(self, each: Sequence[RowSet]) -> Materialized:
        """From a set for each section."""
        return Materialized(self._filled(each, rowsets.NOBODY))

    def uniting(self, each: Sequence[Sequence[RowSet]], *, ascend: bool = True) -> Sets:
        """From any number of sets for each section."""
        return Sets.of(self._filled(each, ()), ascend=ascend)

    @cached_property
    def indexed(self) -> tuple[array[int], Column | None]:
        """The address of each part's postings index or 0, and the column of the sections that have none."""
        indexes = [None if each is None else each.bundle.mapped.get(each.name) for each in self.slots]
        addresses = array("q", [0 if each is None else address_of(each) for each in indexes])
        others = [None if address else slot for address, slot in zip(addresses, self.slots, strict=True)]
        rest = Column(self.label, self.extent, others, self._cache, self._current)
        return addresses, rest if rest.sections else None

    @property
    def layers(self) -> Sequence[Column]:
        """A column of each section's first run, then one of their second runs, and so on."""
        return self._layers if self.has_runs else (self,)

    @cached_property
    def _layers(self) -> list[Column]:
        layers = zip_longest(*(section.runs if section else () for section in self.slots))
        return [
            Column(f"{self.label}:{depth}", self.extent, slots, self._cache, self._current)
            for depth, slots in enumerate(layers)
        ]

    def _filled(self, each: Sequence[T], blank: T) -> Sequence[T]:
        if len(each) == len(self.slots):
            return each
        values = iter(each)
        return [next(values) if section else blank for section in self.slots]

    def _read_in(self, read: Read[Name, T], parts: Indexes, names: list[Name]) -> Task[Sequence[Sequence[T]]]:
        by_section = yield from together(read(self.sections[index], names) for index in parts)
        return list(zip(*by_section, strict=True)) or [()] * len(names)


def _in_any_run(read: Read[Name, RowSet], section: Section, names: list[Name]) -> Task[Sequence[RowSet]]:
    if not section.joins:
        return (yield from read(section, names))
    by_run = yield from together(read(run, names) for run in section.runs)
    return [rowsets.union(sets, section.rows) for sets in zip(*by_run, strict=True)]
