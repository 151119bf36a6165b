"""What each field of a dataset holds."""

from dataclasses import dataclass

import meeseeks_core as mc
from audience_site.insights.cells import cell_text
from audience_site.insights.charts import has_choices


@dataclass(frozen=True)
class FieldSummary:
    field: mc.Field
    filled: int
    values: list[tuple[str, int]]  # commonest first
    span: str  # from the least value to the greatest


def summarise(view: mc.Snapshot, field: mc.Field, top: int) -> FieldSummary:
    values = view.breakdown(None, field.id, top=top) if has_choices(field) else []
    ends = view.quantiles(field.id, [0, 1]) if mc.KINDS[field.kind].ordered and not values else []
    filled = view.count(mc.field(field.id).is_set())
    return FieldSummary(field, filled, values, " to ".join(map(cell_text, ends)))
