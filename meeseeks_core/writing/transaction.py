"""One all-or-nothing write, of any size."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.common.arguments import allow, require
from meeseeks_core.errors import BadInput
from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.identity import IDENTITY
from meeseeks_core.index import fingerprints
from meeseeks_core.index.fingerprints import Fingerprints
from meeseeks_core.reading.snapshot import Snapshot
from meeseeks_core.reading.view import Found
from meeseeks_core.spec import ID, Field, IdKind, Spec
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.tasks import together
from meeseeks_core.writing import building, editing, events, merging, objects, reshaping, runs, specifying
from meeseeks_core.writing.batches import BatchReader, Profiles, WriteBatch, chunks, one_column
from meeseeks_core.writing.draft import Draft
from meeseeks_core.writing.gathering import Gatherer
from meeseeks_core.writing.lists import Action, ListEdit
from meeseeks_core.writing.merging import Tally

Entries = Iterable[str | int] | pl.Series
Rejected = list[tuple[int, str]]
# Given rows in the stored form, and their places among the caller's, it says what to write instead.
Revise = Callable[[WriteBatch, Positions], Iterable[WriteBatch]]


class Transaction:
    def __init__(self, draft: Draft, before: Snapshot, index_fn: objects.IndexFn | None) -> None:
        self.before = before
        self.is_new = not before.version
        self._draft = draft
        self._index_fn = index_fn
        self._waiting: list[WriteBatch] = []
        self._rows = self._weight = 0
        self._tally = Tally()
        self._latest: Fingerprints | None = None  # the people who were last added to the draft
        self._editor = editing.Editor(draft)
        self._edited: dict[str, NDArray[np.bool_]] = {}  # the rows written in place, by their part's base
        self._gatherer = Gatherer(draft.before.manifest)
        draft.steps.append(partial(self._gatherer.apply, draft.lists))

    @property
    def spec(self) -> Spec:
        return self._draft.spec

    def add_fields(self, fields: specifying.Definitions) -> None:
        spec = specifying.with_fields(self.spec, fields)
        reshaped = [(old, new) for old, new in zip(self.spec.fields, spec.fields, strict=False) if old != new]
        if any(old.properties != new.properties for old, new in reshaped):
            self._flush()  # the rows that wait have the old shape
        self._editor.store()
        self._draft.spec = spec
        for old, new in reshaped:
            if events.needs_rebuilding(old, new):
                events.rebuild(self._draft, new)

    def configure(
        self, id_kind: IdKind | None = None, time_zone: str | None = None, country: str | None = None
    ) -> None:
        spec = specifying.with_settings(self.spec, id_kind, time_zone, country)
        if spec != self.spec:
            if self.tally() != Tally():
                raise BadInput("Change a dataset's settings before writing its people.")
            reshaping.change_settings(self._draft, spec)

    def keep_objects(self) -> None:
        if not self.spec.keeps_objects and self._draft.parts():
            raise BadInput("This dataset was written without an index_fn. Use a new dataset for one.")
        self._draft.spec = replace(self.spec, keeps_objects=True)

    def replace(self, profiles: Profiles, *, skip_bad: bool = False) -> Rejected:
        """Adds or replaces whole profiles. With `skip_bad`, returns the bad rows instead of raising."""
        if self._index_fn:
            self.keep_objects()
        elif self.spec.keeps_objects:
            raise BadInput("This dataset is indexed by an index_fn. Connect with it to write profiles.")
        return self._write(profiles, whole=True, keep_blanks=False, skip_bad=skip_bad)

    def update(
        self,
        profiles: Profiles,
        *,
        keep_blanks: bool = False,
        skip_bad: bool = False,
        revise: Revise | None = None,
    ) -> Rejected:
        """Sets the fields given and adds events. A null clears its field, unless `keep_blanks`."""
        allow(Callable, revise=revise)
        if self.spec.keeps_objects or self._index_fn:
            raise BadInput("This dataset is indexed by an index_fn, so it takes whole objects only.")
        return self._write(profiles, whole=False, keep_blanks=keep_blanks, skip_bad=skip_bad, revise=revise)

    def remove_events(self, field: str, first: date = date.min, last: date = date.max) -> int:
        self.tally()
        return events.remove(self._draft, self.spec.field(field), first, last)

    def stored(self, field: Field, ids: pl.Series) -> pl.Series:
        """These people's cells, leaving aside rows that still wait. Both are in the stored form."""
        require(Field, field=field)
        require(pl.Series, ids=ids)
        found = self._find(fingerprints.sort(fingerprints.hash_keys(IDENTITY.stored_keys(ids, self.spec))))
        frames = self._draft.before.run(
            together(self._editor.frame(part, [field], rows) for part, rows, _ in found)
        )
        cells = pl.concat(
            [pl.Series(dtype=kind_of(field).dtype).clear(1), *(each[field.id] for each in frames)]
        )
        order = np.zeros(len(ids), np.int64)
        order[np.concatenate([order[:0], *(places for _, _, places in found)])] = np.arange(1, len(cells))
        return cells[order]

    def delete(self, ids: Entries) -> int:
        self._flush()
        texts = self._draft.before.entries(ID, one_column(ids))
        found = self._find(
            fingerprints.sort(fingerprints.hash_keys(IDENTITY.keys(texts, self.spec)).unique())
        )
        for part, rows, _ in found:
            self._draft.kill(part, rows)
        return sum(len(rows) for _, rows, _ in found)

    def delete_others(self) -> int:
        """Deletes everyone whom this transaction has not written."""
        self._flush()
        draft, deleted = self._draft, 0
        for part in filter(draft.is_old, draft.parts()):
            rows = draft.before.run(part.live()).rows()
            rows = rows[self._are_old(part, rows)]
            draft.kill(part, rows)
            deleted += len(rows)
        return deleted

    def change_list(self, name: str, add: Entries = (), remove: Entries = ()) -> None:
        stored = self._draft.before.manifest.list(name)
        self._edit_list(stored.id, stored.match_on, "add", add)
        self._edit_list(stored.id, stored.match_on, "remove", remove)

    def mark(self, key: str, value: str) -> None:
        """Stores a note that is committed with the write, or not at all."""
        self._draft.steps.append(lambda manifest: replace(manifest, marks=manifest.marks | {key: value}))

    def tally(self) -> Tally:
        self._flush()
        self._editor.store()
        return replace(self._tally)

    def _edit_list(self, list_id: str, match_on: str, action: Action, entries: Entries) -> None:
        draft, field = self._draft, self.spec.field(match_on)
        texts = draft.before.entries(field, one_column(entries))
        if len(texts):
            edit = ListEdit(list_id, action, texts, field)
            draft.steps.append(lambda manifest: edit.apply(manifest, draft.lists, must_exist=True))

    def _write(
        self,
        profiles: Profiles,
        *,
        whole: bool,
        keep_blanks: bool,
        skip_bad: bool,
        revise: Revise | None = None,
    ) -> Rejected:
        rejected: Rejected = []
        start = 0
        for chunk in chunks(profiles):
            chunk = self._indexed(chunk)
            reader = BatchReader(self.spec, self._draft.today, self._draft.before.handle.translation)
            batch = replace(reader.read(chunk), whole=whole)
            if reader.problems and not skip_bad:
                raise reader.first_error(batch, start)
            rows = np.delete(np.arange(len(chunk)), list(reader.problems))
            if reader.problems:
                rejected += [(start + row, problem) for row, problem in sorted(reader.problems.items())]
                batch = batch[rows]
            batch = batch.without_blanks() if keep_blanks else batch
            for each in revise(batch, start + rows) if revise else [batch]:
                self._gatherer.notice(each.cells, self.spec)
                self._queue(each)
            start += len(chunk)
        return rejected

    def _indexed(self, chunk: pl.DataFrame | list[Any]) -> pl.DataFrame | list[Any]:
        if self._index_fn is None:
            return chunk
        given = chunk.to_dicts() if isinstance(chunk, pl.DataFrame) else chunk
        profiles = [objects.to_profile(each, self._index_fn, self.spec) for each in given]
        for name in dict.fromkeys(name for profile in profiles for name in profile if isinstance(name, str)):
            if not self.spec.find(name):
                self.add_fields({name: "tags"})
        return profiles

    def _queue(self, batch: WriteBatch) -> None:
        while len(batch.cells):
            room = building.PART_ROWS - self._rows
            fitting, batch = batch[:room], batch[room:]
            weight = building.weigh(fitting.cells)
            if self._weight + weight > building.PART_WEIGHT:
                self._flush()
            self._waiting.append(fitting)
            self._rows, self._weight = self._rows + len(fitting.cells), self._weight + weight
            if self._rows >= building.PART_ROWS:
                self._flush()
            self._draft.make_room(self._weight)

    def _flush(self) -> None:
        """Makes a part of the waiting rows. Their people's earlier rows, even of this write, die."""
        batches, self._waiting, self._rows, self._weight = self._waiting, [], 0, 0
        if not batches:
            return
        draft, tally, cells = self._draft, self._tally, merging.stack(batches)
        hashed = fingerprints.hash_keys(IDENTITY.stored_keys(cells[ID.id], self.spec))
        person, people = merging.number_people(hashed)
        found = self._find(people)
        updated = sum(int(self._are_old(part, rows).sum()) for part, rows, _ in found)
        created = len(people) - sum(len(rows) for _, rows, _ in found)
        tally.created, tally.updated = tally.created + created, tally.updated + updated
        tally.merged += len(cells) - created - updated
        whole = [batch.whole for batch in batches]
        many, few = list[Found](), list[Found]()
        for each in found:
            is_edited = not any(whole) and editing.is_worth_editing(each[0].part, len(each[1]))
            (many if is_edited else few).append(each)
        given = [field for field in self.spec.stored_fields if field.id in cells.columns]
        timed = (
            each for each in given if many and kind_of(each).timed and not merging.clears(batches, each.id)
        )
        arrivals = [runs.Arrivals(field, cells[field.id], person) for field in timed]
        needed = draft.before.run(together(self._editor.needs(each, given, arrivals) for each in many))
        reads = [*zip(many, needed, strict=True), *((each, self.spec.stored_fields) for each in few)]
        reads = [] if all(whole) else reads
        stored = draft.before.run(
            together(self._editor.frame(part, fields, rows) for (part, rows, _), fields in reads)
        )
        if reads or len(people) < len(cells):
            cells = self._merged([each for each, _ in reads], stored, batches, person)
        for part, rows, _ in few:
            draft.kill(part, rows)
        draft.add(self._edit(many, stored, cells, given) if many else cells)
        self._latest = people

    def _merged(
        self, found: list[Found], stored: list[pl.DataFrame], batches: list[WriteBatch], person: Positions
    ) -> pl.DataFrame:
        return merging.merge(
            [*(WriteBatch(frame, {}, whole=True) for frame in stored), *batches],
            np.concatenate([*(places for _, _, places in found), person]),
            np.concatenate(
                [*(self._are_old(part, rows) for part, rows, _ in found), np.zeros_like(person, bool)]
            ),
            self.spec,
            self._tally,
        )

    def _edit(
        self, found: list[Found], stored: list[pl.DataFrame], cells: pl.DataFrame, given: list[Field]
    ) -> pl.DataFrame:
        """Leaves these people in their rows where that is cheaper. Returns everyone who needs a new row."""
        is_other, moved = np.ones(len(cells), bool), []
        for (part, rows, places), old in zip(found, stored, strict=False):
            gone, profiles = self._editor.update(
                part, rows, old, cells.select(each.id for each in given)[places]
            )
            self._draft.kill(part, gone)
            self._edited.setdefault(part.part.base, np.zeros(part.part.rows, bool))[rows] = True
            is_other[places] = False
            moved.append(profiles)
        self._editor.store_if_heavy()
        return pl.concat([*moved, cells.filter(is_other)], how="diagonal")

    def _are_old(self, part: PartReader, rows: Positions) -> NDArray[np.bool_]:
        """Whether this transaction has yet to write each of them."""
        is_old = np.full(len(rows), self._draft.is_old(part))
        return is_old if (edited := self._edited.get(part.part.base)) is None else is_old & ~edited[rows]

    def _find(self, wanted: Fingerprints) -> list[Found]:
        """The part that is being built is waited for only if it may have some of them."""
        with_latest = self._latest is None or fingerprints.may_overlap(wanted, self._latest)
        return self._draft.before.locate(ID, wanted, self._draft.parts(with_latest=with_latest))
