"""The field kinds: how each reads, stores, indexes and matches its values."""

from meeseeks_core.errors import BadInput
from meeseeks_core.fields.base import Kind
from meeseeks_core.fields.category import Category
from meeseeks_core.fields.computed import ComputedNumber
from meeseeks_core.fields.date import Date
from meeseeks_core.fields.email import Email
from meeseeks_core.fields.events import Events
from meeseeks_core.fields.identity import IDENTITY
from meeseeks_core.fields.key import KeyKind
from meeseeks_core.fields.location import Location
from meeseeks_core.fields.number import Number
from meeseeks_core.fields.phone import Phone
from meeseeks_core.fields.tags import Tags
from meeseeks_core.fields.text import Text
from meeseeks_core.spec import ID, Field

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        Category(),
        Tags(),
        Number(),
        Date(),
        Events(),
        Email(),
        Phone(),
        Text(),
        Location(),
        ComputedNumber(),
    )
}


def kind_of(field: Field) -> Kind:
    return IDENTITY if field is ID else KINDS[field.kind].of(field)


def key_kind_of(field: Field) -> KeyKind:
    kind = kind_of(field)
    if not isinstance(kind, KeyKind):
        raise BadInput(
            f'People are matched by ID, email or phone, and "{field.name}" is of the kind {field.kind}.'
        )
    return kind
