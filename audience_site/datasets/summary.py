"""What each field of a dataset holds."""

from dataclasses import dataclass

import meeseeks_core as mc
from audience_site.ui.cells import cell_text


@dataclass(frozen=True)
class FieldSummary:
    field: mc.Field
    filled: int
    values: list[tuple[str, int]]  # commonest first
    span: str  # from the least value to the greatest


def has_choices(field: mc.Field) -> bool:
    """Whether people share its values, as they do a plan or an interest, and not a number or an address."""
    return field.kind in mc.KINDS and "starts" in mc.KINDS[field.kind].ops


def contact_fields(spec: mc.Spec) -> list[mc.Field]:
    """Those that can find a person, beside the ID."""
    return [field for field in spec.fields if field.kind in ("email", "phone")]


def summarise(view: mc.Snapshot, field: mc.Field, top: int) -> FieldSummary:
    values = view.breakdown(None, field.id, top=top) if has_choices(field) else []
    ends = view.quantiles(field.id, [0, 1]) if mc.KINDS[field.kind].ordered and not values else []
    filled = view.count(mc.field(field.id).is_set())
    return FieldSummary(field, filled, values, " to ".join(map(cell_text, ends)))
