"""The lines that pass a condition's values, `where` and window. Refunds pass like any other line."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from meeseeks_core import kernels
from meeseeks_core.common.folding import fold
from meeseeks_core.common.forking import require_polars
from meeseeks_core.errors import QueryError
from meeseeks_core.fields import moments
from meeseeks_core.fields.base import Context, quoted
from meeseeks_core.fields.category import Category
from meeseeks_core.fields.events.coding import Coding
from meeseeks_core.fields.events.lines import Lines, Slice
from meeseeks_core.fields.number import Number, number_intervals
from meeseeks_core.fields.term import Choice
from meeseeks_core.index import fingerprints, linesets, timeline
from meeseeks_core.index.linesets import Bits
from meeseeks_core.index.ranges import Intervals
from meeseeks_core.kernels import address_of
from meeseeks_core.query.tree import And, Condition, Group, Not, Query
from meeseeks_core.spec import Field, Property
from meeseeks_core.storage.arrays import Array
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task

ALWAYS = Intervals((-moments.END, moments.END))

_BUILT_IN = {"value": Property("value", "category"), "amount": Property("amount", "number")}


class LineTest:
    def keep(self, lines: Lines, bits: Bits) -> Task[None]:
        """Clears the bits of the lines that fail."""
        raise NotImplementedError


@dataclass(frozen=True)
class HasText(LineTest):
    name: str
    choice: Choice | None  # `None` is any

    def keep(self, lines: Lines, bits: Bits) -> Task[None]:
        coding = lines.coding(self.name)
        if coding is None or not len(chosen := (yield from self.codes_in(lines.section, coding))):
            bits[:] = 0
        elif isinstance(lines, Slice) and timeline.has_postings(lines.section, coding.codes):
            found = linesets.none(lines.count)
            yield from timeline.mark(lines.section, coding.codes, chosen, lines.span, found, buyers=False)
            bits &= found
        else:
            linesets.keep_codes(bits, (yield from lines.codes(coding)), chosen, coding.size)

    def codes_in(self, section: Section, coding: Coding) -> Task[NDArray[np.uint32]]:
        if self.choice is None or not coding.size:
            return np.arange(coding.size, dtype=np.uint32)
        if self.choice.op != "in":
            require_polars()
            return self.choice.picks((yield from coding.folded(section))).arg_true().to_numpy()
        prints = yield from Array(section, f"{coding.codes}.prints").whole()
        found, wanted = np.empty(coding.size, np.uint32), (self._prints, len(self._prints) // 16)
        return found[: kernels.find_codes(address_of(prints), coding.size, *wanted, address_of(found))]

    @cached_property
    def _prints(self) -> bytes:
        return fingerprints.in_pairs(self.choice.keys if self.choice else ()).tobytes()


@dataclass(frozen=True)
class HasNumber(LineTest):
    name: str
    intervals: Intervals

    def keep(self, lines: Lines, bits: Bits) -> Task[None]:
        if (coding := lines.coding(self.name)) is None:
            bits[:] = 0
            return
        edges = (yield from coding.numbers(lines.section))[:-1].searchsorted(self.intervals.edges).tolist()
        spans = [span for span in zip(edges[::2], edges[1::2], strict=True) if span[0] < span[1]]
        linesets.keep_spans(bits, (yield from lines.codes(coding)), spans)


@dataclass(frozen=True)
class Every(LineTest):
    tests: tuple[LineTest, ...]

    def keep(self, lines: Lines, bits: Bits) -> Task[None]:
        for test in self.tests:
            yield from test.keep(lines, bits)


@dataclass(frozen=True)
class Fails(LineTest):
    test: LineTest

    def keep(self, lines: Lines, bits: Bits) -> Task[None]:
        passing = bits.copy()
        yield from self.test.keep(lines, passing)
        bits ^= passing


@dataclass(frozen=True)
class Sieve:
    tests: tuple[LineTest, ...]  # a line must pass them all
    window: Intervals  # of its order's time

    @staticmethod
    def of(condition: Condition, context: Context) -> Sieve:
        """It leaves aside the times and the total. "has all" is for the caller to take a value at a time."""
        tests: list[LineTest] = []
        if condition.test.op != "set":
            tests.append(_line_test(Condition("value", condition.test), context))
        if condition.where is not None and (where := condition.where.active()) is not None:
            test = _line_test(where, context)
            tests += test.tests if isinstance(test, Every) else [test]
        return Sieve(
            tuple(tests), moments.intervals(condition.window, context) if condition.window else ALWAYS
        )

    def passing(self, lines: Lines) -> Task[Bits]:
        bits = linesets.of_spans([(0, lines.count)], lines.count)
        yield from self.keep(lines, bits)
        return bits

    def keep(self, lines: Lines, bits: Bits) -> Task[None]:
        yield from Every(self.tests).keep(lines, bits)
        if (seconds := lines.seconds_in(self.window)) != lines.seconds_in(ALWAYS):
            stamps = yield from lines.stamps()
            linesets.keep_spans(bits, stamps, [(2 * start, 2 * end) for start, end in seconds])


def part_named(name: str, field: Field) -> Property:
    """A property, the value or the amount."""
    found = _BUILT_IN.get(fold(name)) or field.find_property(name)
    if found is None:
        names = ", ".join([*(each.name for each in field.properties), *_BUILT_IN])
        raise QueryError(f'The events of "{field.name}" have no property {quoted(name)}. They have: {names}.')
    return found


def _line_test(clause: Query, context: Context) -> LineTest:
    if isinstance(clause, Not):
        return Fails(_line_test(clause.clause, context))
    if isinstance(clause, Group):
        tests = tuple([_line_test(each, context) for each in clause.clauses])
        return Every(tests) if isinstance(clause, And) else Fails(Every(tuple(map(Fails, tests))))
    assert isinstance(clause, Condition)
    part, test = part_named(clause.field, context.field), clause.test
    kind = Number() if part.kind == "number" else Category()
    kind.require(test.op, kind.ops, context._replace(field=Field("", part.name, part.kind)))
    if part.kind == "number":
        is_set = Intervals((-np.inf, np.inf))
        return HasNumber(part.name, is_set if test.op == "set" else number_intervals(test, context))
    return HasText(part.name, None if test.op == "set" else Choice.of(clause))
