"""The clauses that no part can answer alone. Each is worked out across all parts during planning."""

from typing import Any

from meeseeks_core.planner.context import RowsByPart
from meeseeks_core.query.derived import InRank
from meeseeks_core.reading import barring, ranks
from meeseeks_core.reading.view import View


def rows_across(view: View, clause: Any) -> RowsByPart:
    return ranks.outcome(view, clause).rows if isinstance(clause, InRank) else barring.rows_of(view, clause)
