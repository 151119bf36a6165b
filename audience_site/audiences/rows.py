"""A draft laid out for its template: flat, since a template that includes itself is slow."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import urlencode

import meeseeks_core as mc
from audience_site.audiences import leaves, remarks
from audience_site.audiences.clauses import Clause, Group, Leaf
from audience_site.audiences.controls import Control, controls_of, options
from audience_site.audiences.sentence import Wording
from audience_site.audiences.tally import DraftCounts

STEPS = "events=1"  # what the search offers inside a sequence
WITHOUT_A_SPAN = ("top", "bottom", "anniversary_next", "anniversary_within")


@dataclass
class Row:
    """A leaf, the start of a group, or the start of a leaf's own group. An "end" row closes each."""

    part: str  # "leaf", "start", "role" or "end"
    key: str
    off: bool = False
    matches: str = ""
    left: str = ""
    state: str = ""  # "unfinished", "broken" or "emptied"
    note: str = ""
    kind: str = ""  # a group's mode, or a leaf's sort
    role: str = ""  # "where" or "among"
    words: str = ""
    subject: str = ""
    options: str = ""
    source: str = ""  # what the search offers for its subject, or for a clause inside it
    where: str = ""  # what it offers after "+ where"
    span_of: str = ""
    cutoff: str = ""
    hint: str = ""
    share: float | None = None  # of those who reach a sequence's first step
    leading: list[Control] = field(default_factory=list)
    controls: list[Control] = field(default_factory=list)
    qualifiers: list[Control] = field(default_factory=list)
    closes: "Row | None" = None

    @property
    def is_sequence(self) -> bool:
        return self.kind in leaves.Sequence.MODES


class Sheet:
    def __init__(self, tally: DraftCounts, wording: Wording, editable: bool = True) -> None:
        self.tally, self.wording, self.editable = tally, wording, editable
        self._emptier = tally.emptier()
        self._rows = {
            block: list(self._inside(block, "")) for block in (tally.draft.include, tally.draft.exclude)
        }

    def include(self) -> list[Row]:
        return self._rows[self.tally.draft.include]

    def exclude(self) -> list[Row]:
        return self._rows[self.tally.draft.exclude]

    def include_options(self) -> str:
        return options(tuple(Group.MODES.items())[:2], self.tally.draft.include.mode)

    def has_events(self) -> bool:
        fields = (each for each in self.wording.spec.fields if mc.kind_of(each).timed)
        return any(not (each.personal and self.wording.is_for_viewer) for each in fields)

    def _inside(self, group: Group, source: str) -> Iterator[Row]:
        for clause in group.clauses:
            if isinstance(clause, Leaf):
                yield from self._leaf_rows(clause, group, source)
            elif isinstance(clause, Group):
                yield from self._group_rows(clause, STEPS if isinstance(clause, leaves.Sequence) else source)

    def _group_rows(self, group: Group, source: str, role: str = "") -> Iterator[Row]:
        row = self._row("role" if role else "start", group)
        row.kind, row.role, row.source = group.mode, role, source
        row.options = options(tuple(group.MODES.items())[: 2 if role else None], group.mode)
        yield row
        yield from self._inside(group, source)
        yield Row("end", group.key, closes=row)

    def _leaf_rows(self, leaf: Leaf, parent: Group, source: str) -> Iterator[Row]:
        row = self._row("leaf", leaf)
        row.subject, row.kind, row.source = leaf.subject, leaf.sort, source
        if not self.wording.hides(leaf):
            row.cutoff = remarks.cutoff(leaf, self.tally, self.wording)
            row.hint = remarks.retention(leaf, self.wording)
        if isinstance(parent, leaves.Sequence) and leaf in self.tally.matches:
            row.share = self.tally.matches[leaf] / (self.tally.matches[parent.clauses[0]] or 1)
        yield row
        if self.editable:
            self._add_controls(row, leaf)
            for role, group in sorted(leaf.groups.items(), reverse=True):
                yield from self._group_rows(group, row.where if role == "where" else "", role)
            yield Row("end", leaf.key, closes=row)

    def _row(self, part: str, clause: Clause) -> Row:
        row = Row(part, clause.key, clause.off, *self._figures(clause), *self._remark(clause))
        row.words = "" if self.editable else self.wording.line(clause)
        return row

    def _figures(self, clause: Clause) -> tuple[str, str]:
        matches, left = self.tally.matches.get(clause), self.tally.left.get(clause)
        return "" if matches is None else f"{matches:,}", "" if left is None else f"{left:,}"

    def _remark(self, clause: Clause) -> tuple[str, str]:
        if problem := self.tally.problems.get(clause):
            return "broken", problem
        if clause in self.tally.unfinished:
            return "unfinished", clause.flaw or "Unfinished, so not counted"
        if clause.unfinished:
            return "", "Unfinished, so it will not be saved"
        return ("emptied", "Nobody is left after this") if clause is self._emptier else ("", "")

    def _add_controls(self, row: Row, leaf: Leaf) -> None:
        row.words, line = self.wording.name(leaf), row.controls
        for control in controls_of(leaf, self.wording.spec):
            line = row.qualifiers if control.slot == leaf.second_line else line
            (row.leading if control.slot in leaf.leading else line).append(control)
        if isinstance(leaf, leaves.OnLines):
            row.where = urlencode({"properties": leaf.name})
        elif isinstance(leaf, leaves.OnField) and (found := self.wording.spec.find(leaf.name)):
            is_compared = leaf.rules["test"].operator.boxes and leaf.choice("test") not in WITHOUT_A_SPAN
            row.span_of = found.id if mc.kind_of(found).ordered and is_compared else ""
