"""A draft laid out for its template: flat, since a template that includes itself is slow."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import orjson
from django.utils.html import format_html_join

from audience_site.audiences.draft import MODES, Clause, Group, Leaf, Rule, kind_of
from audience_site.audiences.operators import NARROWINGS, Operator, offered
from audience_site.audiences.sentence import Wording
from audience_site.audiences.tally import Tally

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
    kind: str = ""
    options: str = ""
    controls: list["Control"] = field(default_factory=list)

    @property
    def is_field(self) -> bool:
        return self.subject.startswith("field:")

    @property
    def has_span(self) -> bool:
        return self.controls[0].shape in ("number", "day", "days")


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
    def __init__(self, tally: Tally, wording: Wording, editable: bool = True) -> None:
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
        row.subject, row.kind = leaf.subject, kind_of(leaf.subject, self.wording.spec)
        if self.editable:
            row.words = self.wording.name(leaf.subject)
            row.controls = [_control("test", row.kind, leaf.rules["test"])]
            narrowable = row.kind == "events" and not leaf.rules["test"].operator.moment
            slots = [slot for slot in NARROWINGS if narrowable or slot in leaf.rules]
            row.controls += [_control(slot, slot, leaf.rules.get(slot)) for slot in slots]
        return row


def _control(slot: str, kind: str, rule: Rule | None) -> Control:
    if rule is None:
        return Control(slot, _operator_options(kind, None))
    control = Control(slot, _operator_options(kind, rule.operator), rule.operator.shape, rule.operator.unit)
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
def _operator_options(kind: str, chosen: Operator | None) -> str:
    labels = {"": NARROWINGS[kind]} if kind in NARROWINGS else {}
    labels |= {each.key: each.label for each in offered(kind)}
    if chosen:
        labels.setdefault(chosen.key, chosen.label)
    return _options(labels, chosen.key if chosen else "")


@cache
def _mode_options(chosen: str, modes: tuple[str, ...]) -> str:
    return _options({mode: MODES[mode] for mode in modes}, chosen)


def _options(labels: dict[str, str], chosen: str) -> str:
    options = ((key, " selected" if key == chosen else "", label) for key, label in labels.items())
    return format_html_join("", '<option value="{}"{}>{}</option>', options)
