"""A plan is plain data: it can be printed, compared and sent to another machine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from meeseeks_core.fields.base import Matcher
from meeseeks_core.fields.computed.sequences import Stage
from meeseeks_core.planner.context import RowsByPart
from meeseeks_core.query.tree import And, Group, Not, Query
from meeseeks_core.storage.manifest import Piece


@dataclass(frozen=True)
class Match(Query):
    """A condition with its values read and its dates worked out."""

    field_id: str
    matcher: Matcher


@dataclass(frozen=True)
class Listed(Query):
    """The people whose key in a field is on a list."""

    field_id: str
    pieces: tuple[Piece, ...]


@dataclass(frozen=True)
class Logged(Query):
    """The people who are in at least so many of these records."""

    records: tuple[tuple[Piece, ...], ...]
    times: int


@dataclass(frozen=True)
class Following(Query):
    """A sequence with its steps bound."""

    stages: tuple[Stage, ...]


@dataclass(frozen=True)
class Given(Query):
    """The rows of a clause that was worked out while planning."""

    clause: Query
    rows: RowsByPart = field(compare=False, repr=False)


Union = tuple[int, ...]  # of earlier nodes, by number. `~number` is a node's complement.


class Plan(NamedTuple):
    nodes: tuple[Query | Union, ...]  # a leaf is one of the above, `InSplit` or `Everyone`
    outputs: tuple[int, ...]


def share(trees: Sequence[Query]) -> Plan:
    """Equal clauses become one node, and every group a union: `a and b` is `not (not a or not b)`.

    >>> a, b, c = (Listed(name, ()) for name in "abc")
    >>> shared = share([a & b, a & b & c, ~a])
    >>> [getattr(node, "field_id", node) for node in shared.nodes], shared.outputs
    (['a', 'b', (-1, -2), 'c', (2, -4)], (-3, -5, -1))
    """
    numbers: dict[object, int] = {}  # of each leaf, and of each union by all of its operands
    by_identity: dict[int, int] = {}  # spares hashing a leaf that is met again
    nodes: list[Query | Union] = []

    def added(key: object, node: Query | Union) -> int:
        if (number := numbers.setdefault(key, len(nodes))) == len(nodes):
            nodes.append(node)
        return number

    def number_of(clause: Query) -> int:
        if isinstance(clause, Not):
            return ~number_of(clause.clause)
        if not isinstance(clause, Group):
            if id(clause) not in by_identity:
                by_identity[id(clause)] = added(clause, clause)
            return by_identity[id(clause)]
        flip = -isinstance(clause, And)
        operands = tuple([number_of(each) ^ flip for each in clause.clauses])
        if len(operands) == 1:
            return operands[0] ^ flip
        # The builder asks what is left after each clause: each answer builds on the one before.
        before = numbers.get(operands[:-1])
        return added(operands, operands if before is None else (before, operands[-1])) ^ flip

    outputs = tuple(map(number_of, trees))
    return Plan(tuple(nodes), outputs)
