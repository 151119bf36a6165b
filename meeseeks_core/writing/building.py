"""Turning stored rows into parts on the shards."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from datetime import date
from itertools import starmap

import polars as pl

from meeseeks_core.fields import kind_of
from meeseeks_core.fields.base import OLDEST, Context
from meeseeks_core.fields.phone import in_own_countries
from meeseeks_core.index import ragged
from meeseeks_core.spec import Field, Spec
from meeseeks_core.storage.bundles import BundleDraft, SectionDraft
from meeseeks_core.storage.collection import Uploads
from meeseeks_core.storage.manifest import Part, Patch, Place

# Whole Roaring containers, since a part-filled one is a slow list. With 16, the arrays and their checksums
# would just miss the sizes that Redis allocates.
PART_ROWS = 15 << 16
PART_WEIGHT = 800 << 20  # a column may have half: Redis refuses a string over 512 MB
_PARTS_IN_MEMORY = 1.4
_THREADED_ROWS = 10_000
_SMALL_WEIGHT = 1 << 16
_SORTED_LINE_BYTES = 64  # events are sorted three ways, which takes several times their size


def size_of(cells: pl.DataFrame) -> int:
    """About how many bytes these rows take in memory."""
    lists = [(column, column.dtype.inner) for column in cells if isinstance(column.dtype, pl.List)]
    # Polars leaves out 16 bytes for each text.
    items = (
        int(column.list.len().sum()) * (_SORTED_LINE_BYTES if inner == pl.Struct else 16)
        for column, inner in lists
    )
    return int(cells.estimated_size() + sum(items)) + 16 * cells.width * cells.height


def size_of_run(cells: pl.Series) -> int:
    """Of the lines alone, since the people who have none cost nothing."""
    lines, _ = ragged.flatten(cells)
    return int(lines.estimated_size()) + _SORTED_LINE_BYTES * len(lines)


def weigh(cells: pl.DataFrame) -> int:
    """Their size, or twice that of their largest column if that is more."""
    return max(size_of(cells), 2 * max((int(column.estimated_size()) for column in cells), default=0))


def fullness(rows: int, weight: float) -> float:
    return max(rows / PART_ROWS, weight / PART_WEIGHT)


def fullness_of(part: Part, rows: int) -> float:
    """How much of a new part this many of its rows would fill."""
    return fullness(rows, part.total_weight * rows / part.rows)


def cut(table: pl.DataFrame, shares: Callable[[int, int], float]) -> Iterator[tuple[pl.DataFrame, int]]:
    """Slices and their weights. Given its rows and weight, `shares` is at most 1 for each."""
    weight = weigh(table)
    count = min(math.ceil(shares(len(table), weight)), len(table))
    if count == 1:
        yield table, weight
    elif count:
        for piece in table.iter_slices(math.ceil(len(table) / count)):
            yield from cut(piece, shares)  # the heavy rows may be together


@dataclass(frozen=True)
class Built:
    """A part that has no place yet."""

    sections: list[SectionDraft]
    weight: int
    spec: Spec

    def at(self, place: Place) -> Part:
        (shard, token), spec, rows = place, self.spec, self.sections[0].rows
        oldest = {each.name: each.metadata[OLDEST] for each in self.sections if OLDEST in each.metadata}
        return Part(token, shard, rows, rows, self.weight, spec.fields_added, spec.fields_dropped, oldest)


class Builder:
    """Works in the background: while the caller reads one part, another is built and a third is uploaded."""

    def __init__(self, uploads: Uploads) -> None:
        self._uploads = uploads
        self._columns = ThreadPoolExecutor(2, "meeseeks-column")
        self._sending = ThreadPoolExecutor(1, "meeseeks-part")
        self._sections: list[Future[SectionDraft]] = []
        self._weight = 0  # of the cells that those are built from
        self._earlier: list[Future[Part]] = []
        self._latest: list[Future[Part]] = []
        self._small: Built | None = None  # the last part, while it may yet share the commit's round trips

    def start(self, cells: pl.DataFrame, spec: Spec, today: date) -> None:
        self._send_small()
        wait(self._sections)  # one part's cells at a time, which bounds the memory in use
        self._sections, self._earlier, self._latest = [], self._earlier + self._latest, []
        self._weight = 0
        for piece, weight in cut(in_own_countries(cells, spec), fullness):
            self._weight += weight
            sections = self._build(piece, spec, today)
            if weight <= _SMALL_WEIGHT and len(piece) == len(cells):
                self._small = Built(list(sections), weight, spec)
            else:
                self._latest.append(self._sending.submit(self._send, sections, weight, spec))

    def make_room(self, weight: int) -> None:
        """For a caller who holds cells of this weight, and is about to read more."""
        if self._weight + weight > _PARTS_IN_MEMORY * PART_WEIGHT:
            wait(self._sections)

    def patch(self, part: Part, columns: Mapping[Field, pl.Series], spec: Spec, today: date) -> Part:
        """The same part, with these columns in place of those that it had."""
        sections = [
            self._columns.submit(_section, cells, part.rows, Context(field, spec, today))
            for field, cells in columns.items()
        ]
        for cells, section in zip(columns.values(), map(Future.result, sections), strict=True):
            older = [each for each in part.patches if each.field == section.name]
            part = _with_patch(part, self._send_patch(section, size_of(cells.to_frame())), section, older)
        return part

    def add_run(self, part: Part, cells: pl.Series, merged: Sequence[Patch], context: Context) -> Part:
        """The same part, with these events after its others. They include those of the `merged` runs."""
        section = _section(cells, part.rows, context)
        run = replace(self._send_patch(section, size_of_run(cells)), is_run=True)
        return _with_patch(part, run, section, merged)

    def take_small(self) -> Built | None:
        small, self._small = self._small, None
        return small

    def finish(self, *, with_latest: bool = True) -> list[Part]:
        """The parts that it has not yet returned, with or without those of the latest `start`."""
        started, self._earlier = self._earlier, []
        if with_latest:
            self._send_small()
            started, self._latest = started + self._latest, []
        return [part.result() for part in started]

    def close(self) -> None:
        self._sending.shutdown(wait=False, cancel_futures=True)
        self._columns.shutdown(cancel_futures=True)
        self._sending.shutdown()

    def _build(self, cells: pl.DataFrame, spec: Spec, today: date) -> Iterable[SectionDraft]:
        # The heaviest first, so that both threads finish together.
        fields = sorted(spec.stored_fields, key=lambda field: kind_of(field).dtype != pl.List)
        jobs = [
            (cells.get_column(each.id, default=None), len(cells), Context(each, spec, today))
            for each in fields
        ]
        if len(cells) <= _THREADED_ROWS:
            return starmap(_section, jobs)
        sections = [self._columns.submit(_section, *job) for job in jobs]
        self._sections += sections
        return (each.result() for each in sections)

    def _send_patch(self, section: SectionDraft, weight: int) -> Patch:
        shard, token = self._sending.submit(self._uploads.add, BundleDraft([section])).result()
        return Patch(section.name, token, shard, weight)

    def _send_small(self) -> None:
        if small := self.take_small():
            self._latest.append(self._sending.submit(self._send, small.sections, small.weight, small.spec))

    def _send(self, sections: Iterable[SectionDraft], weight: int, spec: Spec) -> Part:
        built = Built(list(sections), weight, spec)
        return built.at(self._uploads.add(BundleDraft(built.sections)))


def _with_patch(part: Part, patch: Patch, section: SectionDraft, replaced: Sequence[Patch]) -> Part:
    oldest = dict(part.oldest)
    if (first := section.metadata.get(OLDEST)) is not None:  # the base's events must still expire
        oldest[patch.field] = min(first, oldest.get(patch.field, first))
    others = (each for each in part.patches if each not in replaced)
    return replace(part, patches=(*others, patch), oldest=oldest)


def _section(cells: pl.Series | None, rows: int, context: Context) -> SectionDraft:
    kind, draft = kind_of(context.field), SectionDraft(context.field.id, rows)
    if cells is not None and (cells := kind.prepare(cells, context)).null_count() < rows:
        kind.write(draft, cells, context)
    return draft
