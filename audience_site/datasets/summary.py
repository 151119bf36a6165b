"""What each field of a dataset holds."""

from dataclasses import dataclass

import meeseeks_core as mc
from audience_site.datasets.meanings import value_text


@dataclass(frozen=True)
class FieldSummary:
    field: mc.Field
    filled: int
    values: list[tuple[str, int]]  # commonest first
    span: str  # from the least value to the greatest

    @property
    def is_indexed(self) -> bool:
        return mc.kind_of(self.field).ops != {"set"}


def has_choices(field: mc.Field) -> bool:
    return mc.kind_of(field).has_choices


def contact_fields(spec: mc.Spec) -> list[mc.Field]:
    """Those that can find a person, beside the ID."""
    return [field for field in spec.fields if mc.kind_of(field).finds_people]


def summarise(snapshot: mc.Snapshot, field: mc.Field, top: int, currency: str) -> FieldSummary:
    values = snapshot.breakdown(None, field.id, top=top) if has_choices(field) else []
    ends = snapshot.quantiles(field.id, [0, 1]) if mc.kind_of(field).ordered and not values else []
    filled = snapshot.count(mc.field(field.id).is_set())
    return FieldSummary(field, filled, values, " to ".join(value_text(field, end, currency) for end in ends))
