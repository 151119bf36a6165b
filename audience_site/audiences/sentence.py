"""Queries in plain words."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date

import meeseeks_core as mc
from audience_site.accounts import privacy
from audience_site.accounts.models import User
from audience_site.audiences.draft import (
    Clause,
    Group,
    Leaf,
    Rule,
    about,
    clause_of,
    draft_of,
    field_of,
    sort_of,
    subject_of,
)
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.datasets.models import Dataset
from audience_site.platform.cells import day_text
from audience_site.platform.templatetags.ui import percent

VALUES_IN_A_SENTENCE = 6
VALUES_IN_A_LINE = 100
GROUP_HEADINGS = {"all": "all of", "any": "any of", "none": "none of"}
PLURAL_VERBS = {"is ": "are ", "has ": "have ", "does ": "do ", "meets ": "meet "}


class Wording:
    """With a `user`, conditions that they may not see are only hinted at."""

    def __init__(self, dataset: Dataset, snapshot: mc.Snapshot, user: User | None = None) -> None:
        self.catalog = AudienceCatalog(dataset)
        self.spec = snapshot.spec
        self.lists = {key: each.name for each in snapshot.lists for key in (each.id, each.name)}
        self.user = user

    def sentence(self, query: mc.Query) -> str:
        active = query.active()
        draft = draft_of(mc.Everyone() if active is None else active, self.spec)
        included = self._joined(draft.include)
        start = "Everyone" if included == "who are anyone" else f"People {included}"
        return (
            f"{start}, except those {self._joined(draft.exclude)}." if draft.exclude.clauses else f"{start}."
        )

    def clause(self, query: mc.Query) -> str:
        return self._inline(clause_of(query, self.spec))

    def line(self, clause: Clause) -> str:
        """A condition, or the heading of a group."""
        if isinstance(clause, Group):
            return GROUP_HEADINGS[clause.mode]
        assert isinstance(clause, Leaf)
        return " ".join(filter(None, self._words(clause, VALUES_IN_A_LINE)))

    def name(self, subject: str) -> str:
        sort, _, name = subject.partition(":")
        match sort:
            case "field":
                found = self.spec.find(name)
                return "(a deleted field)" if found is None else "ID" if found.id == "id" else found.name
            case "list":
                return self.lists.get(name, "(a deleted list)")
            case "audience":
                with suppress(mc.UnknownAudience):
                    return self.catalog.find(name).name
                return "(a deleted audience)"
        split = about(subject)
        return f"a random {percent(split.end - split.start)}" if isinstance(split, mc.InSplit) else "Everyone"

    def named(self, query: mc.Query) -> mc.Query:
        """As `AudienceCatalog.with_names`, but a clause on something deleted stays for the user to remove."""
        return query.rewrite(self._named)

    def _named(self, leaf: mc.Query) -> mc.Query:
        if isinstance(leaf, mc.Condition):
            return replace(leaf, field=self.name(subject_of(leaf)))
        if isinstance(leaf, mc.InList | mc.InAudience):
            return replace(leaf, name=self.name(subject_of(leaf)))
        return leaf

    def hides(self, subject: str) -> bool:
        if self.user is None or privacy.sees_people(self.user) or sort_of(subject) != "field":
            return False
        found = field_of(subject, self.spec)
        return found is None or found.personal

    def _inline(self, clause: Clause) -> str:
        if isinstance(clause, Group):
            return f"{self.line(clause)} ({'; '.join([self._inline(each) for each in clause.clauses])})"
        return self.line(clause)

    def _joined(self, group: Group) -> str:
        phrases = [self._relative(clause) for clause in group.clauses]
        return _listed(phrases, "and" if group.mode == "all" else "or")

    def _relative(self, clause: Clause) -> str:
        if isinstance(clause, Group):
            joined = self._joined(clause)
            if clause.mode == "none":
                return f"who are not among those ({joined})"
            return f"({joined})" if len(clause.clauses) > 1 else joined
        assert isinstance(clause, Leaf)
        field, words = self._words(clause, VALUES_IN_A_SENTENCE)
        verb = words[: words.index(" ") + 1]
        return f"whose {field} {words}" if field else f"who {PLURAL_VERBS[verb]}{words.removeprefix(verb)}"

    def _words(self, leaf: Leaf, most: int) -> tuple[str, str]:
        """What the clause is about ("" for the person), and what it says of it."""
        if self.hides(leaf.subject):
            return "", "meets a condition on a personal field"
        sort, name, test = sort_of(leaf.subject), self.name(leaf.subject), leaf.rules["test"]
        if sort in ("list", "audience"):
            return "", f"is {test.operator.label.lower()} “{name}”"
        if sort in ("everyone", "split"):
            return "", "is anyone" if sort == "everyone" else f"is in {name}"
        if moment := test.operator.moment:
            return f"{moment} {name} date", _rule(test, most).removeprefix(f"{moment} time ")
        found = field_of(leaf.subject, self.spec)
        kind = found and mc.kind_of(found)
        if kind and kind.several and not test.operator.boxes:
            qualifiers = [_rule(rule, most) for slot, rule in leaf.rules.items() if slot != "test"]
            return "", " ".join([_holding(name, test, most), *qualifiers])
        is_verb = kind and kind.holds == "date" and name.endswith("ed")  # such as "joined"
        return f"{name} date" if is_verb else name, _rule(test, most)


def describe(dataset: Dataset, snapshot: mc.Snapshot, query: mc.Query, user: User | None = None) -> str:
    return Wording(dataset, snapshot, user).sentence(query)


def _holding(name: str, test: Rule, most: int) -> str:
    operator = test.operator
    verb = "does not have" if operator.negated else "has"
    if operator.op == "set":
        return f"{verb} {name}"
    values = _values(test.values or [], "and" if operator.op == "all" else "or", most)
    lead = {"contains": "something containing ", "starts": "something starting with "}.get(operator.op, "")
    if operator.op == "all" and len(test.values or []) > 1:
        lead = "all of "
    return f"{verb} {lead}{values} in {name}"


def _rule(rule: Rule, most: int) -> str:
    operator = rule.operator
    if operator.shape == "many":
        return f"{operator.label} {_values(rule.values or [], 'or', most)}"
    values = [_spoken_day(value) if operator.shape == "day" else value for value in rule.typed]
    unit = operator.unit.replace("s", "", 1) if values == ["1"] else operator.unit
    return " ".join(filter(None, [operator.label, " and ".join(values), unit]))


def _spoken_day(text: str) -> str:
    try:
        return day_text(date.fromisoformat(text))
    except ValueError:
        return text


def _values(values: Sequence[str], conjunction: str, most: int) -> str:
    shown = [value if len(value.split()) == 1 else f"“{value}”" for value in values[:most]]
    if len(values) > most:
        shown[-1] = f"{len(values) - most + 1:,} others"
    return _listed(shown, conjunction) if shown else "(an empty choice)"


def _listed(words: Sequence[str], conjunction: str) -> str:
    return f"{', '.join(words[:-1])} {conjunction} {words[-1]}" if len(words) > 1 else "".join(words)
