"""A version's parts, or some of them, side by side."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from weakref import WeakKeyDictionary

from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields.computed import stored_as
from meeseeks_core.index import rowsets
from meeseeks_core.index.column import Column
from meeseeks_core.index.programs import Extent
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import NOBODY_AT_ALL, Materialized, Selection
from meeseeks_core.spec import Field
from meeseeks_core.storage.cache import Cache
from meeseeks_core.storage.catalog import Version
from meeseeks_core.storage.part_cache import Indexes, Loader, PartCache
from meeseeks_core.storage.tasks import Task, together

_of_version: WeakKeyDictionary[Version, Layout] = WeakKeyDictionary()


class Layout:
    """It holds no rows, which only the cache may keep, so all reads of a version share one."""

    def __init__(
        self,
        dataset: str,
        parts: Sequence[PartReader],
        cache: Cache,
        current: Collection[str],
        is_roomy: bool,
    ) -> None:
        """`current` are the whole version's tokens. If it `is_roomy`, many results fit in the cache."""
        self.parts = parts
        self.is_roomy = is_roomy
        self.extent = Extent(each.part.rows for each in parts)
        self.results = PartCache(cache, dataset, [each.part.token for each in parts], current)
        self._dataset, self._cache, self._current = dataset, cache, current
        self._dead = PartCache(cache, dataset, [each.part.dead or each.part.token for each in parts], current)
        self._has_dead = any(each.part.dead for each in parts)
        self._columns: dict[str, Column] = {}

    @staticmethod
    def of(version: Version, cache: Cache) -> Layout:
        layout = _of_version.get(version)
        if layout is None:
            manifest, bundles = version.manifest, version.bundles
            parts = [PartReader(each, bundles) for each in manifest.parts]
            is_roomy = cache.has_room_for(sum(each.rows for each in manifest.parts) // 8)
            layout = _of_version[version] = Layout(manifest.id, parts, cache, bundles, is_roomy)
        return layout

    def only(self, indexes: Sequence[int]) -> Layout:
        """The indexes ascend."""
        if len(indexes) == len(self.parts):
            return self
        parts = [self.parts[index] for index in indexes]
        return Layout(self._dataset, parts, self._cache, self._current, self.is_roomy)

    def column(self, field: Field) -> Task[Column]:
        field = stored_as(field)
        column = self._columns.get(field.id)
        if column is None:
            slots = yield from together(part.section(field) for part in self.parts)
            label = f"{self._dataset}:{field.id}"
            column = self._columns.setdefault(
                field.id, Column(label, self.extent, slots, self._cache, self._current)
            )
        return column

    def forget_columns(self) -> None:
        """So that they notice the postings indexes that have been mapped since they were made."""
        self._columns = {}

    def dead(self) -> Task[Selection]:
        if not self._has_dead:
            return NOBODY_AT_ALL
        [dead] = yield from self._dead.load(
            ["dead"], Loader(self._dead_in, rowsets.size_in_bytes, Materialized)
        )
        return dead

    def _dead_in(self, indexes: Indexes, _: list[str]) -> Task[Sequence[Sequence[RowSet]]]:
        return [(yield from together(self.parts[index].dead() for index in indexes))]
