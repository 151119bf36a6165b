"""The rows of the wizard's table of columns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import meeseeks_core as mc
from meeseeks_core import sources

_EXAMPLES = 3


@dataclass(frozen=True)
class ColumnRow:
    heading: str
    examples: list[str]
    chosen: Mapping[str, Any]
    planned: sources.FieldMapping | None
    stored: mc.Field | None
    is_id: bool
    was_deleted: bool  # and so is left out

    @property
    def surprise(self) -> str:
        """Why a column that may look like numbers or dates was taken for plain values."""
        if self.planned is None or not self.planned.is_new or self.chosen.get("kind"):
            return ""
        is_plain = self.planned.traits.is_category
        return self.planned.why if is_plain and self.planned.why != "one value a person" else ""

    @property
    def takes_separator(self) -> bool:
        return self.planned is not None and "separator" in self.planned.traits.options


def column_rows(preview: sources.Preview, options: Mapping[str, Any], spec: mc.Spec) -> Iterator[ColumnRow]:
    kinds = {heading.casefold(): chosen for heading, chosen in options.get("kinds", {}).items()}
    for position, heading in enumerate(preview.headings):
        cells = dict.fromkeys(cell for row in preview.rows if (cell := row.cells[position]))
        chosen = kinds.get(heading.casefold(), {})
        stored = spec.follow(name := chosen.get("name") or heading)
        yield ColumnRow(
            heading,
            list(cells)[:_EXAMPLES],
            chosen,
            preview.columns.get(heading),
            stored if stored in spec.fields else None,
            heading == preview.id_column,
            spec.has_dropped(name) and not chosen.get("kind"),
        )
