"""Queries in plain words."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from itertools import groupby

import meeseeks_core as mc
from audience_site.accounts import privacy
from audience_site.accounts.models import User
from audience_site.audiences import leaves
from audience_site.audiences.clauses import Clause, Group, Leaf, Rule
from audience_site.audiences.draft import AudienceDraft, draft_of
from audience_site.audiences.english import Noun, is_participle, listed, of_many, phrase
from audience_site.audiences.reader import clause_of
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.datasets.meanings import OF_AMOUNTS, is_money
from audience_site.datasets.models import Dataset
from audience_site.platform.cells import day_text, symbol_of
from audience_site.platform.templatetags.ui import percent

VALUES_IN_A_SENTENCE = 6
VALUES_IN_A_LINE = 100
GROUP_HEADINGS = {
    "all": "all of",
    "any": "any of",
    "none": "none of",
    "sequence": "did these in order",
    "no sequence": "did not do these in order",
}
FORMULAS = {
    "count": "number of {many}",
    "total": "total from {many}",
    "distinct": "number of different {property} values in {many}",
    "commonest": "commonest {property} in {many}",
}


class Wording:
    """With a `user`, conditions that they may not see are only hinted at."""

    def __init__(self, dataset: Dataset, snapshot: mc.Snapshot, user: User | None = None) -> None:
        self.catalog = AudienceCatalog(dataset)
        self.spec, self.today = snapshot.spec, snapshot.today
        self.lists = {key: each.name for each in snapshot.lists for key in (each.id, each.name)}
        self.symbol = symbol_of(dataset.currency)
        self.is_for_viewer = user is not None and not privacy.sees_people(user)

    def sentence(self, query: mc.Query) -> str:
        active = query.active()
        draft = draft_of(mc.Everyone() if active is None else active, self.spec)
        _exclude_last_nones(draft)
        included = self._joined(draft.include)
        start = "Everyone" if included in ("", "who are anyone") else f"People {included}"
        return (
            f"{start}, except those {self._joined(draft.exclude)}." if draft.exclude.clauses else f"{start}."
        )

    def clause(self, query: mc.Query) -> str:
        return self._inline(clause_of(query, self.spec))

    def line(self, clause: Clause) -> str:
        """A condition, a step, or the heading of a group."""
        if isinstance(clause, Group):
            return GROUP_HEADINGS[clause.mode]
        if isinstance(clause, leaves.Step):
            return phrase("" if clause.is_first else "then", self._step(clause, VALUES_IN_A_LINE))
        assert isinstance(clause, Leaf)
        return phrase(*self._words(clause, VALUES_IN_A_LINE))

    def name(self, leaf: Leaf) -> str:
        match leaf:
            case leaves.OnProperty():
                return leaf.property_name
            case leaves.InSplit():
                return f"a random {percent(leaf.affirmed().end - leaf.affirmed().start)}"
            case leaves.OnList():
                return self._name(mc.Reference("list", leaf.name))
            case leaves.InLog():
                return leaf.name
            case leaves.InAudience() | leaves.Moved():
                return self._name(mc.Reference("audience", leaf.name))
        return "Everyone" if leaf.field_id is None else self._name(mc.Reference("field", leaf.field_id))

    def named(self, query: mc.Query) -> mc.Query:
        """As `AudienceCatalog.with_names`, but a clause on something deleted stays for the user to remove."""
        return query.renamed(self._name)

    def _name(self, reference: mc.Reference) -> str:
        if reference.to == "field":
            found = self.spec.find(reference.name)
            return "(a deleted field)" if found is None else "ID" if found.id == "id" else found.name
        if reference.to == "list":
            return self.lists.get(reference.name, "(a deleted list)")
        with suppress(mc.UnknownAudience):
            return self.catalog.find(reference.name).name
        return "(a deleted audience)"

    def hides(self, leaf: Leaf) -> bool:
        if not self.is_for_viewer or leaf.field_id is None:
            return False
        found = self.spec.find(leaf.field_id)
        return found is None or found.personal

    def symbol_for(self, leaf: Leaf) -> str:
        """That of the currency, if what the row tests is money."""
        if isinstance(leaf, leaves.OnProperty):
            return self.symbol if leaf.property_name == "amount" else ""
        field = self.spec.find(leaf.field_id or "")
        return self.symbol if leaf.choice("measure") in OF_AMOUNTS or (field and is_money(field)) else ""

    def _inline(self, clause: Clause) -> str:
        if isinstance(clause, leaves.Sequence):
            return self._sequence(clause, VALUES_IN_A_LINE)
        if isinstance(clause, Group):
            return f"{self.line(clause)} ({'; '.join([self._inline(each) for each in clause.clauses])})"
        return self.line(clause)

    def _joined(self, group: Group) -> str:
        return listed(self._phrases(group), _conjunction(group))

    def _phrases(self, group: Group) -> list[str]:
        """Neighbours that are about the same thing name it once."""
        conjunction, phrases = _conjunction(group), list[str]()
        for owned, alike in groupby(map(self._relative, group.clauses), key=lambda each: each[0]):
            said = [words for _, words in alike]
            phrases += [f"whose {owned} {f' {conjunction} '.join(said)}"] if owned else said
        return phrases

    def _relative(self, clause: Clause) -> tuple[str, str]:
        """What follows "whose", if anything does, and the rest."""
        owned = ""
        if isinstance(clause, leaves.Sequence):
            words = f"who {of_many(self._sequence(clause, VALUES_IN_A_SENTENCE))}"
        elif isinstance(clause, Group):
            words = listed(phrases := self._phrases(clause), _conjunction(clause))
            if clause.mode == "none":
                words = f"(who are not among those {words})"
            elif len(phrases) > 1:
                words = self._either(clause) or f"({words})"
        else:
            assert isinstance(clause, Leaf)
            owned, says = self._words(clause, VALUES_IN_A_SENTENCE)
            words = says if owned else f"who {of_many(says)}"
        return owned, _unless_on(clause, words)

    def _either(self, group: Group) -> str:
        """Alternatives that all say what people do need no brackets."""
        if group.mode != "any" or not all(isinstance(each, Leaf) for each in group.clauses):
            return ""
        phrases = [self._relative(each)[1] for each in group.clauses]
        if not all(each.startswith("who ") for each in phrases):
            return ""
        return f"who either {' or '.join(each.removeprefix('who ') for each in phrases)}"

    def _words(self, leaf: Leaf, most: int) -> tuple[str, str]:
        """What of the person's the clause is about ("" for the person), and what it says of that."""
        if self.hides(leaf):
            return "", "meets a condition on a personal field"
        name = self.name(leaf)
        match leaf:
            case leaves.OnEvents() if leaf.is_computed:
                return self._formula(leaf, most), self._tested(leaf, most)
            case leaves.OnEvents() | leaves.InLog():
                return "", self._having(leaf, most)
            case leaves.Moved():
                verb = leaf.rules["direction"].operator.label.lower()
                return "", phrase(verb, f"“{name}”", _rule(leaf.rules["window"], most))
            case leaves.Everyone():
                return "", "is anyone"
            case leaves.InSplit():
                return "", f"is in {name}"
            case leaves.Membership():
                return "", f"is {leaf.rules['test'].operator.label.lower()} “{name}”"
        kind = mc.kind_of(found) if (found := self.spec.find(leaf.name)) else None
        if kind and kind.several and not leaf.rules["test"].operator.boxes:
            return "", _holding(name, leaf.rules["test"], most)
        is_verb = kind and kind.holds == "date" and is_participle(name)  # such as "joined"
        return f"{name} date" if is_verb else name, self._tested(leaf, most)

    def _tested(self, leaf: Leaf, most: int) -> str:
        words = _rule(leaf.rules["test"], most, self.symbol_for(leaf))
        if leaf.choice("measure") in ("first", "last") and leaf.choice("test") in ("within", "ago"):
            words = words.replace("is", "was", 1)
        if "among" in leaf.groups:
            return f"{words} (of those {self._joined(leaf.groups['among'])})"
        return f"{words} of those left so far" if leaf.choice("among") else words

    def _having(self, leaf: Leaf, most: int) -> str:
        name, times = self.name(leaf), leaf.rules["times"]
        which, total = self._which(leaf, most), _rule(leaf.rules.get("total"), most, self.symbol)
        if is_participle(name):
            verb = "has not" if leaf.negated else "has"
            return phrase(verb, name, self._which(leaf, most, is_object=True), _rule(times, most), total)
        noun = Noun.for_events(name)
        if not (times.op or total or leaf.choice("values") == "all"):
            return phrase("has no" if leaf.negated else "has", noun.many, which)
        amount = phrase(times.operator.label, noun.counted(*times.typed)) if times.op else noun.many
        return phrase("does not have" if leaf.negated else "has", amount, which, total)

    def _formula(self, leaf: leaves.OnEvents, most: int) -> str:
        noun, function = Noun.for_events(self.name(leaf)), leaf.choice("measure")
        wording = FORMULAS.get(function, "{function} {one}")
        words = wording.format(
            function=function, one=noun.one, many=noun.many, property=leaf.choice("property")
        )
        return phrase(words, self._which(leaf, most))

    def _sequence(self, sequence: leaves.Sequence, most: int) -> str:
        first, *later = (self._step(step, most) for step in sequence.steps)
        if not later:
            return phrase("has" if sequence.mode == "sequence" else "does not have", first)
        steps = f"{first} followed by {', then '.join(later)}"
        return f"has {steps}" if sequence.mode == "sequence" else f"does not have ({steps})"

    def _step(self, step: leaves.Step, most: int) -> str:
        if self.hides(step):
            return "a step on a personal field"
        noun = Noun.for_events(self.name(step))
        ties = (step.rules[slot] for slot in ("same", "gap") if slot in step.rules)
        tied = (_rule(rule, most) for rule in ties)
        return phrase(f"no {noun.one}" if step.negated else noun.any_one, self._which(step, most), *tied)

    def _which(self, leaf: Leaf, most: int, is_object: bool = False) -> str:
        """What narrows the events. `is_object` is for after a verb: "bought hat", not "orders of hat"."""
        op = leaf.choice("values")
        values = "" if op == "set" else _rule(leaf.rules.get("values"), most)
        if is_object and values:
            values = values.removeprefix("of ") if op in ("in", "all") else f"something {values}"
        where = f"(where {self._tests(leaf.groups['where'], most)})" if "where" in leaf.groups else ""
        return phrase(values, where, _rule(leaf.rules["window"], most))

    def _tests(self, clause: Clause, most: int, is_inner: bool = False) -> str:
        """Those of a "where"."""
        if not isinstance(clause, Group):
            return _unless_on(clause, phrase(*self._words(clause, most)) if isinstance(clause, Leaf) else "")
        tests = [self._tests(each, most, is_inner=True) for each in clause.clauses]
        words = listed(tests, _conjunction(clause))
        if clause.mode == "none":
            return _unless_on(clause, f"it is not so that ({words})")
        return _unless_on(clause, f"({words})" if is_inner and len(tests) > 1 else words)


def describe(dataset: Dataset, snapshot: mc.Snapshot, query: mc.Query, user: User | None = None) -> str:
    return Wording(dataset, snapshot, user).sentence(query)


def _exclude_last_nones(draft: AudienceDraft) -> None:
    """A NONE group reads better after "except". An earlier one stays, since a rank may depend on it."""
    clauses = draft.include.clauses
    narrows = draft.include.mode == "all" or len(clauses) == 1
    while narrows and clauses and isinstance(last := clauses[-1], Group) and last.mode == "none":
        draft.exclude.clauses[:0] = last.clauses
        clauses.pop()


def _conjunction(group: Group) -> str:
    return "and" if group.mode == "all" else "or"


def _unless_on(clause: Clause, words: str) -> str:
    return f"{words} (switched off)" if clause.off else words


def _holding(name: str, test: Rule, most: int) -> str:
    operator = test.operator
    if operator.op == "set":
        return f"has {'nothing' if operator.negated else 'something'} in {name}"
    lead = {"contains": "something containing", "starts": "something starting with"}.get(operator.op, "")
    if operator.op == "all" and len(test.values) > 1:
        lead = "all of"
    return phrase("does not have" if operator.negated else "has", lead, _values(test, most), "in", name)


def _rule(rule: Rule | None, most: int, symbol: str = "") -> str:
    if rule is None or not rule.op:
        return ""
    operator = rule.operator
    if operator.shape == "many":
        return f"{operator.label} {_values(rule, most)}"
    values = [_spoken_day(value) if operator.shape == "day" else value for value in rule.typed]
    if operator.shape == "rank":
        return f"{operator.label} {values[0]}{'%' if rule.unit == '%' else ''}"
    if operator.shape == "place":
        unit = rule.unit.removesuffix("s") if values[0] == "1" else rule.unit
        return f"{operator.label} {values[0]} {unit} of ({values[1]}, {values[2]})"
    values = [f"−{symbol}{each[1:]}" if symbol and each.startswith("-") else symbol + each for each in values]
    unit, after = (rule.unit, operator.after) if rule.unit else (operator.after, "")
    if values == ["1"] and unit:
        values, unit = [] if operator.label.endswith(("last", "next")) else values, unit.removesuffix("s")
    return phrase(operator.label, " and ".join(values), unit, after).replace(" 1 time", " once")


def _spoken_day(text: str) -> str:
    try:
        return day_text(date.fromisoformat(text))
    except ValueError:
        return text


def _values(rule: Rule, most: int) -> str:
    values: Sequence[str] = rule.values
    shown = [value if len(value.split()) == 1 else f"“{value}”" for value in values[:most]]
    if len(values) > most:
        shown[-1] = f"{len(values) - most + 1:,} others"
    return listed(shown, "and" if rule.op == "all" else "or") if shown else "(an empty choice)"
