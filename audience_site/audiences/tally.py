"""Every figure of a draft, from one snapshot: its size, and what each clause matches and leaves."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeGuard

import meeseeks_core as mc
from audience_site.audiences.clauses import Clause, Group
from audience_site.audiences.draft import AudienceDraft
from audience_site.audiences.gate import Gate, gate_for
from audience_site.audiences.leaves import Sequence
from audience_site.audiences.models import Audience
from audience_site.audiences.resolve import ALL_CLAUSES, AudienceCatalog
from audience_site.platform import limits

ALL_CHARACTERS = "characters in the values, with those of the audiences it uses"

Scope = Callable[[mc.Query], mc.Query]


class DraftCounts:
    """What is left after a clause is the size that the audience would have if it ended there."""

    def __init__(
        self, draft: AudienceDraft, snapshot: mc.Snapshot, catalog: AudienceCatalog, audience: Audience | None
    ) -> None:
        self.draft, self._snapshot = draft, snapshot
        self.unfinished = set(draft.unfinished())
        self.problems: dict[Clause, str] = {}
        self.gate_problem = ""
        self._queries: dict[Clause, mc.Query] = {}
        self._read_leaves(catalog, audience)

        def gate() -> Gate:
            return gate_for(snapshot, catalog, draft.query(), audience=audience)

        # Almost always nothing is broken, and then one plan both checks and counts every clause.
        if self._has_figures:
            with suppress(mc.BadInput):
                self._count(snapshot, gate())
                return
        self._set_broken_leaves_aside(snapshot)
        try:
            self._count(snapshot, gate())
        except mc.BadInput as error:  # a broken rule stops exports, but is no reason to stop counting
            self.gate_problem = str(error)
            self._count(snapshot, Gate({}))

    def _read_leaves(self, catalog: AudienceCatalog, audience: Audience | None) -> None:
        clauses = [*_rows_in(self.draft.include), *_rows_in(self.draft.exclude)]
        expanded = characters = 0
        for leaf in clauses:
            if _combines(leaf) or (query := leaf.query()) is None:
                continue
            with self._noting_problem(leaf):
                query = self._queries[leaf] = catalog.expand(query, audience)
            # Before the values are read: many clauses, each within the limits, could use up the memory.
            for clause in query.walk():
                expanded, characters = expanded + 1, characters + _characters(clause)
                limits.enforce(expanded, mc.limits.QUERY_CLAUSES, ALL_CLAUSES)
                limits.enforce(characters, mc.limits.QUERY_CHARACTERS, ALL_CHARACTERS)
        # Each clause's "left" is a query as long as the whole audience.
        self._has_figures = len(clauses) * max(expanded, len(clauses)) <= limits.CLAUSES_WITH_FIGURES**2

    def _set_broken_leaves_aside(self, snapshot: mc.Snapshot) -> None:
        for leaf, query in self._queries.items():
            with self._noting_problem(leaf):
                snapshot.validate(query)
        self._queries = {leaf: query for leaf, query in self._queries.items() if leaf not in self.problems}

    @contextmanager
    def _noting_problem(self, leaf: Clause) -> Iterator[None]:
        try:
            yield
        except mc.BadInput as error:
            self.problems[leaf] = str(error)

    def _gather(self, clause: Clause, scope: Scope | None) -> mc.Query | None:
        """The clause's query. `scope` makes it the whole audience so far, and is None inside what is off."""
        scope = None if clause.off else scope
        query = self._gather_group(clause, scope) if _combines(clause) else self._queries.get(clause)
        if query is None:
            return None
        if self._has_figures:
            self._matching[clause] = query
            if isinstance(clause, Sequence):
                self._matching |= clause.stages()
            if scope:
                self._leaving[clause] = scope(query)
        return None if clause.off else query

    def _gather_group(self, group: Group, scope: Scope | None) -> mc.Query | None:
        parts: list[mc.Query] = []
        inner = scope and (lambda query: scope(_joined(group, *parts, query)))
        for clause in group.clauses:
            if (part := self._gather(clause, inner)) is not None:
                parts.append(part)
        return _joined(group, *parts) if parts else None

    def _gather_all(self) -> mc.Query:
        self._matching: dict[Clause, mc.Query] = {}
        self._leaving: dict[Clause, mc.Query] = {}
        include = self._gather(self.draft.include, lambda query: query)
        included = mc.Everyone() if include is None else include
        exclude = self._gather(self.draft.exclude, lambda query: mc.And((included, query)))
        return included if exclude is None else mc.And((included, exclude))

    def _count(self, snapshot: mc.Snapshot, gate: Gate) -> None:
        query = self._gather_all()
        figures = [mc.Everyone(), *self._matching.values(), *self._leaving.values()]
        accounting, sizes = gate.account(snapshot, query, figures)
        counts = iter(sizes)
        self.gate, self.everyone, self.size = gate, next(counts), accounting.size
        self.exportable = accounting.admitted if gate.barred else None
        self.matches = dict(zip(self._matching, counts, strict=False))
        self.left = {} if self.problems else dict(zip(self._leaving, counts, strict=True))

    def cutoff(self, leaf: Clause) -> mc.Cutoff | None:
        """Of a rank that has been counted."""
        rank = self._matching.get(leaf)
        return self._snapshot.cutoff(rank) if isinstance(rank, mc.InRank) else None

    @property
    def problem(self) -> str:
        return next(iter(self.problems.values()), "")

    def emptier(self) -> Clause | None:
        """The clause after which nobody is left."""
        if self.size or not self.everyone:
            return None
        block = next(
            (each for each in (self.draft.include, self.draft.exclude) if self.left.get(each) == 0), None
        )
        return block and self._emptier_in(block)

    def _emptier_in(self, clause: Clause) -> Clause:
        if not _combines(clause) or clause.mode == "any":
            return clause
        first = next(each for each in clause.clauses if self.left.get(each) == 0)
        return self._emptier_in(first) if clause.mode == "all" else first


def _combines(clause: Clause) -> TypeGuard[Group]:
    """Whether it joins sets of people. A sequence is counted as one, like a leaf."""
    return isinstance(clause, Group) and not isinstance(clause, Sequence)


def _rows_in(group: Group) -> Iterator[Clause]:
    for clause in group.clauses:
        yield clause
        if _combines(clause):
            yield from _rows_in(clause)


def _characters(clause: mc.Query) -> int:
    where = getattr(clause, "where", None)
    tested = [clause, *(() if where is None else where.walk())]
    tests = (getattr(each, slot, None) for each in tested for slot in ("test", "window", "times", "total"))
    return sum(len(value) or 1 for test in tests if test for value in test.values)


def _joined(group: Group, *parts: mc.Query) -> mc.Query:
    return parts[0] if len(parts) == 1 and group.mode != "none" else group.join(parts)
