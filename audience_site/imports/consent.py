"""The "never export" rules that a file's consent columns suggest, and the admin's answers."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.http import QueryDict

import meeseeks_core as mc
from audience_site.audiences import consent, rules
from audience_site.imports.models import Import
from meeseeks_core import sources

NO_RULE = "none"


def proposed(record: Import, report: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Those for columns that no rule tests yet."""
    tested = _tested(record)
    return [each for each in report.get("consents", ()) if mc.fold(each["name"]) not in tested]


def answered(record: Import, report: Mapping[str, Any], posted: QueryDict) -> list[dict[str, str]]:
    chosen = []
    for number, each in enumerate(proposed(record, report)):
        answer = posted.get(f"consent-{number}")
        if posted.get(f"about-{number}") != each["name"] or answer not in (NO_RULE, *each["rules"]):
            raise mc.BadInput(f'Nothing was imported. First say what "{each["name"]}" means for exports.')
        if answer != NO_RULE:
            channel = rules.checked_channel(str(posted.get(f"channel-{number}", "")))
            chosen.append(_rule(each, str(answer), channel))
    return chosen


def usual(record: Import, report: Mapping[str, Any]) -> list[dict[str, str]]:
    return [_rule(each, next(iter(each["rules"])), each["channel"]) for each in proposed(record, report)]


def settle(record: Import, report: sources.ImportReport, agreed: bool) -> list[str]:
    """For commands. Returns what to print."""
    rules = usual(record, report.to_json())
    if agreed:
        add_rules(record, rules)
    start = "Never exported from now on" if agreed else "Warning: add --consent-rules to stop exporting"
    return [f"{start}, for {each['channel'] or 'every channel'}: {each['query']}" for each in rules]


def _rule(column: Mapping[str, Any], query: str, channel: str) -> dict[str, str]:
    return {"query": query, "name": f"No consent: {column['name']}", "channel": channel}


def add_rules(record: Import, chosen: Iterable[Mapping[str, str]]) -> None:
    assert record.dataset
    for each in chosen:
        query = mc.Query.parse(each["query"])
        fields = (record.dataset.open().spec.field(name) for _, name in query.references())
        lasting = any(mc.kind_of(field).timed for field in fields)  # an order can be voided, or expire
        consent.add_rule(record.user, record.dataset, query, each["name"], each["channel"], lasting)


def _tested(record: Import) -> set[str]:
    """The names of the fields and properties that the dataset's rules test."""
    if not record.dataset or (definition := rules.definition(record.dataset)) is None:
        return set()
    conditions = [each for each in definition.walk() if isinstance(each, mc.Condition)]
    conditions += [
        inner
        for each in conditions
        for inner in (each.where.walk() if each.where is not None else ())
        if isinstance(inner, mc.Condition)
    ]
    spec = record.dataset.open().spec
    return {mc.fold(field.name if (field := spec.find(each.field)) else each.field) for each in conditions}
