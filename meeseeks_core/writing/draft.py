"""The next version of a dataset, while a writer that holds its lease puts it together."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from typing import Protocol, Self

import polars as pl

from meeseeks_core.errors import BadInput, WriteFailed
from meeseeks_core.execute.parts import DEAD, PartReader
from meeseeks_core.fields.base import Context
from meeseeks_core.fields.phone import in_default_country
from meeseeks_core.index import roaring, rowsets
from meeseeks_core.reading import rows as reading_rows
from meeseeks_core.reading.view import Handle, View
from meeseeks_core.spec import Field
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Bundle, BundleDraft, SectionDraft
from meeseeks_core.storage.catalog import Version
from meeseeks_core.storage.lease import LOST_ITS_TURN, Lease
from meeseeks_core.storage.manifest import Manifest, Part, Patch, Place
from meeseeks_core.writing.building import Builder, fullness, weigh
from meeseeks_core.writing.lists import ListWriter, keying, with_list
from meeseeks_core.writing.retention import Clock

Progress = Callable[[int, int], None]


class Draft:
    """With no lease it commits only its `steps`, which must leave the parts and the spec alone."""

    def __init__(self, handle: Handle, lease: Lease | None) -> None:
        self.before = View(handle, handle.catalog.read(handle.name, lease))
        self.spec = self.before.spec
        self.steps: list[Callable[[Manifest], Manifest]] = []  # further changes, made at the commit
        self._catalog = handle.catalog
        self._lease = lease
        self._clock = Clock.of(self.before.manifest, self.before.today)
        self._parts = {each.part.base: each for each in self.before.parts}
        self._wounded: set[str] = set()  # parts with new dead rows
        self._old = frozenset(self._parts)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(self.before.pinned())
            self.uploads = stack.enter_context(self._catalog.uploads())
            self.lists = ListWriter(self.before, self.uploads)
            self._builder = Builder(self.uploads)
            stack.callback(self._builder.close)
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def today(self) -> date:
        return datetime.now(self.spec.zone).date()

    def parts(self, *, with_latest: bool = True) -> list[PartReader]:
        """Waits for the parts that are being built. Those of the latest `add` may be left to go on."""
        for part in self._builder.finish(with_latest=with_latest):
            self._parts[part.base] = PartReader(part, self._bundles(part))
        return list(self._parts.values())

    def part(self, base: str) -> PartReader:
        return self._parts[base]

    def is_old(self, part: PartReader) -> bool:
        return part.part.base in self._old

    def add(self, cells: pl.DataFrame) -> None:
        """Adds people who are live in no part."""
        self.parts(with_latest=False)
        self._builder.start(cells, self.spec, self._clock.believed)

    def make_room(self, weight: int) -> None:
        self._builder.make_room(weight)

    def kill(self, part: PartReader, rows: Positions) -> None:
        dead = rowsets.union([self.before.run(part.dead()), rowsets.listing(rows)], part.part.rows)
        if len(dead) == part.part.rows:
            self.drop(part)
        elif len(rows):
            wounded = replace(self._parts[part.part.base].part, live=part.part.rows - len(dead))
            self._parts[wounded.base] = PartReader(wounded, self._bundles(wounded), dead)
            self._wounded.add(wounded.base)

    def patch(self, base: str, columns: Mapping[Field, pl.Series]) -> None:
        """Replaces whole columns of a part, unless it has been dropped."""
        if reader := self._parts.get(base):
            self._renew(self._builder.patch(reader.part, columns, self.spec, self._clock.believed))

    def add_run(self, base: str, field: Field, cells: pl.Series, merged: Sequence[Patch]) -> None:
        context = Context(field, self.spec, self._clock.believed)
        self._renew(self._builder.add_run(self._parts[base].part, cells, merged, context))

    def drop(self, part: PartReader) -> None:
        del self._parts[part.part.base]
        self._wounded.discard(part.part.base)

    def rewrite(
        self,
        parts: Sequence[PartReader],
        convert: Callable[[pl.DataFrame], pl.DataFrame] = lambda cells: cells,
        progress: Progress | None = None,
        fields: Sequence[Field] = (),
    ) -> None:
        """Builds new parts from the live rows of these. `convert` takes them from the old spec to the new."""
        view, done, total = self.before, 0, sum(each.part.live for each in parts)
        waiting: list[pl.DataFrame] = []
        rows = weight = 0
        fields = fields or view.spec.stored_fields
        for part in parts:
            for stored in reading_rows.stored(view, [(part, view.run(part.live()))], fields):
                cells = convert(stored)
                if waiting and fullness(rows + len(cells), weight + weigh(cells)) > 1:
                    self.add(pl.concat(waiting))
                    waiting, rows, weight = [], 0, 0
                waiting.append(cells)
                rows, weight, done = rows + len(cells), weight + weigh(cells), done + len(cells)
                if progress:
                    progress(done, total)
            self.drop(part)
        if waiting:
            self.add(pl.concat(waiting))

    def commit(self) -> None:
        self._follow_country_field()
        parts, small = self._upload_the_rest()

        def change(current: Version) -> Manifest:
            manifest = self._with_parts(current.manifest, parts) if self._lease else current.manifest
            for step in self.steps:
                manifest = step(manifest)
            return manifest

        self._catalog.commit(self.before.handle.name, change, [self._lease] if self._lease else [])
        for place, draft in small.items():
            self._catalog.bundle(*place).remember(draft)

    def _bundles(self, part: Part) -> dict[str, Bundle]:
        places = [*part.places(), *part.joined_places().values()]
        return {token: self._catalog.bundle(shard, token) for shard, token in places}

    def _renew(self, part: Part) -> None:
        dead = self.before.run(self._parts[part.base].dead())
        self._parts[part.base] = PartReader(part, self._bundles(part), dead)

    def _with_parts(self, manifest: Manifest, parts: tuple[Part, ...]) -> Manifest:
        if (manifest.parts, manifest.spec) != (self.before.manifest.parts, self.before.spec):
            raise WriteFailed(LOST_ITS_TURN)
        return self._clock.noted_in(self._follow_spec(replace(manifest, parts=parts)))

    def _upload_the_rest(self) -> tuple[tuple[Part, ...], dict[Place, BundleDraft]]:
        """The dead rows and a last small part go together. Returns every part, and those drafts."""
        last = self._builder.take_small()
        parts = {each.part.base: each.part for each in self.parts()}
        drafts = []
        for token in self._wounded:
            section = SectionDraft(DEAD, 0)
            section.add_blob("rows", roaring.pack_rows(self.before.run(self._parts[token].dead()).rows()))
            drafts.append((parts[token].shard, BundleDraft([section])))
        last_draft = BundleDraft(last.sections) if last else None
        places = self.uploads.add_small(drafts, last_draft)
        for token, (_, dead) in zip(self._wounded, places, strict=False):
            parts[token] = replace(parts[token], dead=dead)
        uploaded = {place: draft for place, (_, draft) in zip(places, drafts, strict=False)}
        if last and last_draft:
            part = last.at(places[-1])
            parts[part.base], uploaded[places[-1]] = part, last_draft
        return tuple(parts.values()), uploaded

    def _follow_country_field(self) -> None:
        """Phones are read again once another field, or none, holds each person's country."""
        view, old, new = self.before, self.before.spec.country_field, self.spec.country_field
        phones = [each for each in self.spec.fields if each.kind == "phone" and each in view.spec.fields]
        if phones and (old and old.id) != (new and new.id):
            fields = [field for field in (old, new) if field]
            stored = filter(self.is_old, self.parts())
            parts = [part for part in stored if any(view.run(part.section(field)) for field in fields)]
            convert = partial(in_default_country, fields=phones, default=self.spec.country)
            self.rewrite(parts, convert, fields=self.spec.stored_fields)  # a patch may be of a new field

    def _follow_spec(self, manifest: Manifest) -> Manifest:
        """Puts the new spec in force, with every list still matching the people whom it did."""
        for stored in manifest.lists:
            field, changed = manifest.spec.field(stored.match_on), self.spec.find(stored.match_on)
            is_lost = changed is None or changed.kind != field.kind
            if is_lost and stored.is_previous:
                manifest = replace(manifest, lists=tuple(each for each in manifest.lists if each != stored))
            elif is_lost:
                raise BadInput(f'The list "{stored.name}" matches on "{field.name}". Delete the list first.')
            elif keying(stored, self.spec) != keying(stored, manifest.spec):
                manifest = with_list(manifest, self.lists.rekeyed(stored, self.spec))
        return replace(manifest, spec=self.spec)


class Drafting(Protocol):
    """A dataset, as maintenance writes to it."""

    handle: Handle

    def drafting(self, *, must_exist: bool = ...) -> AbstractContextManager[Draft]: ...
