"""Events that are past their retention but not yet deleted must match nothing."""

from dataclasses import replace

from meeseeks_core.fields import kind_of, moments
from meeseeks_core.fields.base import Context
from meeseeks_core.fields.events import oldest_kept
from meeseeks_core.fields.moments import END, Period
from meeseeks_core.index.ranges import Intervals
from meeseeks_core.planner.context import Planning
from meeseeks_core.planner.passes import with_leaves
from meeseeks_core.query.tree import Condition, Or, Query, Test
from meeseeks_core.storage.manifest import Manifest


def cutoff(manifest: Manifest, context: Context) -> int | None:
    """The first moment that is kept, if any stored event is older."""
    if not context.field.retention_days:
        return None
    first = oldest_kept(context)
    return first if any(part.oldest.get(context.field.id, first) < first for part in manifest.parts) else None


def keep_to_retention(query: Query, planning: Planning) -> Query:
    """Narrows each condition on such events to a window. Here, `orders` keeps 30 days and holds older ones.

    >>> window = keep_to_retention(parse("orders = hat"), planning).window
    >>> moments.day_of(int(window.intervals.edges[0]), planning.manifest.spec.zone), planning.today
    (datetime.date(2026, 3, 2), datetime.date(2026, 3, 31))
    """
    manifest = planning.manifest

    def narrow(leaf: Query) -> Query:
        if not isinstance(leaf, Condition):
            return leaf.rewrite(narrow) if leaf.inside else leaf
        context = planning.context(manifest.spec.field(leaf.field))
        return leaf if (first := cutoff(manifest, context)) is None else _since(first, leaf, context)

    return with_leaves(query, narrow) if manifest.spec.has_retention else query


def _since(first: int, condition: Condition, context: Context) -> Query:
    kind_of(context.field).matcher(condition, context)  # it refuses what it always would
    is_of_a_moment = condition.moment and condition.test.op != "set"
    dates = condition.test if is_of_a_moment else condition.window
    edges = moments.intervals(dates, context).edges if dates else (-END, END)
    spans = [
        (max(start, first), end) for start, end in zip(edges[::2], edges[1::2], strict=True) if end > first
    ]
    if not is_of_a_moment:
        return replace(condition, moment=None, window=_period(*spans))
    if condition.moment == "last" or not spans:
        return replace(condition, test=_period(*spans))

    def any_in(start: float, end: float) -> Query:
        return Condition(condition.field, Test("set"), window=_period((start, end)))

    return Or(tuple(any_in(start, end) - any_in(first, start) for start, end in spans))


def _period(*spans: tuple[float, float]) -> Period:
    return Period("between", intervals=Intervals.of(spans))
