"""The "never export" rules that a file's consent columns get: the admin's answers, or else the usual ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from django.http import QueryDict

import meeseeks_core as mc
from audience_site.audiences import consent, rules
from audience_site.audiences.consent import Note, Wanted
from audience_site.datasets.models import Dataset
from audience_site.imports.models import Import
from meeseeks_core import sources

NO_RULE = "none"
Column = Mapping[str, Any]  # one of a report's `consents`
Answers = dict[str, dict[str, Any] | None]  # by the column's first query


@dataclass
class Decider:
    """For one import."""

    answers: Answers = field(default_factory=dict)
    makes_rules: bool = True  # for the columns that have no answer
    rules: list[Wanted] = field(default_factory=list)  # that it has decided on

    def decide(self, dataset: Dataset | None, tx: mc.Transaction, columns: Sequence[sources.Consent]) -> None:
        """Before the commit. A column that has a rule gets another if a refusal is spelled in a new way."""
        tested, notes = _tested(dataset, tx.spec) if columns else set(), consent.notes(tx.before)
        for column in map(asdict, columns):
            key, query = _key(column, tx.spec), _usual_query(column)
            known = notes.get(key, Note([], []))
            spellings = sorted({*known.refusals, *_values_in(mc.Query.parse(query))})
            if query in self.answers:
                chosen = [Wanted(**answer)] if (answer := self.answers[query]) else []
            else:
                has_rule = key in tested or bool(known.awaited)
                is_needed = has_rule and spellings != known.refusals if key in notes else not has_rule
                chosen = [_rule(column, query, column["channel"])] if is_needed and self.makes_rules else []
            self.rules += chosen
            consent.keep_note(
                tx, key, Note(spellings, known.awaited + [_with_ids(each, tx.spec) for each in chosen])
            )

    def lines(self, dry_run: bool = False) -> list[str]:
        start = "Would never be exported" if dry_run else "Never exported from now on"
        return [f"{start}, for {each.channel or 'every channel'}: {each.query}" for each in self.rules]


def proposed(record: Import, report: Mapping[str, Any]) -> list[Column]:
    """The columns that no rule tests yet."""
    spec = record.dataset.open().spec if record.dataset else mc.Spec()
    tested = _tested(record.dataset, spec)
    return [each for each in report.get("consents", ()) if _key(each, spec) not in tested]


def answered(record: Import, report: Mapping[str, Any], posted: QueryDict) -> Answers:
    answers: Answers = {}
    for number, each in enumerate(proposed(record, report)):
        answer = posted.get(f"consent-{number}")
        if posted.get(f"about-{number}") != each["name"] or answer not in (NO_RULE, *each["rules"]):
            raise mc.BadInput(f'Nothing was imported. First say what "{each["name"]}" means for exports.')
        channel = rules.checked_channel(str(posted.get(f"channel-{number}", "")))
        answers[_usual_query(each)] = None if answer == NO_RULE else asdict(_rule(each, str(answer), channel))
    return answers


def _rule(column: Column, query: str, channel: str) -> Wanted:
    return Wanted(query, f"No consent: {column['name']}", channel)


def _with_ids(rule: Wanted, spec: mc.Spec) -> Wanted:
    return replace(rule, query=str(mc.Query.parse(rule.query).renamed(lambda each: spec.field(each.name).id)))


def _values_in(query: mc.Query) -> Iterator[str]:
    for each in query.walk():
        if isinstance(each, mc.Condition):
            yield from each.test.values if each.where is None else _values_in(each.where)


def _usual_query(column: Column) -> str:
    return str(next(iter(column["rules"])))


def _key(column: Column, spec: mc.Spec) -> str:
    return next(_columns_in(mc.Query.parse(_usual_query(column)), spec), "")


def _tested(dataset: Dataset | None, spec: mc.Spec) -> set[str]:
    definition = rules.definition(dataset) if dataset else None
    return set() if definition is None else set(_columns_in(definition, spec))


def _columns_in(query: mc.Query, spec: mc.Spec) -> Iterator[str]:
    """The fields and properties that it tests, by keys that outlast a field's renaming."""
    for each in query.walk():
        if isinstance(each, mc.Condition) and (found := spec.find(each.field)):
            if each.where is None:
                yield found.id
            else:
                yield from (f"{found.id} {mc.fold(name)}" for _, name in each.where.references())
