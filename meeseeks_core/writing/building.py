"""Turning stored rows into parts on the shards."""

import math
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import date

import polars as pl

from meeseeks_core.fields import kind_of
from meeseeks_core.fields.base import Context
from meeseeks_core.spec import Field, Spec
from meeseeks_core.storage.bundles import BundleDraft, SectionDraft
from meeseeks_core.storage.collection import Uploads
from meeseeks_core.storage.manifest import Part

PART_ROWS = 1_000_000  # with checksums, its arrays then just fit the sizes that Redis allocates
PART_WEIGHT = 800 << 20
_THREADED_ROWS = 10_000


def weigh(cells: pl.DataFrame) -> int:
    """About how many bytes these rows take in memory. polars leaves out 16 bytes for each text."""
    lists = [(column, column.dtype.inner) for column in cells if isinstance(column.dtype, pl.List)]
    # Events are sorted three ways, which takes several times their size.
    items = sum(int(column.list.len().sum()) * (4 if inner == pl.Struct else 1) for column, inner in lists)
    return int(cells.estimated_size()) + 16 * (items + cells.width * cells.height)


def fullness(rows: int, weight: float) -> float:
    return max(rows / PART_ROWS, weight / PART_WEIGHT)


class Builder:
    """Builds and uploads in the background, so that the caller can read its next rows meanwhile."""

    def __init__(self, uploads: Uploads) -> None:
        self._uploads = uploads
        self._parts = ThreadPoolExecutor(1, "meeseeks-part")
        self._columns = ThreadPoolExecutor(2, "meeseeks-column")
        self._building: list[Future[Part]] = []

    def start(self, cells: pl.DataFrame, spec: Spec, today: date) -> None:
        pieces = math.ceil(fullness(len(cells), weigh(cells)))
        for piece in cells.iter_slices(math.ceil(len(cells) / pieces)) if pieces else ():
            self._building.append(self._parts.submit(self._build, piece, spec, today))

    def finish(self) -> list[Part]:
        """The parts started since the last call."""
        building, self._building = self._building, []
        return [part.result() for part in building]

    def close(self) -> None:
        self._parts.shutdown(cancel_futures=True)
        self._columns.shutdown()

    def _build(self, cells: pl.DataFrame, spec: Spec, today: date) -> Part:
        def section(field: Field) -> SectionDraft:
            kind, draft, context = (
                kind_of(field),
                SectionDraft(field.id, len(cells)),
                Context(field, spec, today),
            )
            if field.id in cells.columns:
                column = kind.prepare(cells[field.id], context)
                if column.null_count() < len(column):
                    kind.write(draft, column, context)
            return draft

        # The heaviest first, so that both threads finish together.
        fields = sorted(spec.stored_fields, key=lambda field: kind_of(field).dtype != pl.List)
        sections = list(
            self._columns.map(section, fields) if len(cells) > _THREADED_ROWS else map(section, fields)
        )
        shard, token = self._uploads.add(BundleDraft(sections))
        oldest = {each.name: each.facts["oldest"] for each in sections if "oldest" in each.facts}
        return Part(
            token, shard, len(cells), len(cells), weigh(cells), spec.fields_added, spec.fields_dropped, oldest
        )
