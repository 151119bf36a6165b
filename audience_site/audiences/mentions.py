"""Takes an erased person's ID and addresses out of queries, which go on matching whom they did.

Merely dropping a value would let in the people whom it shut out.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any

import meeseeks_core as mc
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.datasets.holders import values_naming, without_mentions
from audience_site.datasets.models import Dataset
from audience_site.platform.names import first_unused


class Rewriter:
    def __init__(self, dataset: Dataset, person: mc.Traces) -> None:
        self._db, self._person, self._catalog = dataset.open(), person, AudienceCatalog(dataset)
        self._spec = self._db.spec
        self._lists: dict[object, mc.Query | None] = {}  # so that versions of an audience share theirs
        self._formulas = {
            each: cleared
            for each in self._spec.fields
            if each.formula is not None and (cleared := self._cleared_formula(each))
        }

    def cleared(self, query: mc.Query) -> mc.Query:
        if isinstance(query, mc.InRank):
            query = query.with_children([self.cleared(each) for each in query.children])
        elif query.children:
            return query.with_children([self.cleared(each) for each in query.children])
        elif isinstance(query, mc.Condition) and (listed := self._with_a_list_of_theirs(query)) is not None:
            return listed
        return self._patched(query)

    def blanked(self, clause: mc.Query) -> mc.Query:
        """For where no list can stand in, so that it may come to pick out others."""
        cleared = without_mentions(self._person, clause)
        return cleared if self._can_count(cleared) else clause

    def alters(self, clause: mc.Query) -> bool:
        """Whether it is blanked, or its computed field is."""
        return self._with_new_formula(self.blanked(clause)) != clause

    def clear_formulas(self) -> None:
        for field, formula in self._formulas.items():
            changes: dict[str, Any] = {"as": formula}
            self._db.change_field(field.id, **changes)

    def _with_a_list_of_theirs(self, leaf: mc.Condition) -> mc.Query | None:
        """For a test of IDs or addresses. A list matches the person even once they are erased."""
        field, theirs = self._spec.find(leaf.field), values_naming(self._person, leaf, self._spec)
        if not (theirs and field and mc.kind_of(field).finds_people):
            return None
        if not all(map(self._person.is_named_by, theirs)):
            return None
        key = (field.id, *sorted({str(self._person.key_of(each)) for each in theirs}))
        if key not in self._lists:
            self._db.save_list(name := self._unused_name(field.name), theirs, match_on=field.id)
            self._lists[key] = self._db.with_ids(mc.in_list(name))
        others = tuple(value for value in leaf.test.values if value not in theirs)
        rest, listed = replace(leaf, test=replace(leaf.test, values=others)), self._lists[key]
        return rest | listed if others and listed is not None else listed

    def _patched(self, clause: mc.Query) -> mc.Query:
        """Such as `orders where (referrer = ...)`, which picks out others. Lists undo who would move."""
        cleared = without_mentions(self._person, clause)
        if (after := self._with_new_formula(cleared)) == clause:
            return clause
        if not self._can_count(clause):  # an old version, whose field has been dropped
            return cleared
        if not self._can_count(after):  # a number that only looks like their ID or phone
            return clause
        if (lost := self._frozen(clause - after, "still in")) is not None:
            cleared |= lost
        if (gained := self._frozen(after - clause, "still out")) is not None:
            cleared -= gained
        return cleared

    def _cleared_formula(self, field: mc.Field) -> mc.Formula | None:
        before = mc.Computed(self._spec.formula_of(field), mc.Test("set"))
        after = without_mentions(self._person, before)
        assert isinstance(after, mc.Computed)
        return after.formula if after != before and self._can_count(after) else None

    def _with_new_formula(self, clause: mc.Query) -> mc.Query:
        """As it will be once its computed field has been cleared."""
        formulas = {field.id: formula for field, formula in self._formulas.items()}
        if isinstance(clause, mc.Condition) and clause.field in formulas:
            return mc.Computed(formulas[clause.field], clause.test)
        if isinstance(clause, mc.InRank) and isinstance(clause.by, str) and clause.by in formulas:
            return replace(clause, by=formulas[clause.by])
        return clause

    def _can_count(self, clause: mc.Query) -> bool:
        with suppress(mc.BadInput):
            self._db.validate(self._catalog.expand(clause))
            return True
        return False

    def _frozen(self, people: mc.Query, about: str) -> mc.Query | None:
        if people not in self._lists:
            self._lists[people] = None
            if self._db.count(expanded := self._catalog.expand(people)):
                self._db.freeze_list(name := self._unused_name(about), expanded)
                self._lists[people] = self._db.with_ids(mc.in_list(name))
        return self._lists[people]

    def _unused_name(self, about: str) -> str:
        names = (f"Erasure {number} ({about[:100]})" for number in count(1))
        return first_unused(names, (each.name for each in self._db.lists))
