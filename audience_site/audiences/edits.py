"""The changes that the builder's buttons, menus and drags make to a draft."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass

import meeseeks_core as mc
from audience_site.audiences import operators
from audience_site.audiences.clauses import Clause, Group, Leaf, Rule
from audience_site.audiences.draft import AudienceDraft, draft_of
from audience_site.audiences.leaves import (
    Garbled,
    Membership,
    OnEvents,
    OnField,
    OnLines,
    OnProperty,
    Rankable,
    Sequence,
    Step,
    leaf_about,
)
from audience_site.audiences.operators import Menu
from audience_site.audiences.reader import clause_of
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.platform import limits

PEOPLE, STEPS = "", "steps"  # what a group holds. Inside a "where", that is the subject of its row
ROLES: dict[str, type[Leaf]] = {"where": OnLines, "among": Rankable}


class Gone(Exception):
    """An edit names a clause that an earlier edit removed, as a double click does."""


@dataclass
class Editor:
    draft: AudienceDraft
    snapshot: mc.Snapshot
    catalog: AudienceCatalog
    focus: str = ""  # the ID of the element where the user's next step is

    def apply(self, edit: list[str]) -> None:
        try:
            self.focus = ""
            touched = self._dispatch(edit)
        except Gone:
            return
        self.settle()
        if touched:
            self.focus = touched.key + self.focus

    def settle(self) -> None:
        _enforce_limits(self.draft)
        if not all(_belongs(each, holds) for group, holds in self._groups() for each in group.clauses):
            raise Garbled
        self.draft.settle()
        for leaf in self.draft.walk():
            if isinstance(leaf, Step):  # one that is no longer the first has more to choose
                self._fill(leaf)

    def _dispatch(self, edit: list[str]) -> Clause | None:
        match edit:
            case ["text", text] if not text.strip():
                self.draft = AudienceDraft()
            case ["text", text]:
                self.draft = draft_of(self._parsed(text), self.snapshot.spec)
            case ["narrow", text]:
                self._narrow(clause_of(self._parsed(text), self.snapshot.spec))
            case ["add", key, subject, *values]:
                group = self._group(key)
                return self._append(group, self._leaf(group, subject, values))
            case ["where", key, subject, *values] if isinstance(leaf := self._clause(key), OnLines):
                group = leaf.groups.setdefault("where", Group("all"))
                return self._append(group, self._leaf(group, subject, values))
            case ["sequence", key, subject, *values]:
                sequence = Sequence("sequence")
                self._append(self._group(key), sequence)
                return self._append(sequence, self._leaf(sequence, subject, values))
            case ["group", key]:
                group = self._group(key)
                self.focus = "-add"
                return self._append(group, Group("any" if group.mode == "all" else "all"))
            case ["subject", key, subject, *values]:
                old = self._clause(key)
                return self._change_subject(old, self._leaf(self._parent(old), subject, values))
            case ["pick" | "unpick" | "values" as how, key, slot, *values]:
                _choose(self._rule(key, slot), how, values)
            case ["move", key, group_key, before]:
                return self._move(self._clause(key), self._group(group_key), before)
            case [verb, key]:
                return self._rearrange(verb, self._clause(key))
            case _:
                raise Garbled
        return None

    def _rearrange(self, verb: str, clause: Clause) -> Clause:
        parent = self._parent(clause)
        index = parent.clauses.index(clause)
        self.focus = "-menu"
        match verb:
            case "switch":
                clause.off = not clause.off
            case "duplicate":
                clause = _copy(clause)
                parent.clauses.insert(index + 1, clause)
            case "wrap":
                clause = parent.clauses[index] = Group("any" if parent.mode == "all" else "all", [clause])
                self.focus = "-add"
            case "remove":
                parent.clauses.remove(clause)
                return self._after_removing(parent, index)
            case "up" | "down":
                self._step(clause, -1 if verb == "up" else 1)
                self.focus = "-grip"
            case _:
                raise Garbled
        return clause

    def _after_removing(self, parent: Group, index: int) -> Clause:
        if index < len(parent.clauses):
            return parent.clauses[index]
        owners = (each for each in self.draft.walk() if isinstance(each, Leaf))
        owner = next((each for each in owners if each.groups.get("where") is parent), None)
        self.focus = "-where" if owner else "-add"
        return owner or parent

    def _step(self, clause: Clause, step: int) -> None:
        """To the next place on the page, going into and out of groups on the way."""
        parent, blocks = self._parent(clause), (self.draft.include, self.draft.exclude)
        places = [place for block in blocks for place in _places(block, clause)]
        for group, _ in self._groups():  # a step, or a row of a "where", stays in its own box
            if any(each is parent for each, _ in places):
                break
            places = _places(group, clause)
        now = places.index((parent, parent.clauses.index(clause)))
        group, index = places[min(max(now + step, 0), len(places) - 1)]
        parent.clauses.remove(clause)
        group.clauses.insert(index, clause)

    def _move(self, clause: Clause, group: Group, before: str) -> Clause:
        fits = _belongs(clause, dict(self._groups())[group])
        if fits and group not in clause.walk() and before != clause.key:
            self._parent(clause).clauses.remove(clause)
            keys = [each.key for each in group.clauses]
            group.clauses.insert(keys.index(before) if before in keys else len(keys), clause)
        self.focus = "-grip"
        return clause

    def _narrow(self, clause: Clause) -> None:
        include = self.draft.include
        if include.mode == "any" and len(include.clauses) > 1:
            include.clauses = [Group("any", include.clauses)]
        include.mode = "all"
        include.clauses.append(clause)

    def _append(self, group: Group, clause: Clause) -> Clause:
        """A step goes before a "then no", which can only be the last."""
        is_closed = isinstance(group, Sequence) and any(step.negated for step in group.steps[-1:])
        group.clauses.insert(len(group.clauses) - is_closed, clause)
        return clause

    def _change_subject(self, old: Clause, new: Leaf) -> Clause:
        if isinstance(old, Membership) and isinstance(new, Membership) and old.negated:
            self._fill(new, test="not set")  # another list, but still "not on" it
        elif isinstance(old, OnLines) and type(old) is type(new):
            new.rules |= {slot: rule for slot, rule in old.rules.items() if slot in ("then", "gap", "window")}
        new.key, new.off = old.key, old.off
        siblings = self._parent(old).clauses
        siblings[siblings.index(old)] = new
        return new

    def _leaf(self, parent: Group, subject: str, values: list[str]) -> Leaf:
        leaf = leaf_about(subject)
        field = self.snapshot.spec.find(leaf.name) if isinstance(leaf, OnField) else None
        if field and mc.kind_of(field).timed:
            leaf = Step(leaf.name) if isinstance(parent, Sequence) else OnEvents(leaf.name)
        slot = "values" if isinstance(leaf, OnLines) else "test"
        self._fill(leaf, **({slot: "in many"} if values else {}))
        rule = leaf.rules[slot]
        rule.chosen = values or None
        self.focus = f"-{slot}-value" if not rule.is_finished else "-subject"
        return leaf

    def _fill(self, leaf: Leaf, **keys: str) -> None:
        """The slots named get the choices with these keys, and any that are empty get their first."""

        def choose(slot: str, menu: Menu) -> Rule:
            if slot in leaf.rules and slot not in keys:
                return leaf.rules[slot]
            return Rule(operators.find(menu, keys.get(slot)) or menu[0])

        leaf.fill(self.snapshot.spec, choose)

    def _parsed(self, text: str) -> mc.Query:
        return self.catalog.checked(self.snapshot, mc.Query.parse(text))

    def _clause(self, key: str) -> Clause:
        for clause in self.draft.walk():
            if clause.key == key:
                return clause
        raise Gone

    def _group(self, key: str) -> Group:
        if not isinstance(group := self._clause(key), Group):
            raise Garbled
        return group

    def _parent(self, clause: Clause) -> Group:
        for group in self.draft.walk():
            if isinstance(group, Group) and clause in group.clauses:
                return group
        raise Garbled

    def _rule(self, key: str, slot: str) -> Rule:
        leaf = self._clause(key)
        if not isinstance(leaf, Leaf) or slot not in leaf.rules or leaf.rules[slot].operator.shape != "many":
            raise Gone
        return leaf.rules[slot]

    def _groups(self) -> Iterator[tuple[Group, str]]:
        """Every group, parents first, and what it holds."""
        waiting = [(self.draft.exclude, PEOPLE), (self.draft.include, PEOPLE)]
        while waiting:
            yield (found := waiting.pop())
            group, holds = found
            for clause in group.clauses:
                if isinstance(clause, Group):
                    waiting.append((clause, STEPS if isinstance(clause, Sequence) else holds))
                elif isinstance(clause, Leaf):
                    roles = clause.groups.items()
                    waiting += [(each, clause.subject if role == "where" else PEOPLE) for role, each in roles]


def _belongs(clause: Clause, holds: str) -> bool:
    if isinstance(clause, Group) and not isinstance(clause, Sequence):
        return holds != STEPS and all(_belongs(each, holds) for each in clause.clauses)
    if isinstance(clause, OnProperty):
        return holds.partition(":")[2] == clause.field_id
    if isinstance(clause, Leaf) and not all(isinstance(clause, ROLES[role]) for role in clause.groups):
        return False
    return holds == STEPS and not clause.off if isinstance(clause, Step) else holds == PEOPLE


def _choose(rule: Rule, how: str, values: list[str]) -> None:
    limits.enforce(len(values), mc.limits.CLAUSE_VALUES, "values in one clause")
    chosen = [] if how == "values" else rule.chosen or []
    if how == "unpick":
        unwanted = set(values)
        chosen = [value for value in chosen if value not in unwanted]
    else:
        chosen = list(dict.fromkeys([*chosen, *filter(None, map(str.strip, values))]))
    limits.enforce(len(chosen), mc.limits.CLAUSE_VALUES, "values in one clause")
    rule.chosen = chosen or None


def _copy(clause: Clause) -> Clause:
    copy = deepcopy(clause)
    for each in copy.walk():
        each.key = ""
    return copy


def _places(group: Group, moving: Clause) -> list[tuple[Group, int]]:
    places = [(group, 0)]
    for index, clause in enumerate((each for each in group.clauses if each is not moving), 1):
        if isinstance(clause, Group) and not isinstance(clause, Sequence):
            places += _places(clause, moving)
        places.append((group, index))
    return places


def _enforce_limits(draft: AudienceDraft) -> None:
    level: list[Clause] = [*draft.include.clauses, *draft.exclude.clauses]
    clauses = depth = 0
    while level:
        clauses += len(level)
        limits.enforce(clauses, mc.limits.QUERY_CLAUSES, "clauses")
        limits.enforce(depth, mc.limits.QUERY_DEPTH - 1, "groups inside each other")
        level, depth = [each for clause in level for each in clause.inside], depth + 1
    rules = (rule for leaf in draft.walk() if isinstance(leaf, Leaf) for rule in leaf.rules.values())
    limits.enforce(sum(len(rule.chosen or ()) for rule in rules), mc.limits.QUERY_CHARACTERS, "values in all")
