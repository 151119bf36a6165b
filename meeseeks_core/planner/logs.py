"""Choosing the records of a log that a clause is about."""

from meeseeks_core.fields import moments
from meeseeks_core.planner.context import Planning
from meeseeks_core.planner.plans import Logged
from meeseeks_core.query.recorded import InLog
from meeseeks_core.query.tree import Everyone, Query, Test
from meeseeks_core.spec import Field

_ONCE = Test(">=", ("1",))


def bind(clause: InLog, planning: Planning) -> Query:
    context = planning.context(Field("", clause.log, "events"))
    records = planning.manifest.records(clause.log)
    if clause.window:
        window = moments.intervals(clause.window, context)
        records = [each for each in records if window.cover(*[each.second * moments.SECOND] * 2)]

    def at_least(times: int) -> Query:
        if times > len(records):
            return ~Everyone()
        return Logged(tuple(each.pieces for each in records), times) if times else Everyone()

    test = clause.times or _ONCE
    number = moments.whole_number(test.values[0], context)
    fewest, most = at_least(number), ~at_least(number + 1)
    return {">=": fewest, "<=": most, "in": fewest & most}[test.op]
