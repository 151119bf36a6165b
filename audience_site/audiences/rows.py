"""A draft laid out for its template: flat, since a template that includes itself is slow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import orjson
from django.utils.html import format_html_join

import meeseeks_core as mc
from audience_site.audiences.draft import MODES, Clause, Group, Leaf, Rule, field_of, menu_of, sort_of
from audience_site.audiences.operators import QUALIFIER_MENUS, QUALIFIERS, Menu, Operator
from audience_site.audiences.sentence import Wording
from audience_site.audiences.tally import DraftCounts

CHIPS_SHOWN = 8
TITLES = {"test": "Test", "window": "When", "times": "How often", "total": "Total amount"}
BARE_DAY = re.compile(r"(\d{4}-\d\d-\d\d)?")


@dataclass
class Row:
    """A leaf, or the start or the end of a group."""

    part: str
    key: str
    off: bool = False
    matches: str = ""
    left: str = ""
    state: str = ""  # "unfinished", "broken" or "emptied"
    note: str = ""
    words: str = ""
    subject: str = ""
    kind: str = ""  # a group's mode, or the sort of a leaf's subject
    has_span: bool = False
    options: str = ""
    controls: list["Control"] = field(default_factory=list)

    @property
    def is_field(self) -> bool:
        return self.kind == "field"


@dataclass
class Control:
    """An operator's menu, and the inputs that it takes."""

    slot: str
    options: str
    shape: str = ""
    unit: str = ""
    boxes: list[tuple[str, str]] = field(default_factory=list)  # each input's type and value
    chosen: str = ""
    chips: list[str] = field(default_factory=list)
    more: int = 0

    @property
    def title(self) -> str:
        return TITLES[self.slot]


class Sheet:
    def __init__(self, tally: DraftCounts, wording: Wording, editable: bool = True) -> None:
        self.tally, self.wording, self.editable = tally, wording, editable
        self._emptier = tally.emptier()

    def include(self) -> list[Row]:
        return list(self._inside(self.tally.draft.include))

    def exclude(self) -> list[Row]:
        return list(self._inside(self.tally.draft.exclude))

    def include_options(self) -> str:
        return _mode_options(self.tally.draft.include.mode, ("all", "any"))

    def _inside(self, group: Group) -> Iterator[Row]:
        for clause in group.clauses:
            if isinstance(clause, Leaf):
                yield self._leaf_row(clause)
            elif isinstance(clause, Group):
                row = self._row("start", clause)
                row.options = _mode_options(clause.mode, tuple(MODES))
                yield row
                yield from self._inside(clause)
                yield Row("end", clause.key)

    def _row(self, part: str, clause: Clause) -> Row:
        row = Row(part, clause.key, clause.off, *self._figures(clause))
        row.state, row.note = self._remark(clause)
        row.kind = clause.mode if isinstance(clause, Group) else ""
        row.words = "" if self.editable else self.wording.line(clause)
        return row

    def _figures(self, clause: Clause) -> tuple[str, str]:
        matches, left = self.tally.matches.get(clause), self.tally.left.get(clause)
        return "" if matches is None else f"{matches:,}", "" if left is None else f"{left:,}"

    def _remark(self, clause: Clause) -> tuple[str, str]:
        if problem := self.tally.problems.get(clause):
            return "broken", problem
        if clause in self.tally.unfinished:
            return "unfinished", "Unfinished, so not counted"
        return ("emptied", "Nobody is left after this") if clause is self._emptier else ("", "")

    def _leaf_row(self, leaf: Leaf) -> Row:
        row = self._row("leaf", leaf)
        row.subject, row.kind = leaf.subject, sort_of(leaf.subject)
        if self.editable:
            row.words = self.wording.name(leaf.subject)
            self._add_controls(row, leaf)
        return row

    def _add_controls(self, row: Row, leaf: Leaf) -> None:
        test, found = leaf.rules["test"], field_of(leaf.subject, self.wording.spec)
        kind = found and mc.kind_of(found)
        row.has_span = bool(kind and kind.ordered and test.operator.boxes)
        row.controls = [_control("test", menu_of(leaf.subject, self.wording.spec), test)]
        row.controls += [
            _control(slot, menu, leaf.rules.get(slot))
            for slot, menu in QUALIFIER_MENUS.items()
            if slot in leaf.rules or (kind and kind.timed and not test.operator.moment)
        ]


def _control(slot: str, menu: Menu, rule: Rule | None) -> Control:
    control = Control(slot, _operator_options(slot, menu, rule.operator if rule else None))
    if rule is None:
        return control
    control.shape, control.unit = rule.operator.shape, rule.operator.unit
    # A date input would drop a time of day, so a value with one gets a text input.
    is_day = control.shape == "day"
    control.boxes = [
        ("date" if is_day and BARE_DAY.fullmatch(value) else "text", value) for value in rule.typed
    ]
    if control.shape == "many" and rule.values is not None:
        control.chosen = orjson.dumps(rule.values).decode()
        control.chips = rule.values[:CHIPS_SHOWN]
        control.more = len(rule.values) - len(control.chips)
    return control


@cache
def _operator_options(slot: str, menu: Menu, chosen: Operator | None) -> str:
    labels = {"": QUALIFIERS[slot]} if slot in QUALIFIERS else {}
    labels |= {each.key: each.label for each in menu}
    if chosen:
        labels.setdefault(chosen.key, chosen.label)
    return _options(labels, chosen.key if chosen else "")


@cache
def _mode_options(chosen: str, modes: tuple[str, ...]) -> str:
    return _options({mode: MODES[mode] for mode in modes}, chosen)


def _options(labels: dict[str, str], chosen: str) -> str:
    options = ((key, " selected" if key == chosen else "", label) for key, label in labels.items())
    return format_html_join("", '<option value="{}"{}>{}</option>', options)
