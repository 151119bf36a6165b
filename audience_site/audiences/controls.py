"""A row's menus and inputs, laid out for the template."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import urlencode

import orjson
from django.utils.html import format_html_join

import meeseeks_core as mc
from audience_site.audiences import leaves
from audience_site.audiences.clauses import Leaf, Rule
from audience_site.audiences.operators import Menu, Operator

CHIPS_SHOWN = 8
TITLES = {
    "test": "Test",
    "measure": "What about them",
    "property": "Property",
    "values": "Which",
    "window": "When",
    "times": "How often",
    "total": "Total amount",
    "among": "Among whom",
    "direction": "Entered or left",
    "then": "Whether it follows",
    "gap": "How soon",
    "same": "In common with the step before",
}
BOX_TITLES = {
    "place": ("Distance", "Latitude", "Longitude"),
    "rank": ("How many",),
    "days": ("How long",),
}
JOINING_WORDS = {"between": ("", "and"), "near": ("", "of", "")}
BARE_DAY = re.compile(r"(\d{4}-\d\d-\d\d)?")


@dataclass
class Box:
    type: str
    value: str
    title: str
    before: str  # the word that joins it to the box before


@dataclass
class Control:
    """A menu, and the inputs that its choice takes."""

    slot: str
    options: str
    shape: str
    after: str
    is_idle: bool  # it restricts nothing
    boxes: list[Box] = field(default_factory=list)
    units: str = ""
    chosen: str = ""
    chips: list[str] = field(default_factory=list)
    more: int = 0
    source: str = ""  # where the search finds its values

    @property
    def title(self) -> str:
        return TITLES[self.slot]


def controls_of(leaf: Leaf, spec: mc.Spec) -> list[Control]:
    return [_control(leaf, slot, menu) for slot, menu in leaf.menus(spec)]


def _control(leaf: Leaf, slot: str, menu: Menu) -> Control:
    rule = leaf.rules[slot]
    operator = rule.operator
    is_idle = operator.op == ("set" if slot == "values" else "")
    control = Control(
        slot, _menu_options(menu, operator), operator.shape, operator.after, is_idle, _boxes(rule)
    )
    if operator.units:
        control.units = options(tuple((unit, unit) for unit in operator.units), rule.unit)
    if rule.chosen is not None:
        control.chosen = orjson.dumps(rule.chosen).decode()
        control.chips = rule.chosen[:CHIPS_SHOWN]
        control.more = len(rule.chosen) - len(control.chips)
    if operator.shape == "many":
        control.source = urlencode({"field": leaf.field_id or ""} | _source(leaf, slot))
    return control


def _source(leaf: Leaf, slot: str) -> dict[str, str]:
    if isinstance(leaf, leaves.OnProperty):
        return {"property": leaf.property_name}
    if slot == "test" and leaf.choice("measure") == "commonest":
        return {"property": leaf.choice("property"), "counting": "commonest"}
    return (
        {} if slot == ("values" if isinstance(leaf, leaves.OnLines) else "test") else {"counting": "nothing"}
    )


def _boxes(rule: Rule) -> list[Box]:
    titles = BOX_TITLES.get(rule.operator.shape, ("Value", "Up to"))
    # A date input would drop a time of day, so a value with one gets a text input.
    is_day = rule.operator.shape == "day"
    return [
        Box("date" if is_day and BARE_DAY.fullmatch(value) else "text", value, title, before)
        for value, title, before in zip(rule.typed, titles, JOINING_WORDS.get(rule.op, ("",)), strict=False)
    ]


def _menu_options(menu: Menu, chosen: Operator) -> str:
    labels = {each.key: each.label for each in menu}
    labels.setdefault(chosen.key, chosen.label)
    return options(tuple(labels.items()), chosen.key)


@lru_cache(maxsize=1024)
def options(labels: tuple[tuple[str, str], ...], chosen: str) -> str:
    entries = ((key, " selected" if key == chosen else "", label) for key, label in labels)
    return format_html_join("", '<option value="{}"{}>{}</option>', entries)
