"""Binding a sequence's steps."""

from dataclasses import replace
from itertools import pairwise

from meeseeks_core.errors import QueryError
from meeseeks_core.fields import kind_of, moments
from meeseeks_core.fields.base import Context
from meeseeks_core.fields.computed.sequences import FOR_EVER, Absence, Stage
from meeseeks_core.fields.events.sieve import ALWAYS, Sieve, part_named
from meeseeks_core.index.ranges import Intervals
from meeseeks_core.planner.context import Planning
from meeseeks_core.planner.plans import Following
from meeseeks_core.query.derived import InSequence, Step
from meeseeks_core.spec import Field

_LONGEST_DAY = 48 * 3600 * moments.SECOND  # a bare day that began before may still count


def bind(sequence: InSequence, planning: Planning) -> Following:
    fields = [planning.manifest.spec.field(step.events.field) for step in sequence.steps]
    stages = [_stage(sequence.steps[0], fields[0], planning.context(fields[0]))]
    for step, (before, own) in zip(sequence.steps[1:], pairwise(fields), strict=True):
        context = planning.context(own)
        stages.append(_stage(_not_before(stages[-1], step, context), before, context))
    return Following(tuple(stages))


def _not_before(earlier: Stage, step: Step, context: Context) -> Step:
    """A step cannot come before the window of the one before it begins, so fewer people are candidates."""
    first = earlier.sieve.window.edges[0] if earlier.sieve.window.edges else moments.END
    if first == -moments.END:
        return step
    first -= _LONGEST_DAY * step.negated
    edges = (moments.intervals(step.events.window, context) if step.events.window else ALWAYS).edges
    spans = ((max(start, first), end) for start, end in zip(edges[::2], edges[1::2], strict=True))
    return replace(
        step, events=replace(step.events, window=moments.Period("between", intervals=Intervals.of(spans)))
    )


def _stage(step: Step, before: Field, context: Context) -> Stage:
    field, kind = context.field, kind_of(context.field)
    if not kind.timed:
        raise QueryError(
            f'A step of a sequence takes events, and "{field.name}" is of the kind {field.kind}.'
        )
    gap = FOR_EVER if step.gap is None else min(moments.seconds_of(step.gap, context), FOR_EVER)
    # With no gap nothing has to run out, and leaving the time out lets the result be remembered.
    now = 2 * FOR_EVER if step.gap is None else moments.now(context) // moments.SECOND
    return Stage(
        field.id,
        kind.matcher(step.events, context),
        Sieve.of(step.events, context),
        gap,
        None if step.same is None else _tie(step.same, before, field),
        Absence(context.spec.time_zone, now) if step.negated else None,
    )


def _tie(name: str, before: Field, own: Field) -> tuple[str, str]:
    theirs, ours = part_named(name, before), part_named(name, own)
    if theirs.kind != ours.kind:
        kinds = f'a {theirs.kind} in "{before.name}" and a {ours.kind} in "{own.name}"'
        raise QueryError(f'"{ours.name}" is {kinds}, so it cannot be the same in both.')
    return theirs.name, ours.name
