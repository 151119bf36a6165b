"""A version's parts, or some of them, side by side."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from weakref import WeakKeyDictionary

from pyroaring import BitMap

from meeseeks_core.columns import bitmaps
from meeseeks_core.columns.column import Column
from meeseeks_core.columns.selections import Extent, Held
from meeseeks_core.reading.parts import PartReader
from meeseeks_core.spec import Field
from meeseeks_core.storage.cache import Cache
from meeseeks_core.storage.catalog import Version
from meeseeks_core.storage.shelf import Places, Recipe, Shelf
from meeseeks_core.storage.tasks import Task, together

_of_version: WeakKeyDictionary[Version, Layout] = WeakKeyDictionary()


class Layout:
    """It holds no rows or bitmaps, which only the cache may keep, so all reads of a version share one."""

    def __init__(
        self, dataset: str, parts: Sequence[PartReader], cache: Cache, current: Collection[str]
    ) -> None:
        self.parts = parts
        self.extent = Extent(each.part.rows for each in parts)
        self.shelf = Shelf(cache, dataset, [each.part.token for each in parts], current)
        self._dataset, self._cache, self._current = dataset, cache, current
        self._graves = Shelf(cache, dataset, [each.part.dead or each.part.token for each in parts], current)
        self._has_dead = any(each.part.dead for each in parts)
        self._columns: dict[str, Column] = {}

    @staticmethod
    def of(version: Version, cache: Cache) -> Layout:
        layout = _of_version.get(version)
        if layout is None:
            manifest, bundles = version.manifest, version.bundles
            parts = [
                PartReader(each, bundles[each.token], bundles[each.dead] if each.dead else bitmaps.NOBODY)
                for each in manifest.parts
            ]
            layout = _of_version[version] = Layout(manifest.id, parts, cache, bundles)
        return layout

    def only(self, places: Sequence[int]) -> Layout:
        """The places ascend."""
        if len(places) == len(self.parts):
            return self
        return Layout(self._dataset, [self.parts[place] for place in places], self._cache, self._current)

    def column(self, field: Field) -> Task[Column]:
        if field.id not in self._columns:
            slots = yield from together(part.section(field) for part in self.parts)
            label = f"{self._dataset}:{field.id}"
            self._columns.setdefault(field.id, Column(label, self.extent, slots, self._cache, self._current))
        return self._columns[field.id]

    def live(self) -> Task[Held | None]:
        """`None` if no row is dead."""
        if not self._has_dead:
            return None
        recipe = Recipe(self._dead_in, bitmaps.size_in_bytes, partial(Held, self.extent, inverted=True))
        [live] = yield from self._graves.load(["dead"], recipe)
        return live

    def _dead_in(self, places: Places, _: list[str]) -> Task[Sequence[Sequence[BitMap]]]:
        return [(yield from together(self.parts[place].dead() for place in places))]
