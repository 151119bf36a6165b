"""Options for a person to confirm: bolder guesses than an import would act on by itself."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from meeseeks_core.errors import BadInput
from meeseeks_core.fields import kind_of
from meeseeks_core.sources.guessing import dates, numbers
from meeseeks_core.sources.guessing.headings import says
from meeseeks_core.sources.options import EventOptions, Options, Question
from meeseeks_core.sources.planning import presets
from meeseeks_core.sources.planning.identity import choose_identity, hold_addresses
from meeseeks_core.sources.planning.orders import key_column
from meeseeks_core.sources.readers.opening import File, open_table
from meeseeks_core.sources.readers.table import RowBatch, Table, as_text
from meeseeks_core.spec import EVENT_PARTS, Spec

Finds = Callable[[str, pl.Series], bool]  # whether anyone has one of these values in that field

_GLANCE = 2_000
_PROPERTIES = 6


def propose(file: File, spec: Spec, finds: Finds | None = None, /, **given: Any) -> Options:
    """Fills in a preset, the columns of events that have no time yet, and who the events are about.

    While `preset` is on, it also takes a file that looks like orders or another log for events, and finds
    the people of a file that has no IDs by their addresses.
    """
    options = Options.of(given)
    with suppress(BadInput):  # the preview will say what is wrong
        table = open_table(file, options)
        if options.preset and (preset := presets.recognise(table)):
            options = replace(presets.filled_in(preset, table, spec), preset=False, sheet=options.sheet)
        for first in table.typed_batches():
            columns = _Columns(first)
            options = _of_events(options, columns, spec, finds)
            if _is_open(options) and _lacks_ids(table, first, spec):
                return _by_address(options, columns, spec, finds) or options
            break
    return options


class _Columns:
    def __init__(self, first: RowBatch) -> None:
        heads = {name: cells.head(_GLANCE) for name, cells in first.cells.items() if cells.dtype != pl.List}
        self.cells = {name: as_text(cells.drop_nulls()) for name, cells in heads.items() if cells.count()}
        self.key = key_column(first)

    def headed(self, *meanings: str) -> list[str]:
        """In the order of the meanings."""
        return [name for meaning in meanings for name in self.cells if says(name, meaning)]

    def times(self) -> list[str]:
        held = [name for name, cells in self.cells.items() if _mostly(cells, dates.iso, dates.ORDERS)]
        found = [name for name in held or self.headed("date") if not says(name, "birth")]
        return sorted(found, key=lambda name: (not says(name, "transaction"), -len(self.cells[name])))

    def amount(self) -> list[str]:
        quantity, price, line, order = (
            [name for name in self.headed(each) if _mostly(self.cells[name], numbers.plain, numbers.MARKS)][
                :1
            ]
            for each in ("quantity", "unit price", "line total", "order total")
        )
        return quantity + price if quantity and price else line or order or price

    def emails(self) -> list[str]:
        return [name for name, cells in self.cells.items() if hold_addresses(cells)]

    def are_events(self) -> bool:
        """Orders, or else things done at times by people who come up again and again."""
        people = [self.cells[name] for name in self.headed("human id") + self.emails()]
        repeat = bool(people) and all(each.n_unique() < 0.9 * len(each) for each in people)
        is_log = repeat and any(not says(name, "name") for name in self.headed("product"))
        return bool(self.times() and (is_log or (self.key and self.amount())))

    def events(self) -> EventOptions:
        products = (name for name in self.headed("product") if not says(name, "name"))
        value, time = next(products, None), next(iter(self.times()), None)
        is_payment = len(self.headed("bare id")) == 1 and self.headed("human id")
        key = self.key or (self.headed("bare id")[0] if is_payment else None)
        others = (
            name for name in self.headed("consent", "refusal", "property") if name not in (key, value, time)
        )
        properties = [name for name in dict.fromkeys(others) if name.casefold() not in EVENT_PARTS]
        return EventOptions(
            key=key, value=value, time=time, amount=self.amount(), properties=properties[:_PROPERTIES]
        )


def _mostly(cells: pl.Series, read: Callable[[pl.Series, str], pl.Series], styles: tuple[str, str]) -> bool:
    return any(read(cells.head(100), style).count() > 0.8 * min(len(cells), 100) for style in styles)


def _is_open(options: Options) -> bool:
    """Whether nothing has been chosen yet."""
    chosen = (options.events, options.id_column, options.match_on, options.number_rows, options.kinds)
    return options.preset and not any(chosen)


def _lacks_ids(table: Table, first: RowBatch, spec: Spec) -> bool:
    try:
        choose_identity(table, first, spec)
    except Question:
        return not any(says(name, "bare id", "person id") for name in first.cells)
    return False


def _of_events(options: Options, columns: _Columns, spec: Spec, finds: Finds | None) -> Options:
    is_found = _is_open(options) and columns.are_events()
    events = dict(options.events or ({"orders": EventOptions()} if is_found else {}))
    for name, chosen in events.items():
        if not chosen.get("time"):
            events[name] = _as_stored(columns.events(), name, columns, spec)
    options = replace(options, events=events)
    knows_who = options.id_column or options.match_on or options.number_rows
    return options if knows_who or not events else _with_customer(options, columns, spec, finds)


def _as_stored(events: EventOptions, name: str, columns: _Columns, spec: Spec) -> EventOptions:
    """With the properties that the field already has."""
    field = spec.follow(name)
    kept = [each for each in columns.cells if field and kind_of(field).timed and field.find_property(each)]
    return events | {"properties": list(dict.fromkeys([*kept, *events["properties"]]))}


def _with_customer(options: Options, columns: _Columns, spec: Spec, finds: Finds | None) -> Options:
    """An address comes first: another system's customer numbers can match the dataset's by chance."""
    likeliest = next(iter(columns.headed("person id") + columns.emails()), None)
    return _by_address(options, columns, spec, finds) or replace(options, id_column=likeliest)


def _by_address(options: Options, columns: _Columns, spec: Spec, finds: Finds | None) -> Options | None:
    fields = (
        ["id"] if spec.id_kind == "email" else [each.name for each in spec.fields if each.kind == "email"]
    )
    for heading in columns.emails():
        for name in fields:
            if finds and finds(name, columns.cells[heading]):
                return presets.by_email(options, heading, spec, name)
    return None
