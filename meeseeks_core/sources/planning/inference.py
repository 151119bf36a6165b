"""Gathers column statistics from a file's batches, and says at any point what plan it supports."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from meeseeks_core.common.prefetch import prefetch
from meeseeks_core.errors import BadInput
from meeseeks_core.sources.guessing import consent, kinds
from meeseeks_core.sources.guessing.header import unnamed
from meeseeks_core.sources.guessing.remarks import remarks
from meeseeks_core.sources.guessing.statistics import ColumnStatistics
from meeseeks_core.sources.guessing.styles import StyleGuess, choose_style
from meeseeks_core.sources.options import IGNORE, ColumnOptions, Question
from meeseeks_core.sources.planning import identity, presets
from meeseeks_core.sources.planning.filters import RowFilter
from meeseeks_core.sources.planning.orders import Orders
from meeseeks_core.sources.planning.people import Guests, without_footers
from meeseeks_core.sources.planning.plan import EventColumns, FieldMapping, ImportPlan
from meeseeks_core.sources.planning.unpacking import UnpackedTable
from meeseeks_core.sources.readers.table import RowBatch, Table
from meeseeks_core.spec import Field, Spec


class SchemaInference:
    def __init__(self, table: Table, spec: Spec) -> None:
        if table.options.preset and (preset := presets.recognise(table)):
            presets.apply(preset, table, spec)
        self.table, self.spec, self.options = UnpackedTable(table, spec), spec, table.options
        self.orders = Orders(self.table)
        self._batches = self._rows()
        first = next(self._batches, None)
        if first is None:
            raise BadInput("The file has a header but no rows.")
        table = self.table
        self.expected_rows = len(first) * table.size // max(table.done, 1)
        self.identity = identity.choose_identity(table, first, spec)
        self.guests = Guests(table, first, self.identity)
        self.first = self._of_people(first)
        self.filter = RowFilter(self.options.where, table) if self.options.where else None
        self._events = tuple(EventColumns.of(*each, table, spec) for each in self.options.events.items())
        self.refunded = RowFilter(self.options.refunded, table) if self.options.refunded else None
        if self.refunded and not (self._events and all(each.key for each in self._events)):
            raise BadInput("Only orders can be refunded. Import the rows as events, with an order number.")
        self._given = {table.column(name): each for name, each in self.options.kinds.items()}
        self._headings: list[str] = []
        self._statistics: dict[str, ColumnStatistics] = {}
        self._all_point_zero, self._observed, self._is_fresh = self.identity.column is not None, 0, True
        self._observe(self.first)
        self.settle()

    def batches(self) -> Iterator[RowBatch]:
        """The whole file. Each batch is taken into account before it is handed on."""
        batches: Iterator[RowBatch] = map(self._of_people, self._batches if self._is_fresh else self._rows())
        if self._is_fresh:
            batches = chain([self.first], batches)
        self._is_fresh = False
        for index, batch in enumerate(prefetch(batches)):
            if index == self._observed:
                self._observe(batch)
            yield batch
        self.settle()

    def settle(self) -> None:
        for statistics in self._statistics.values():
            statistics.settle()

    def plan(self) -> ImportPlan:
        columns = _with_each_role_once(self._columns(), self.spec)
        events = tuple(map(self._with_properties, self._events))
        mapped = chain(columns, *(each.properties for each in events))
        wanted = self._typed_columns() | {(each.heading, each.kind) for each in mapped}
        verdicts = self._styles(wanted)
        columns = tuple(self._with_hints(each, wanted) for each in columns)
        questions = [self._ask_about_commas(each) for each in columns if self._may_split(each)]
        questions += [each.question for each in verdicts.values() if each.question]
        styles = {column: each.style for column, each in verdicts.items()}
        notes = tuple(each.note for each in verdicts.values() if each.note)
        return ImportPlan(
            self.identity, self._all_point_zero, columns, events, styles, tuple(questions), notes
        )

    def notes(self) -> tuple[str, ...]:
        plan = self.plan()
        columns = dict.fromkeys([*plan.styles, *((each.heading, each.kind) for each in plan.columns)])
        read = [note for h, kind in columns for note in remarks(h, kind, self._statistics[h].sample)]
        ids = [identity.POINT_ZERO_NOTE] * self._all_point_zero
        return (*self.table.notes, *ids, *plan.notes, *read, *self._notes_on_fields(plan))

    def consents(self) -> tuple[consent.Consent, ...]:
        plan = self.plan()
        columns: list[tuple[FieldMapping, str | None]] = [(each, None) for each in plan.columns]
        columns += [(each, events.name) for events in plan.events for each in events.properties]
        found = (
            consent.propose(each.heading, each.name, each.kind, self._statistics[each.heading].words, events)
            for each, events in columns
        )
        return tuple(filter(None, found))

    def _notes_on_fields(self, plan: ImportPlan) -> Iterator[str]:
        for each in plan.columns:
            if not each.is_new and not self.spec.find(self._name(each.heading)):
                yield f'"{each.heading}" goes to the field that was renamed "{each.name}".'
        for heading in filter(self._was_dropped, () if self._events else self._headings):
            yield f'"{heading}" is left out, as its field was deleted. Give it a kind to bring it back.'
        if self.spec.fields_added and (new := [each.name for each in plan.fields if each.is_new]):
            named = (f'"{name}"' + " (deleted before)" * self.spec.has_dropped(name) for name in new)
            yield f"New to the dataset: {', '.join(named)}."

    def _was_dropped(self, heading: str) -> bool:
        is_wanted = heading == self.identity.column or self._given.get(heading, {}).get("kind")
        return not is_wanted and self.spec.has_dropped(self._name(heading))

    def _with_hints(self, column: FieldMapping, typed: set[tuple[str, str]]) -> FieldMapping:
        """How its cells would have been read as numbers and as dates, in case its kind is changed."""
        statistics, hints = self._statistics[column.heading], dict[str, str]()
        if not (column.is_new and column.kind == "category"):
            return column
        for option, kind, own in (
            ("decimal", "number", statistics.numbers),
            ("date_order", "date", statistics.dates),
        ):
            if own.ambiguous:
                verdict = self._styles(typed | {(column.heading, kind)})[column.heading, kind]
                hints |= {} if verdict.question else {option: verdict.style}
        return replace(column, hints=hints)

    def _rows(self) -> Iterator[RowBatch]:
        return self.orders.completed(self.table.typed_batches())

    def _of_people(self, batch: RowBatch) -> RowBatch:
        return self.guests.settled(without_footers(batch, self.identity.column))

    def _styles(self, wanted: set[tuple[str, str]]) -> dict[tuple[str, str], StyleGuess]:
        verdicts = {}
        for heading, kind in sorted(each for each in wanted if each[1] in ("number", "date")):
            # The points in an IP address or a phone number say nothing of how numbers are written.
            alike = {h: each for h, each in self._statistics.items() if (h, kind) in wanted or each.units}
            verdicts[heading, kind] = choose_style(heading, kind, alike, self.options, self.table.delimiter)
        return verdicts

    def _may_split(self, column: FieldMapping) -> bool:
        """Whether commas that the field has so far kept inside its values would now cut them."""
        stored, given = self._stored(column.heading), self._given.get(column.heading, {})
        has_another = stored is not None and stored.separator not in (None, ",")
        return has_another and column.separator == "," and not given.get("separator")

    def _ask_about_commas(self, column: FieldMapping) -> Question:
        problem = (
            f'Commas in "{column.heading}" may separate its values or be part of them. Set its separator.'
        )
        remedy = f'Use --separator, or kinds={{"{column.heading}": {{"separator": ...}}}}.'
        return Question("kinds", problem, {}, remedy)

    def _observe(self, batch: RowBatch) -> None:
        self._observed, self._headings = self._observed + 1, list(batch.cells)
        for heading in self._headings_read() - self._statistics.keys():
            self._statistics[heading] = self._new_statistics(heading)
        if column := self.identity.column:
            batch = identity.without_bad_ids(batch, column).sound
            self._all_point_zero = self._all_point_zero and identity.end_in_point_zero(batch.cells[column])
        batch = batch.sound
        for heading, statistics in self._statistics.items():
            statistics.observe(batch.cells[heading], batch.lines)

    def _typed_columns(self) -> set[tuple[str, str]]:
        """What the filter and the events read as numbers or dates."""
        times = {(each.time, "date") for each in self._events}
        amounts = {(heading, "number") for each in self._events for heading in each.amount}
        return times.union(amounts, *(each.columns for each in (self.filter, self.refunded) if each))

    def _field_headings(self) -> list[str]:
        ignored = {heading for heading, given in self._given.items() if given.get("kind") == IGNORE}
        ignored |= set(filter(self._is_computed, self._headings)) if self.spec.computed_fields else set()
        ignored |= set(filter(self._was_dropped, self._headings)) if self.spec.fields_dropped else set()
        return (
            [] if self._events else [h for h in self._headings if h not in {*ignored, self.identity.column}]
        )

    def _is_computed(self, heading: str) -> bool:
        """An export may carry one back."""
        if is_computed := self._stored(heading) in self.spec.computed_fields:
            self.table.note(f'"{heading}" is left out, because that field is computed from events.')
        return is_computed

    def _headings_read(self) -> set[str]:
        return {
            *self._field_headings(),
            *self._property_headings(),
            *(heading for heading, _ in self._typed_columns()),
        }

    def _property_headings(self) -> set[str]:
        return {each.heading for events in self._events for each in events.properties}

    def _with_properties(self, events: EventColumns) -> EventColumns:
        field = self.spec.find(events.name)
        return replace(
            events, properties=tuple(self._property(each.heading, field) for each in events.properties)
        )

    def _property(self, heading: str, field: Field | None) -> FieldMapping:
        given = self._given.get(heading, {})
        name, (inferred, why) = (
            given.get("name") or heading,
            kinds.infer_kind(heading, self._statistics[heading]),
        )
        stored = field.find_property(name) if field else None
        kind = given.get("kind") or (
            stored.kind if stored else "number" if inferred == "number" else "category"
        )
        is_personal = given.get("personal", inferred in ("email", "phone"))
        return FieldMapping(heading, stored.name if stored else name, kind, personal=is_personal, why=why)

    def _new_statistics(self, heading: str) -> ColumnStatistics:
        expected = {kind for each, kind in self._typed_columns() if each == heading}
        keeps_words = consent.may_be_in(heading)
        if heading in self._property_headings():
            return ColumnStatistics(expected | {"number"}, inferring=True, keeps_words=keeps_words)
        stored = self._stored(heading)
        known = stored.kind if stored else self._given.get(heading, {}).get("kind")
        return ColumnStatistics(
            expected | {known or ""},
            inferring=not known and not self._events,
            keeps_words=keeps_words,
        )

    def _name(self, heading: str) -> str:
        name: str = self._given.get(heading, {}).get("name") or heading
        return f"{name} in file" if name.casefold() == "id" else name  # "id" always means the person's ID

    def _stored(self, heading: str) -> Field | None:
        return self.spec.follow(self._name(heading))

    def _columns(self) -> list[FieldMapping]:
        nameless = {unnamed(position) for position in range(len(self._headings))} | {"id", "ID", "Id"}
        headings = [h for h in self._field_headings() if h not in nameless or self._statistics[h].filled]
        columns = [self._column(heading) for heading in headings]
        if len({column.name.casefold() for column in columns}) < len(columns):
            raise BadInput("Two columns are set to fill the same field. Rename or ignore one of them.")
        return columns

    def _column(self, heading: str) -> FieldMapping:
        given, statistics, stored = (
            self._given.get(heading, {}),
            self._statistics[heading],
            self._stored(heading),
        )
        column = _stored_column(heading, stored, given) if stored else self._new_column(heading, given)
        if kinds.infer_yes_no(heading, column.kind, statistics):
            column = replace(column, yes_no=True)
        if "separator" not in column.traits.options:
            return column
        fallback = (stored.separator or "|") if stored else None  # what an export joins them with
        return replace(
            column, separator=given.get("separator") or kinds.infer_separator(statistics, fallback)
        )

    def _new_column(self, heading: str, given: ColumnOptions) -> FieldMapping:
        statistics = self._statistics[heading]
        chosen = given.get("kind") or ("tags" if given.get("separator") else None)
        kind, why = (chosen, "chosen") if chosen else kinds.infer_kind(heading, statistics)
        personal = given.get("personal", kinds.infer_personal(heading, kind, statistics))
        role = given.get("role", kinds.infer_role(heading, kind, statistics))
        return FieldMapping(heading, self._name(heading), kind, None, True, personal, role, why)


def _stored_column(heading: str, field: Field, given: ColumnOptions) -> FieldMapping:
    if given.get("kind", field.kind) != field.kind:
        raise BadInput(
            f'The field "{field.name}" is a {field.kind}, and an import cannot make it a {given["kind"]}. '
            "Change the field's kind first."
        )
    return FieldMapping(
        heading, field.name, field.kind, None, False, field.personal, field.role, "the dataset has it"
    )


def _with_each_role_once(columns: list[FieldMapping], spec: Spec) -> tuple[FieldMapping, ...]:
    taken, kept = {field.role for field in spec.fields}, []
    for column in columns:
        kept.append(replace(column, role=None) if column.is_new and column.role in taken else column)
        taken.add(column.role)
    return tuple(kept)
