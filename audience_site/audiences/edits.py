"""The changes that the builder's buttons, menus and drags make to a draft."""

from dataclasses import dataclass, replace

import meeseeks_core as mc
from audience_site.audiences.draft import (
    AudienceDraft,
    Clause,
    Group,
    Leaf,
    Rule,
    clause_of,
    draft_of,
    menu_of,
)
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.platform import limits


class Garbled(mc.QueryError):
    def __init__(self) -> None:
        super().__init__("The builder's form could not be read. Reload the page.")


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
        _enforce_limits(self.draft)
        self.draft.give_keys()
        if touched:
            self.focus = touched.key + self.focus

    def _dispatch(self, edit: list[str]) -> Clause | None:
        match edit:
            case ["text", text] if not text.strip():
                self.draft = AudienceDraft()
            case ["text", text]:
                self.draft = draft_of(self._parsed(text), self.snapshot.spec)
            case ["narrow", text]:
                self._narrow(clause_of(self._parsed(text), self.snapshot.spec))
            case ["add", key, subject, *values]:
                return self._append(self._group(key), self._leaf(subject, values))
            case ["group", key]:
                group = self._group(key)
                self.focus = "-add"
                return self._append(group, Group("any" if group.mode == "all" else "all"))
            case ["subject", key, subject, *values]:
                return self._change_subject(self._clause(key), self._leaf(subject, values))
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
                self.focus = "-menu" if index < len(parent.clauses) else "-add"
                return parent.clauses[index] if index < len(parent.clauses) else parent
            case "up" | "down":
                self._step(clause, -1 if verb == "up" else 1)
                self.focus = "-grip"
            case _:
                raise Garbled
        return clause

    def _step(self, clause: Clause, step: int) -> None:
        """To the next place on the page, going into and out of groups on the way."""
        places = _places(self.draft.include, clause) + _places(self.draft.exclude, clause)
        parent = self._parent(clause)
        now = places.index((parent, parent.clauses.index(clause)))
        group, index = places[min(max(now + step, 0), len(places) - 1)]
        parent.clauses.remove(clause)
        group.clauses.insert(index, clause)

    def _move(self, clause: Clause, group: Group, before: str) -> Clause:
        if group not in clause.walk() and before != clause.key:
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
        group.clauses.append(clause)
        return clause

    def _change_subject(self, old: Clause, new: Leaf) -> Clause:
        siblings = self._parent(old).clauses
        if isinstance(old, Leaf) and "field:" not in old.subject + new.subject and new.subject != "everyone:":
            new.rules = old.rules  # another list, but still "not on" it
        new.key, new.off = old.key, old.off
        siblings[siblings.index(old)] = new
        return new

    def _leaf(self, subject: str, values: list[str]) -> Leaf:
        operators = menu_of(subject, self.snapshot.spec)
        operator = (
            next((each for each in operators if each.shape == "many"), None) if values else operators[0]
        )
        if operator is None:
            raise Garbled
        self.focus = "-test-value" if operator.shape and not values else "-subject"
        return Leaf(subject, {"test": Rule(operator, values or None)})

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


def _choose(rule: Rule, how: str, values: list[str]) -> None:
    limits.enforce(len(values), mc.limits.CLAUSE_VALUES, "values in one clause")
    chosen = [] if how == "values" else rule.values or []
    if how == "unpick":
        unwanted = set(values)
        chosen = [value for value in chosen if value not in unwanted]
    else:
        chosen = list(dict.fromkeys([*chosen, *filter(None, map(str.strip, values))]))
    limits.enforce(len(chosen), mc.limits.CLAUSE_VALUES, "values in one clause")
    rule.values = chosen or None


def _copy(clause: Clause) -> Clause:
    if isinstance(clause, Leaf):
        return replace(clause, key="", rules={slot: replace(rule) for slot, rule in clause.rules.items()})
    assert isinstance(clause, Group)
    return replace(clause, key="", clauses=[_copy(each) for each in clause.clauses])


def _places(group: Group, moving: Clause) -> list[tuple[Group, int]]:
    places = [(group, 0)]
    for index, clause in enumerate((each for each in group.clauses if each is not moving), 1):
        if isinstance(clause, Group):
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
        level, depth = (
            [each for group in level if isinstance(group, Group) for each in group.clauses],
            depth + 1,
        )
    rules = (rule for leaf in draft.walk() if isinstance(leaf, Leaf) for rule in leaf.rules.values())
    limits.enforce(sum(len(rule.values or ()) for rule in rules), mc.limits.QUERY_CHARACTERS, "values in all")
