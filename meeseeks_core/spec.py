"""A dataset's fields and settings."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, SupportsIndex
from zoneinfo import ZoneInfo

from meeseeks_core.common.folding import fold
from meeseeks_core.errors import UnknownField
from meeseeks_core.query.derived import Formula

Role = Literal["first_name", "last_name", "postcode", "country"]
Result = Literal["number", "date", "category"]
IdKind = Literal["text", "email"]


@dataclass(frozen=True)
class Property:
    """Something that each line of an events field may have."""

    name: str
    kind: Literal["category", "number"]


@dataclass(frozen=True)
class Field:
    id: str  # permanent: it survives a rename
    name: str
    kind: str
    separator: str | None = None
    personal: bool = False
    role: Role | None = None
    retention_days: int | None = None
    serial: int = 0  # the order in which fields were added; parts older than a field lack it
    yes_no: bool = False  # whether every spelling of yes matches the others, and likewise of no
    properties: tuple[Property, ...] = ()
    refunds: bool = True  # whether an event with a negative amount is a refund
    formula: str | None = None  # of a computed field, as text with a permanent ID
    result: Result | None = None  # the kind of that formula's value
    score: bool = False  # written by `add_score`, so no other score learns from it
    # How its text reads as numbers or dates, going by the file that it came from. A new kind uses them.
    decimal: str | None = None
    date_order: str | None = None

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        return "ID" if self is ID else super().__reduce_ex__(protocol)  # so that a copy of it `is ID` too

    def find_property(self, name: str) -> Property | None:
        return next((each for each in self.properties if fold(each.name) == fold(name)), None)


EVENT_PARTS = ("value", "time", "amount", "key")  # what an event has beside its properties

ID = Field("id", "id", "id", personal=True)
OBJECT = Field("object", "object", "text", personal=True)  # what an `index_fn` was given, as JSON


@dataclass(frozen=True)
class Spec:
    fields: tuple[Field, ...] = ()
    id_kind: IdKind = "text"
    time_zone: str = "UTC"
    country: str | None = None
    keeps_objects: bool = False
    fields_added: int = 0
    former_names: tuple[tuple[str, str], ...] = ()  # folded, each with the ID of the field that last had it

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone)

    @property
    def fields_dropped(self) -> int:
        return self.fields_added - len(self.fields)

    @property
    def stored_fields(self) -> tuple[Field, ...]:
        stored = (field for field in self.fields if field.formula is None)
        return (ID, *stored, OBJECT) if self.keeps_objects else (ID, *stored)

    @cached_property
    def computed_fields(self) -> tuple[Field, ...]:
        return tuple(field for field in self.fields if field.formula is not None)

    def formula_of(self, field: Field) -> Formula:
        """That of a computed field, with today's name for its events."""
        formula = Formula.parse(field.formula or "")
        return replace(formula, events=replace(formula.events, field=self.field(formula.events.field).name))

    def computed_from(self, events: Field) -> list[Field]:
        return [
            each
            for each in self.computed_fields
            if self.field(self.formula_of(each).events.field).id == events.id
        ]

    @cached_property
    def country_field(self) -> Field | None:
        """The one that is marked as each person's country, or else one of that name."""
        marked = (field for field in self.fields if field.role == "country")
        field = next(marked, None) or self.find("country")
        return field if field and field.kind in ("category", "text") else None

    @cached_property
    def has_retention(self) -> bool:
        return any(field.retention_days for field in self.fields)

    @cached_property
    def _by_reference(self) -> dict[str, Field]:
        fields = (ID, *self.fields)
        return {fold(field.name): field for field in fields} | {field.id: field for field in fields}

    def find(self, reference: str) -> Field | None:
        """The field with this name, in any letter case, or this permanent ID."""
        return self._by_reference.get(reference) or self._by_reference.get(fold(reference))

    @cached_property
    def _former(self) -> dict[str, str]:
        return dict(self.former_names)

    def follow(self, name: str) -> Field | None:
        """The field that has this name, or had it before a rename."""
        return self.find(name) or self._by_reference.get(self._former.get(fold(name), ""))

    def has_dropped(self, name: str) -> bool:
        return fold(name) in self._former and not self.follow(name)

    def field(self, reference: str) -> Field:
        field = self.find(str(reference))
        if field is None:
            raise UnknownField(str(reference), (field.name for field in self.fields))
        return field
