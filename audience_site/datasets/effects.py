"""What a change to the spec would do to the audiences, rules and lists that depend on it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from django.urls import reverse

import meeseeks_core as mc
from audience_site.datasets.models import Dataset
from audience_site.datasets.uses import PINNED_USES, Use, all_uses, users_of
from audience_site.platform.templatetags.ui import people

SHIFTS = {
    "refunds": "will count negative amounts in the new way",
    "time_zone": "will count its days in the new time zone",
    "country": "will read phone numbers without a country code as from the new country",
}


@dataclass(frozen=True)
class Dependant:
    use: Use
    harm: str = ""  # why the change is refused on its account
    shift: str = ""  # how it changes, where that is the very purpose of the change


def refusal(dependants: list[Dependant]) -> str:
    harms = "; ".join(f"{each.use} {each.harm}" for each in dependants if each.harm)
    return harms and f"This cannot be applied: {harms}."


def of_field(
    dataset: Dataset, snapshot: mc.Snapshot, old: mc.Field, new: mc.Field | None, loses: bool = False
) -> list[Dependant]:
    """`new` is None for a drop. Switched-off clauses count too: someone will switch them on."""
    shift = SHIFTS["refunds"] if new and new.refunds != old.refunds else ""
    users = [Dependant(use, _harm(use, old, new, loses), shift) for use in users_of(dataset, old)]
    unmatched = "finds its people by this field" if new is None or new.kind != old.kind else ""
    lists = [Dependant(use, unmatched) for use in lists_matching(dataset, snapshot, old)]
    if old.role == "country" and (new is None or new.role != old.role):
        return users + lists + _rules_reading_phones(dataset, snapshot)
    is_lost = unmatched and mc.kind_of(old).finds_people and not lists
    return users + lists + (_rules_relying_on(dataset, snapshot, [old]) if is_lost else [])


def _rules_reading_phones(dataset: Dataset, snapshot: mc.Snapshot) -> list[Dependant]:
    if not (phones := [each for each in snapshot.spec.fields if "country" in mc.kind_of(each).settings]):
        return []
    for rule in _pinned(dataset):
        if "country" in _settings_read(snapshot, rule.query):
            return [Dependant(rule, "finds people by phone number, and could lose some of them")]
    return _rules_relying_on(dataset, snapshot, phones)


def _rules_relying_on(dataset: Dataset, snapshot: mc.Snapshot, fields: list[mc.Field]) -> list[Dependant]:
    """A rule's list finds people by every email and phone field, and not only by the one it was saved on."""
    having = mc.Or(tuple(mc.field(each.id).is_set() for each in fields))
    for rule in _pinned(dataset):
        with suppress(mc.QueryError):  # a broken rule lets nobody out
            if count := snapshot.count((rule.query - rule.query.rewrite(_as_saved)) & having):
                remedy = "until they are on a never-export list by ID"
                return [Dependant(rule, f"could lose {people(count)} whom it finds by an address, {remedy}")]
    return []


def _as_saved(leaf: mc.Query) -> mc.Query:
    return replace(leaf, anywhere=False) if isinstance(leaf, mc.InList) else leaf


def _pinned(dataset: Dataset) -> Iterator[Use]:
    return (use for source in PINNED_USES for use in source(dataset))


def lists_matching(dataset: Dataset, snapshot: mc.Snapshot, field: mc.Field) -> list[Use]:
    return [
        Use("list", each.name, reverse("lists:detail", args=[dataset, each.id]), mc.in_list(each.id))
        for each in snapshot.lists
        if each.match_on == field.name
    ]


def _harm(use: Use, old: mc.Field, new: mc.Field | None, loses: bool) -> str:
    if new is None:
        return "uses this field"
    clauses = [clause for clause in _conditions(use.query) if clause.field == old.id]
    plain = mc.field(old.id).is_set()
    if new.kind != old.kind and (loses or any(clause != plain for clause in clauses)):
        return "has a condition whose meaning would change with the kind"
    if named := _properties_named(use.query, clauses) & _altered_properties(old, new):
        return f'tests the property "{min(named)}"'
    days = _shortened_retention(old, new)
    if days and not all(_looks_back_at_most(clause, days) for clause in clauses):
        return f"can look back further than {days:,} days"
    return ""


def _conditions(query: mc.Query) -> Iterator[mc.Condition]:
    return (clause for clause in query.walk() if isinstance(clause, mc.Condition))


def _altered_properties(old: mc.Field, new: mc.Field) -> set[str]:
    pairs = ((each, new.find_property(each.name)) for each in old.properties)
    return {mc.fold(before.name) for before, after in pairs if not after or after.kind != before.kind}


def _properties_named(query: mc.Query, clauses: list[mc.Condition]) -> set[str]:
    names: list[str | None] = [
        inner.field for each in clauses if each.where is not None for inner in _conditions(each.where)
    ]
    for clause in query.walk():
        if isinstance(clause, mc.InSequence):
            names += [step.same for step in clause.steps]
        elif isinstance(clause, mc.Computed):
            names.append(clause.formula.property)
        elif isinstance(clause, mc.InRank) and isinstance(clause.by, mc.Formula):
            names.append(clause.by.property)
    return {mc.fold(name) for name in names if name}


def _shortened_retention(old: mc.Field, new: mc.Field) -> int | None:
    before, after = old.retention_days, new.retention_days
    return after if after is not None and (before is None or after < before) else None


def _looks_back_at_most(clause: mc.Condition, days: int) -> bool:
    window = clause.test if clause.moment == "last" else clause.window
    if window is None or window.op != "within":
        return False
    return window.values[0].isdecimal() and int(window.values[0]) <= days


def warnings(snapshot: mc.Snapshot, old: mc.Field, new: mc.Field) -> list[str]:
    found = []
    if new.name != old.name:
        found.append(
            "Audiences follow the new name, as do files with the old heading. Programs must use the new one."
        )
    if old.personal and not new.personal:
        found.append("Viewers will be able to see this field's values and write conditions on it.")
    if mc.kind_of(old).timed and not mc.kind_of(new).timed:
        found.append("The times and amounts of its events will be deleted for good.")
    else:
        gone = (each.name for each in old.properties if not new.find_property(each.name))
        found += [f'The values of the property "{name}" will be deleted for good.' for name in gone]
    if days := _shortened_retention(old, new):
        losers = snapshot.count(mc.field(old.id).first().older_than(days))
        found.append(f"Events older than that will be deleted for good. Today {people(losers)} have some.")
    return found


def of_settings(dataset: Dataset, snapshot: mc.Snapshot, changed: set[str]) -> list[Dependant]:
    """Audiences are meant to follow these settings, and are listed. "Never export" must not move at all."""
    dependants = [
        Dependant(use, shift=" and ".join(SHIFTS[each] for each in sorted(settings)))
        for use in all_uses(dataset)
        if (settings := _settings_read(snapshot, use.query) & changed)
    ]
    for harmed in _rules_reading_phones(dataset, snapshot) if "country" in changed else ():
        dependants = [*(each for each in dependants if each.use.kind != harmed.use.kind), harmed]
    return dependants


def _settings_read(snapshot: mc.Snapshot, query: mc.Query) -> set[str]:
    """The dataset's settings that bear on the values that it reads, through a list too."""
    lists = {clause.name for clause in query.walk() if isinstance(clause, mc.InList)}
    names = [each.match_on for each in snapshot.lists if each.id in lists and each.match_on]
    names += [clause.field for clause in _conditions(query) if clause.window or clause.test.op != "set"]
    fields = filter(None, map(snapshot.spec.find, names))
    return {setting for field in fields for setting in mc.kind_of(field).settings}
