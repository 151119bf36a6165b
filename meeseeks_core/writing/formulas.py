"""Keeping computed fields true to the events that they read, whichever of them changes."""

from dataclasses import replace
from datetime import datetime

from meeseeks_core.errors import BadInput
from meeseeks_core.fields import KINDS
from meeseeks_core.fields.base import Context
from meeseeks_core.fields.computed.measures import Measure
from meeseeks_core.query.derived import Formula
from meeseeks_core.spec import Field, Property, Spec


def defined(spec: Spec, old: Field, new: Field, given: object) -> Field:
    """The new field with its formula, if it is computed. `given` is the option "as"."""
    about, is_stored = f'The field "{new.name}"', KINDS[new.kind].stored
    if old.kind and is_stored != KINDS[old.kind].stored:
        raise BadInput(f"{about} cannot change between stored and computed. Add another field.")
    if is_stored:
        if given is not None:
            raise BadInput(f'{about} cannot have "as". That is for the kind computed.')
        return new
    if not isinstance(given := old.formula if given is None else given, str | Formula):
        raise BadInput(f'{about} needs a formula, as in "as": "total(orders within 365 days)".')
    formula = Formula.parse(str(given))
    events = spec.field(formula.events.field)
    result = Measure.of(formula, Context(events, spec, datetime.now(spec.zone).date())).result
    if old.result not in (None, result):
        raise BadInput(f"{about} is a {old.result}, and that formula gives a {result}. Add another field.")
    permanent = replace(formula, events=replace(formula.events, field=events.id))
    return replace(new, formula=str(permanent), result=result, personal=new.personal or events.personal)


def following(spec: Spec, old: Field, new: Field) -> list[Field]:
    """The computed fields that must change with a field. It refuses what would change their meaning."""
    if new.kind != old.kind:
        refuse_if_read(spec, old, "retyped")
    readers = spec.computed_from(old)
    for lost in (each for each in old.properties if each not in new.properties):
        users = [each for each in readers if lost in _properties_in(spec.formula_of(each), old)]
        _refuse(users, f'The property "{lost.name}" cannot be dropped or retyped')
    return [replace(each, personal=new.personal) for each in readers if new.personal != old.personal]


def refuse_if_read(spec: Spec, field: Field, changed: str) -> None:
    _refuse(spec.computed_from(field), f'The field "{field.name}" cannot be {changed}')


def _properties_in(formula: Formula, events: Field) -> list[Property | None]:
    tested = [] if formula.events.where is None else [each.name for each in formula.events.where.references()]
    return [events.find_property(name) for name in (*tested, formula.property or "")]


def _refuse(users: list[Field], problem: str) -> None:
    if users:
        names = ", ".join(f'"{each.name}"' for each in users)
        raise BadInput(f"{problem}, because it is read by the computed {names}. Change or drop that first.")
