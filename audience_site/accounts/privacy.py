"""What viewers are kept from: personal fields, the ID, and breakdowns of a few people."""

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.platform import limits
from audience_site.platform.errors import Forbidden


def sees_people(user: User) -> bool:
    return user.is_marketer


def sees_breakdown(user: User, view: mc.Snapshot, query: mc.Query | None = None) -> bool:
    """A breakdown of a few people says what each of them is like."""
    return sees_people(user) or not 0 < view.count(query) < limits.FEWEST_IN_A_BREAKDOWN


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
        if isinstance(clause, mc.InRank) and not clause.percent:  # so does the 501st less the top 500
            raise Forbidden("A rank of so many people breaks ties by ID, so viewers rank by percentage.")
        if isinstance(clause, mc.Condition):
            check_field(user, spec, clause.field)
