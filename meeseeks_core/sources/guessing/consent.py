"""Columns that say whether a person may be contacted, and the "never export" rules that they suggest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from meeseeks_core.common.folding import fold
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.category import NO, YES
from meeseeks_core.query.derived import Computed, Formula
from meeseeks_core.query.objects import field
from meeseeks_core.query.tree import Condition, Or, Query, Test
from meeseeks_core.sources.guessing.headings import says
from meeseeks_core.spec import Spec

_AGREED = ["subscribed", "opted in", "opt in", "granted", "accepted", "consented", "angemeldet", "abonné"]
_REFUSED = [
    *("unsubscribed", "never subscribed", "not subscribed", "nonsubscribed", "opted out", "opt out"),
    *("denied", "declined", "withdrawn", "revoked", "suppressed", "cleaned", "abgemeldet", "désabonné"),
]


@dataclass(frozen=True)
class Consent:
    name: str  # of the field or property
    channel: str  # empty for all of them
    rules: dict[str, str]  # queries for those who must not go out, each with its wording


def may_be_in(heading: str) -> bool:
    return says(heading, "consent", "refusal", "status")


def foresee_consent(name: str, kind: str, events: str | None = None) -> Consent | None:
    """For a field or a property that has no values yet."""
    return (
        propose(name, name, kind, ["no", "unsubscribed", "yes"], events)
        if says(name, "consent", "refusal")
        else None
    )


def propose(heading: str, name: str, kind: str, held: list[str], events: str | None = None) -> Consent | None:
    """`held` is in lower case. `events` is the field that has it as a property. There, blanks say nothing."""
    rules = list(_rules(heading, name, kind, held))
    if events:
        rules = [
            (_on_any_line(events, query), f"{wording}, on any stored event") for query, wording in rules[:1]
        ]
    channels = [each for each in ("email", "phone", "ads") if says(heading, f"by {each}")]
    worded = {str(query): wording for query, wording in rules}
    return Consent(name, channels[0] if len(channels) == 1 else "", worded) if rules else None


def refusals_in(rule: Query, spec: Spec) -> list[Query]:
    """Its alternatives that mean "has ever refused", such as `emails = unsubscribe`."""
    if isinstance(rule, Or):
        return [each for clause in rule.clauses for each in refusals_in(clause, spec)]
    is_total = isinstance(rule, Computed) and rule == _was_paid_for(rule.formula.events)
    return [rule] if _is_refusal(rule.inside[0] if is_total else rule, spec) else []


def _is_refusal(events: Query, spec: Spec) -> bool:
    if not isinstance(events, Condition) or events != Condition(
        events.field, events.test, where=events.where
    ):
        return False
    if not ((found := spec.find(events.field)) and kind_of(found).timed):
        return False
    inner = () if events.where is None else events.where.walk()
    tests = [replace(events, field=found.name), *(each for each in inner if isinstance(each, Condition))]
    values = [fold(value) for each in tests for value in each.test.values]
    is_named_so = any(says(each.field, "consent", "refusal") for each in tests)
    return is_named_so or any(says(each, "refusal") for each in values) or bool(_among(values, _REFUSED[:6]))


def _was_paid_for(events: Condition) -> Query:
    return Computed(Formula("total", events), Test.of(">", 0))


def _on_any_line(events: str, test: Query) -> Query:
    """A refunded order matches no condition on events, but its lines still have a total."""
    paid = field(events).where(test & (field("amount") > 0))
    return field(events).where(test) | _was_paid_for(paid)


def _rules(heading: str, name: str, kind: str, held: list[str]) -> Iterator[tuple[Query, str]]:
    if kind == "date" and says(heading, "refusal"):
        yield field(name).is_set(), "Those who have a date in it"
    if kind != "category" or not may_be_in(heading):
        return
    is_opt_out = says(heading, "refusal")
    agreeing, refusing, usual = _AGREED, _REFUSED, ["unsubscribed"]
    if not says(heading, "consent", "refusal"):  # a status, of which only these words speak of consent
        held = held if _among(held, _REFUSED[:6]) else []
    elif _among(held, YES + NO):
        agreeing, refusing = (NO + _AGREED, YES + _REFUSED) if is_opt_out else (YES + _AGREED, NO + _REFUSED)
        usual = ["yes", "true", "1"] if is_opt_out else ["no", "false", "0"]
    agreed, refused = _among(held, agreeing), _among(held, refusing)
    if agreed or refused:  # later files may have spellings that this one lacks
        spellings = list(dict.fromkeys([*refused, *usual]))
        yield field(name).any_of(spellings), f"Those for whom it is {_listed(refused or usual[:1])}"
    if agreed and not is_opt_out:
        yield field(name).none_of(agreed), f"Everyone for whom it is not {_listed(agreed)}, blanks included"


def _among(held: list[str], words: list[str]) -> list[str]:
    return [value for value in held if value.replace("_", " ").replace("-", " ") in words]


def _listed(values: list[str]) -> str:
    return " or ".join(f"“{each}”" for each in values)
