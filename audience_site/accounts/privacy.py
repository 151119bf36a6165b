"""Viewers cannot see, search, break down or write conditions on personal fields, or on the ID."""

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.errors import Forbidden


def sees_people(user: User) -> bool:
    return user.is_marketer


def visible_fields(user: User, spec: mc.Spec) -> tuple[mc.Field, ...]:
    return tuple(field for field in spec.fields if sees_people(user) or not field.personal)


def check_field(user: User, spec: mc.Spec, name: str) -> mc.Field:
    field = spec.field(name)
    if field.personal and not sees_people(user):
        raise Forbidden(f'"{field.name}" is a personal field, which viewers cannot use.')
    return field


def check_query(user: User, spec: mc.Spec, query: mc.Query) -> None:
    if sees_people(user):
        return
    for clause in query.walk():
        if isinstance(clause, mc.InSplit):  # a narrow enough one picks out one known ID
            raise Forbidden("A split is a test of IDs, which viewers cannot use.")
        if isinstance(clause, mc.Condition):
            check_field(user, spec, clause.field)
