"""The decisions that an import acts on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from meeseeks_core.errors import BadInput
from meeseeks_core.fields import KINDS, kind_of
from meeseeks_core.fields.base import Kind
from meeseeks_core.sources.options import EventOptions, Question
from meeseeks_core.sources.planning.identity import IdChoice
from meeseeks_core.sources.readers.table import Table
from meeseeks_core.spec import Role, Spec


@dataclass(frozen=True)
class FieldMapping:
    """How one column becomes a field. Two are equal when they read the cells alike."""

    heading: str
    name: str
    kind: str
    separator: str | None = None
    is_new: bool = False
    personal: bool = field(default=False, compare=False)
    role: Role | None = field(default=None, compare=False)
    why: str = field(default="", compare=False)
    yes_no: bool = field(default=False, compare=False)
    hints: Mapping[str, str] = field(default_factory=dict, compare=False)  # `decimal` and `date_order`

    @property
    def traits(self) -> Kind:
        return KINDS[self.kind]

    @property
    def definition(self) -> dict[str, Any]:
        """What the import sets on the field."""
        new = {"kind": self.kind, "separator": self.separator, "personal": self.personal, "role": self.role}
        return ({**new, **self.hints} if self.is_new else {}) | ({"yes_no": True} if self.yes_no else {})


@dataclass(frozen=True)
class EventColumns:
    """The columns that make one event out of each row."""

    name: str
    value: str | None
    time: str
    amount: tuple[str, ...]
    is_new: bool
    key: str | None = None
    properties: tuple[FieldMapping, ...] = ()  # once the file has shown their kinds

    @classmethod
    def of(cls, name: str, given: EventOptions, table: Table, spec: Spec) -> "EventColumns":
        if not (time := given.get("time")):
            raise BadInput(f'The events "{name}" need a time. Say which column holds it.')
        factors = tuple(map(table.column, given.get("amount", ())))
        value = table.column(heading) if (heading := given.get("value")) else None
        stored = spec.follow(name)
        if stored and not kind_of(stored).timed:
            raise BadInput(f'The field "{stored.name}" is a {stored.kind}, so it cannot take events.')
        key = table.column(heading) if (heading := given.get("key")) else None
        headings = dict.fromkeys(map(table.column, given.get("properties", ())))
        properties = tuple(FieldMapping(each, each, "") for each in headings)
        return cls(
            stored.name if stored else name, value, table.column(time), factors, not stored, key, properties
        )

    @property
    def column(self) -> FieldMapping:
        parts = [each for each in (self.key, self.value, self.time, " × ".join(self.amount)) if each]
        parts += [f"{each.heading} ({each.kind})" for each in self.properties]
        personal = any(each.personal for each in self.properties)
        return FieldMapping(
            self.time,
            self.name,
            "events",
            is_new=self.is_new,
            personal=personal,
            why=f"from {', '.join(parts)}",
        )


@dataclass(frozen=True)
class ImportPlan:
    identity: IdChoice
    drops_point_zero: bool
    columns: tuple[FieldMapping, ...]
    events: tuple[EventColumns, ...]
    styles: Mapping[tuple[str, str], str]  # the decimal mark or date order of each (column, kind)
    questions: tuple[Question, ...] = field(default=(), compare=False)
    notes: tuple[str, ...] = field(default=(), compare=False)  # the guesses in it

    @property
    def fields(self) -> tuple[FieldMapping, ...]:
        return (*self.columns, *(each.column for each in self.events))
