"""Viewers cannot see, search, break down or write conditions on personal fields, or on the ID."""

from __future__ import annotations

from typing import Protocol

import meeseeks_core as mc
from audience_site.accounts.roles import MARKETER, allows
from audience_site.errors import Forbidden as Forbidden


class HasRole(Protocol):
    @property
    def role(self) -> str: ...


def sees_people(user: HasRole) -> bool:
    return allows(user.role, MARKETER)


def visible_fields(user: HasRole, spec: mc.Spec) -> tuple[mc.Field, ...]:
    return tuple(field for field in spec.fields if sees_people(user) or not field.personal)


def check_field(user: HasRole, spec: mc.Spec, name: str) -> mc.Field:
    field = spec.field(name)
    if field.personal and not sees_people(user):
        raise Forbidden(f'"{field.name}" is a personal field, which viewers cannot use.')
    return field


def check_query(user: HasRole, spec: mc.Spec, query: mc.Query) -> None:
    if sees_people(user):
        return
    for clause in query.walk():
        if isinstance(clause, mc.InSplit):  # a narrow enough one picks out one known ID
            raise Forbidden("A split is a test of IDs, which viewers cannot use.")
        if isinstance(clause, mc.Condition):
            check_field(user, spec, clause.field)
