"""What the passes know beside the query."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime

from meeseeks_core.fields.base import Context
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.query.tree import Query
from meeseeks_core.spec import Field
from meeseeks_core.storage.manifest import Manifest

RowsByPart = Mapping[str, RowSet]  # by the part's token


@dataclass(frozen=True)
class Planning:
    manifest: Manifest
    today: date
    rows_across: Callable[[Query], RowsByPart]  # of a clause that no part can answer alone
    stored_id: Callable[[str], str] | None = None  # for a caller that gave `id_to_iid`
    now: datetime | None = None
    # By the `id` of a clause, which is kept so that it stays its own. The builder repeats clauses many times.
    bound: dict[int, tuple[Query, Query]] = field(default_factory=dict)

    def context(self, field: Field) -> Context:
        return Context(field, self.manifest.spec, self.today, self.now)
