"""One field in several parts, so that Python's work for a condition is done once and not for each part."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

from pyroaring import BitMap

from meeseeks_core.columns import bitmaps
from meeseeks_core.columns.pieces import Piece
from meeseeks_core.columns.selections import Extent, Held
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.cache import Cache
from meeseeks_core.storage.shelf import Name, Places, Recipe, Shelf, Whole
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
        self._shelf = Shelf(cache, label, [section.bundle.token for section in self.sections], current)

    def load(
        self,
        names: Sequence[Name],
        read: Read[Name, T],
        weigh: Callable[[T], int],
        assemble: Callable[[list[T]], Whole],
    ) -> Task[list[Whole]]:
        """For each name, what `read` gives for it in each section, assembled and cached."""
        return self._shelf.load(names, Recipe(partial(self._read_in, read), weigh, assemble))

    def flagged(self, name: str) -> Task[Held]:
        """The rows of a bitmap that every section has."""
        [rows] = yield from self.load([name], bitmaps.fetch, bitmaps.size_in_bytes, self.holding)
        return rows

    def holding(self, each: Sequence[BitMap]) -> Held:
        """From a bitmap for each section."""
        return Held(self.extent, self._filled(each, bitmaps.NOBODY))

    def joining(self, each: Sequence[Piece], *, with_unset: bool = False) -> Held:
        return Held.joined(self.extent, self._filled(each, (bitmaps.NOBODY, with_unset)))

    def _filled(self, each: Sequence[T], blank: T) -> Sequence[T]:
        if len(each) == len(self.slots):
            return each
        values = iter(each)
        return [next(values) if section else blank for section in self.slots]

    def _read_in(self, read: Read[Name, T], places: Places, names: list[Name]) -> Task[Sequence[Sequence[T]]]:
        by_section = yield from together(read(self.sections[place], names) for place in places)
        return list(zip(*by_section, strict=True)) or [()] * len(names)
