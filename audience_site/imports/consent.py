"""The "never export" rules that a file's consent columns get: the admin's answers, or else the usual ones."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from django.http import QueryDict

import meeseeks_core as mc
from audience_site.audiences import consent, rules
from audience_site.audiences.consent import Wanted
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
    lines: list[str] = field(default_factory=list)  # to print

    def decide(self, record: Import, tx: mc.Transaction, report: sources.ImportReport) -> None:
        """Before the commit."""
        tested = _tested(record, tx.spec) if report.consents else set()
        for column in map(asdict, report.consents):
            key, query = _key(column, tx.spec), _usual_query(column)
            if query in self.answers:
                self._settle(tx, key, Wanted(**answer) if (answer := self.answers[query]) else None, report)
            elif not consent.is_settled(tx.before, key):
                is_needed = self.makes_rules and key not in tested
                self._settle(tx, key, _rule(column, query, column["channel"]) if is_needed else None, report)

    def _settle(
        self, tx: mc.Transaction, key: str, rule: Wanted | None, report: sources.ImportReport
    ) -> None:
        if rule:
            start = "Would never be exported" if report.dry_run else "Never exported from now on"
            self.lines.append(f"{start}, for {rule.channel or 'every channel'}: {rule.query}")
            with_ids = mc.Query.parse(rule.query).renamed(lambda each: tx.spec.field(each.name).id)
            rule = Wanted(str(with_ids), rule.name, rule.channel)
        consent.settle(tx, key, rule)


def proposed(record: Import, report: Mapping[str, Any]) -> list[Column]:
    """The columns that no rule tests yet."""
    spec = record.dataset.open().spec if record.dataset else mc.Spec()
    tested = _tested(record, spec)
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


def _usual_query(column: Column) -> str:
    return str(next(iter(column["rules"])))


def _key(column: Column, spec: mc.Spec) -> str:
    return next(_columns_in(mc.Query.parse(_usual_query(column)), spec), "")


def _tested(record: Import, spec: mc.Spec) -> set[str]:
    definition = rules.definition(record.dataset) if record.dataset else None
    return set() if definition is None else set(_columns_in(definition, spec))


def _columns_in(query: mc.Query, spec: mc.Spec) -> Iterator[str]:
    """The fields and properties that it tests, by keys that outlast a field's renaming."""
    for each in query.walk():
        if isinstance(each, mc.Condition) and (found := spec.find(each.field)):
            if each.where is None:
                yield found.id
            else:
                yield from (f"{found.id} {mc.fold(name)}" for _, name in each.where.references())
