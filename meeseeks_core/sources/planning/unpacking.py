"""A table in which the cells that hold several columns' worth are spread out, and places are put together."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from meeseeks_core.query.tree import Condition, Query
from meeseeks_core.sources.guessing import packed, places
from meeseeks_core.sources.guessing.header import column_names
from meeseeks_core.sources.guessing.headings import says
from meeseeks_core.sources.options import IGNORE
from meeseeks_core.sources.readers.table import RowBatch, Table, quoted
from meeseeks_core.spec import Spec

_CONTACTS = ("email", "phone")
_FOR_PLACES = (None, "location", IGNORE)


class UnpackedTable(Table):
    """Its columns grow whenever a batch shows a new one."""

    def __init__(self, table: Table, spec: Spec) -> None:
        super().__init__(table.file)
        self._table, self._spec = table, spec
        self.options, self.notes, self.delimiter = table.options, table.notes, table.delimiter
        self.columns = list(table.columns)
        self._contacts = {heading: kind for heading in table.columns if (kind := self._contact_kind(heading))}
        self._objects: list[str] | None = None
        self._places: list[str] = []
        self._parts: dict[str, dict[str, str]] = {}  # for a heading, each key's column

    @property
    def size(self) -> int:
        return self._table.size

    @property
    def done(self) -> int:
        return self._table.done

    def _read(self) -> Iterator[RowBatch]:
        for batch in self._table.typed_batches():
            if self._objects is None:
                free = (heading for heading in batch.cells if not self._is_wanted_whole(heading))
                self._objects = [heading for heading in free if packed.hold_objects(batch.cells[heading])]
            for heading in self._objects:
                batch = self._with_members(batch, heading)
            for heading, kind in self._contacts.items():
                batch = self._with_contacts(batch, heading, kind)
            self.columns = [name for heading in self._table.columns for name in self._names(heading)]
            batch = self._with_places(batch)
            blank = batch.faults.clear(len(batch))
            yield replace(batch, cells={name: batch.cells.get(name, blank) for name in self.columns})

    def _with_members(self, batch: RowBatch, heading: str) -> RowBatch:
        cells = batch.cells[heading].cast(pl.String)
        members, broken = packed.members(cells)
        self.note(f'Each key of the objects in "{heading}" is read as a column.')
        batch = batch.faulting(broken, quoted(cells) + f' in "{heading}" is not a JSON object.')
        return batch.with_cells(
            {self._part(heading, key): self._cleaned_column(column) for key, column in members.items()}
        )

    def _with_contacts(self, batch: RowBatch, heading: str, kind: str) -> RowBatch:
        if batch.cells[heading].dtype != pl.String:
            return batch
        first, *others = packed.contacts(batch.cells[heading], kind)
        if others:
            self.note(f'Some cells of "{heading}" hold several values. All but the first go to new columns.')
        more = {self._part(heading, str(number)): cells for number, cells in enumerate(others, 2)}
        return batch.with_cells({heading: first} | more)

    def _with_places(self, batch: RowBatch) -> RowBatch:
        """The two columns stay too. A name that another column or kind of field has is not taken from it."""
        taken, found = {name.casefold() for name in self.columns}, {}
        wanted = (name for name in self.columns if name in batch.cells)
        for name, (latitude, longitude) in ({} if self.options.events else places.pairs(wanted)).items():
            names = (name, name.replace("location", "coordinates"))
            free = (each for each in names if each not in taken and self._known_kind(each) in _FOR_PLACES)
            if IGNORE in (self._known_kind(latitude), self._known_kind(longitude)):
                continue
            cells = places.joined(batch.cells[latitude], batch.cells[longitude])
            if (name := next(free, "")) and cells.count():
                self.note(f'"{latitude}" and "{longitude}" together make the column "{name}".')
                found[name] = cells
        self._places = list(dict.fromkeys([*self._places, *found]))
        self.columns += self._places
        return batch.with_cells(found)

    def _part(self, heading: str, key: str) -> str:
        """The key alone names the column, unless it is taken or might be mistaken for the person's ID."""
        parts = self._parts.setdefault(heading, {})
        if key not in parts:
            taken = [*self._table.columns, *(name for each in self._parts.values() for name in each.values())]
            is_unclear = key.isdigit() or says(key, "bare id") or key.casefold() in map(str.casefold, taken)
            parts[key] = column_names([*taken, f"{heading} {key}" if is_unclear else key], len(taken) + 1)[-1]
        return parts[key]

    def _names(self, heading: str) -> list[str]:
        own = [] if heading in (self._objects or ()) else [heading]
        return [*own, *self._parts.get(heading, {}).values()]

    def _is_wanted_whole(self, heading: str) -> bool:
        """Whether the dataset or the options know the column by its own name."""
        options = self.options
        clauses = Query.parse(options.where).walk() if options.where else ()
        named = [*options.kinds, options.id_column, *(each.get("value") for each in options.events.values())]
        named += [heading for each in options.events.values() for heading in each.get("properties", ())]
        named += [clause.field for clause in clauses if isinstance(clause, Condition)]
        return bool(self._spec.follow(heading)) or heading.casefold() in map(
            str.casefold, filter(None, named)
        )

    def _known_kind(self, heading: str) -> str | None:
        """The kind that the options or the dataset give a column."""
        given = {name.casefold(): each for name, each in self.options.kinds.items()}.get(
            heading.casefold(), {}
        )
        stored = self._spec.follow(given.get("name") or heading)
        return given.get("kind") or (stored.kind if stored else "tags" if given.get("separator") else None)

    def _contact_kind(self, heading: str) -> str | None:
        kind = self._known_kind(heading) or next((each for each in _CONTACTS if says(heading, each)), None)
        return kind if kind in _CONTACTS else None
