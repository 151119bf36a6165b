"""Computed fields as marketers make them: a formula from a few menus, and who may change one."""

from dataclasses import dataclass, replace
from typing import Any, cast

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.audiences import saving
from audience_site.datasets.models import Dataset
from audience_site.datasets.uses import refuse_if_used
from audience_site.jobs.receipts import audited
from audience_site.platform.errors import Forbidden

FUNCTIONS = {
    "total": "Total amount of",
    "count": "Number of",
    "average": "Average amount of",
    "largest": "Largest amount of",
    "first": "Date of the first of",
    "last": "Date of the last of",
    "distinct": "Number of different values in",
    "commonest": "Commonest value in",
}
OF_A_PROPERTY = ("distinct", "commonest")


@dataclass(frozen=True)
class Recipe:
    """What the menus say."""

    events: str
    function: str = "total"
    of: str = "value"  # the property that some functions read
    part: str = ""  # only the lines on which this has one of `values`
    values: tuple[str, ...] = ()
    days: str = ""

    @property
    def formula(self) -> mc.Formula:
        events = mc.field(self.events).is_set()
        if self.part and self.values:
            events = events.matching(mc.field(self.part).any_of(self.values))
        if self.days:
            events = events.when("within", self.days)
        return mc.Formula(
            cast(Any, self.function), events, self.of if self.function in OF_A_PROPERTY else None
        )

    @staticmethod
    def of_formula(formula: mc.Formula) -> "Recipe | None":
        """`None` for one that a program wrote, and that the menus cannot say."""
        events = formula.events
        recipe = Recipe(events.field, formula.function, formula.property or "value")
        if isinstance(events.where, mc.Condition):
            recipe = replace(recipe, part=events.where.field, values=events.where.test.values)
        if events.window and events.window.values:
            recipe = replace(recipe, days=events.window.values[0])
        return recipe if recipe.formula == formula else None

    def __str__(self) -> str:
        words = [FUNCTIONS[self.function].replace("value in", f"{self.of} in"), self.events]
        if self.function == "distinct" and self.of != "value":
            words[0] = f"Number of different {self.of} values in"
        if self.part and self.values:
            words.append(f"where {self.part} is {' or '.join(self.values)}")
        return " ".join(words) + (f", in the last {self.days} days" if self.days else "")


def describe(spec: mc.Spec, field: mc.Field) -> str:
    formula = spec.formula_of(field)
    return str(Recipe.of_formula(formula) or formula)


def add(dataset: Dataset, user: User, name: str, formula: mc.Formula) -> None:
    with (
        audited(user, "added field", name, dataset=dataset.name, change=str(formula)),
        dataset.open().transaction() as tx,
    ):
        if namesake := tx.spec.find(name):
            raise mc.BadInput(f'There is already a field called "{namesake.name}". Choose another name.')
        tx.add_fields({name: {"kind": "computed", "as": formula}})


def change(dataset: Dataset, user: User, field: mc.Field, name: str, formula: mc.Formula) -> None:
    db = dataset.open()
    if formula != db.spec.formula_of(field) and (reason := barrier(dataset, field, user)):
        raise Forbidden(reason)
    changes: dict[str, Any] = {"name": name, "as": formula}
    with audited(user, "changed field", field.name, dataset=dataset.name, change=f"{name}: {formula}"):
        db.change_field(field.id, **changes)


def drop(dataset: Dataset, user: User | None, field: mc.Field) -> None:
    refuse_if_used(dataset, field)
    with audited(user, "dropped field", field.name, dataset=dataset.name):
        dataset.open().drop_field(field.id)


def barrier(dataset: Dataset, field: mc.Field, user: User) -> str:
    """A new formula changes each audience that tests it, so the user must be free to change them all."""
    wanted = mc.Reference("field", field.id)
    users = (each for each in dataset.audiences.all() if wanted in each.query.references())
    reason = next(filter(None, (saving.barrier(each, user) for each in users)), "")
    return reason and f"An audience tests this field, and you cannot change that audience. {reason}"
