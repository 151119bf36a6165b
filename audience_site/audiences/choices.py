"""What the builder's search box offers: things to make a clause about, and a field's values."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import meeseeks_core as mc
from audience_site.accounts import privacy
from audience_site.accounts.models import User
from audience_site.audiences.leaves import properties_of
from audience_site.audiences.operators import WORDS, Operator
from audience_site.datasets.meanings import value_text
from audience_site.datasets.models import Dataset
from audience_site.datasets.summary import has_choices

SHOWN = 50
FIELDS_SEARCHED = 30
VALUES_SUGGESTED = 6


@dataclass(frozen=True)
class Choice:
    label: str
    section: str = ""
    subject: str = ""
    value: str | None = None
    hint: str = ""
    count: int | None = None


def subjects(dataset: Dataset, snapshot: mc.Snapshot, user: User, search: str, editing: str) -> list[Choice]:
    wanted, fields = mc.fold(search), privacy.visible_fields(user, snapshot.spec)
    audiences = dataset.audiences.filter(archived=False, folded_name__contains=wanted).only("name", "dataset")
    sections = (
        _fields(fields, user),
        (
            Choice(each.name, "Lists", f"list:{each.id}", hint=f"{each.size:,} entries")
            for each in snapshot.lists
        ),
        (
            Choice(each.name, "Audiences", f"audience:{each.permanent_id}")
            for each in audiences[: SHOWN + 1]
            if str(each.pk) != editing
        ),
        (
            Choice(f"Entered or left {each}", "History", f"move:{each.permanent_id}")
            for each in dataset.audiences.exclude(tracking=None).only("name", "dataset")
        ),
        [
            Choice("Sends", "Other", f"log:{mc.SENDS}", hint="by syncs and exports"),
            Choice("Everyone", "Other", "everyone:"),
        ],
    )
    named = [
        choice
        for section in sections
        for choice in islice((each for each in section if wanted in mc.fold(each.label)), SHOWN)
    ]
    named.sort(key=lambda choice: mc.fold(choice.label) != wanted)
    has_values = len(wanted) > 1 and privacy.sees_breakdown(user, snapshot)
    return named + (_values_of_any_field(snapshot, fields, search) if has_values else [])


def steps(snapshot: mc.Snapshot, user: User, search: str) -> list[Choice]:
    """What a step of a sequence can be about."""
    fields = tuple(each for each in privacy.visible_fields(user, snapshot.spec) if mc.kind_of(each).timed)
    named = [Choice(each.name, "Events", f"field:{each.id}") for each in fields]
    has_values = len(mc.fold(search)) > 1 and privacy.sees_breakdown(user, snapshot)
    return _named(named, search) + (_values_of_any_field(snapshot, fields, search) if has_values else [])


def properties(snapshot: mc.Snapshot, user: User, name: str, search: str) -> list[Choice]:
    """What a row of a "where" can be about."""
    field = privacy.check_field(user, snapshot.spec, name)
    named = [
        Choice(
            each, "Properties", f"property:{field.id}:{each}", hint="" if _is_shared(field, each) else kind
        )
        for each, kind in properties_of(field).items()
    ]
    has_values = len(mc.fold(search)) > 1 and privacy.sees_breakdown(user, snapshot)
    found = [
        Choice(value, "Values", each.subject, value, each.label, count)
        for each in (named[:FIELDS_SEARCHED] if has_values else [])
        for value, count in _commonest(snapshot, field, each.label, search, VALUES_SUGGESTED)
    ]
    return _named(named, search) + _best_first(found, search)[:VALUES_SUGGESTED]


def _named(choices: list[Choice], search: str) -> list[Choice]:
    return _best_first([each for each in choices if mc.fold(search) in mc.fold(each.label)], search)


def _is_shared(field: mc.Field, property_name: str) -> bool:
    kind = properties_of(field).get(property_name)
    return kind is not None and mc.KINDS[kind].has_choices


def _commonest(
    snapshot: mc.Snapshot,
    field: mc.Field,
    property_name: str | None,
    search: str,
    top: int,
    one_each: bool = False,
) -> list[tuple[str, int]]:
    """Each with the number of people who have it. With `one_each`, a person has only their own commonest."""
    if property_name is None:
        return snapshot.breakdown(None, field.id, top=top, containing=search) if has_choices(field) else []
    if not _is_shared(field, property_name):
        return []
    if one_each:
        formula = mc.Formula("commonest", mc.field(field.id).is_set(), property_name)
        return snapshot.breakdown(None, formula, top=top, containing=search)
    sums = snapshot.event_breakdown(None, field.id, property_name, top=top, containing=search)
    return [(str(each.value), each.people) for each in sums if each.value is not None]


def _fields(fields: tuple[mc.Field, ...], user: User) -> Iterator[Choice]:
    for field in fields:
        hint = "" if mc.kind_of(field).is_category else field.kind
        yield Choice(field.name, "Fields", f"field:{field.id}", hint=hint)
    if privacy.sees_people(user):
        yield Choice("ID", "Fields", "field:id")


def _values_of_any_field(snapshot: mc.Snapshot, fields: tuple[mc.Field, ...], search: str) -> list[Choice]:
    """So that typing "gold" finds "plan is gold", with no need to know the field."""
    searchable = [field for field in fields if has_choices(field) and not field.personal]
    found = [
        Choice(value, "Values", f"field:{field.id}", value, field.name, count)
        for field in searchable[:FIELDS_SEARCHED]
        for value, count in snapshot.breakdown(None, field.id, top=VALUES_SUGGESTED, containing=search)
    ]
    return _best_first(found, search)[:VALUES_SUGGESTED]


def values(
    snapshot: mc.Snapshot,
    user: User,
    name: str,
    property_name: str | None,
    search: str,
    counting: str,
    operator: Operator | None,
) -> list[Choice]:
    """The commonest that contain `search`, and `search` itself: a value that nobody has is no error.

    Enter takes the first, which is `search` if the operator looks for a part of a value.
    `counting` is "nothing" for values that can only be typed, or "commonest" for each person's commonest.
    """
    found = []
    if counting != "nothing":
        field = privacy.check_field(user, snapshot.spec, name)
        if privacy.sees_breakdown(user, snapshot):
            counted = _commonest(snapshot, field, property_name, search, SHOWN, counting == "commonest")
            found = [Choice(value, value=value, count=count) for value, count in counted]
    if search and all(mc.fold(each.label) != mc.fold(search) for each in found):
        typed = Choice(f"Use “{search}”", value=search)
        return [typed, *found] if operator in WORDS else [*found, typed]
    return _best_first(found, search)


def _best_first(choices: list[Choice], search: str) -> list[Choice]:
    """Commonest first, but for an exact match: Enter after "male" must not choose "female"."""
    return sorted(choices, key=lambda each: (mc.fold(each.label) != mc.fold(search), -(each.count or 0)))


def span(snapshot: mc.Snapshot, user: User, name: str, currency: str) -> str:
    field = privacy.check_field(user, snapshot.spec, name)
    if not privacy.sees_breakdown(user, snapshot):
        return ""
    match [value_text(field, each, currency) for each in snapshot.quantiles(field.id, [0, 1])]:
        case [lowest, highest]:
            return f"range {lowest} to {highest}"
    return "nobody has a value"
