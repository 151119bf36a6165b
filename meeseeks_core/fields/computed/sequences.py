"""A sequence in one part. Each step keeps the lines at which a person can have got so far."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meeseeks_core import kernels
from meeseeks_core.fields.base import Matcher
from meeseeks_core.fields.computed import history
from meeseeks_core.fields.computed.history import ALL_ALIKE, Chosen, Keys, Rows
from meeseeks_core.fields.events.lines import Lines
from meeseeks_core.fields.events.sieve import Sieve
from meeseeks_core.index import linesets, rowsets
from meeseeks_core.index.linesets import Bits
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.kernels import KernelTable, address_of
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task, together

FOR_EVER = 1 << 50  # in seconds


@dataclass(frozen=True)
class Stage:
    """A step with its values read and its dates worked out."""

    field_id: str
    people: Matcher  # finds those who have such an event at all
    sieve: Sieve
    gap: int = FOR_EVER
    same: tuple[str, str] | None = None  # the property, as the stage before and this one spell it
    absence: Absence | None = None  # for "then not"


@dataclass(frozen=True)
class Absence:
    zone: str
    now: int  # the second by which the gap must have run out


def follow(stages: Sequence[Stage], sections: Sequence[Section | None], people: RowSet) -> Task[RowSet]:
    """The people have an event for each stage but an absence, so only that one may have no section."""
    assert sections[0]
    rows = people.rows()
    reached = yield from Chosen.of(stages[0].sieve, Lines(sections[0]), rows)
    for stage, section in zip(stages[1:], sections[1:], strict=True):
        nothing = Chosen(reached.lines, seconds=(0, 0))
        later = (yield from Chosen.of(stage.sieve, Lines(section), rows)) if section else nothing
        if stage.absence:
            rows = yield from _unfollowed(stage, stage.absence, reached, later, rows)
        else:
            kept = None if stage is stages[-1] else linesets.none(later.lines.count)
            rows = yield from _followed(stage, reached, later, rows, kept)
            reached = Chosen(later.lines, kept, later.seconds)
    return rowsets.listing(rows)


def _followed(stage: Stage, earlier: Chosen, later: Chosen, rows: Rows, kept: Bits | None) -> Task[Rows]:
    before, after, keys = yield from _histories(stage, earlier, later)
    latest, out = np.zeros((keys, 2), np.int64), np.empty_like(rows)
    people, lines = (address_of(rows), len(rows), address_of(out)), 0 if kept is None else address_of(kept)
    return out[: kernels.follow(before.address, after.address, stage.gap, address_of(latest), *people, lines)]


def _unfollowed(stage: Stage, absence: Absence, earlier: Chosen, later: Chosen, rows: Rows) -> Task[Rows]:
    before, after, keys = yield from _histories(stage, earlier, later, absence.zone)
    entries, out = np.zeros((keys, 6), np.int64), np.empty_like(rows)
    marks = np.empty((yield from history.most_lines(earlier.lines)), bool)
    scratch, people = map(address_of, (entries, marks)), (address_of(rows), len(rows), address_of(out))
    found = kernels.find_unfollowed(before.address, after.address, stage.gap, absence.now, *scratch, *people)
    return out[:found]


def _histories(
    stage: Stage, earlier: Chosen, later: Chosen, zone: str | None = None
) -> Task[tuple[KernelTable, KernelTable, int]]:
    """And how many keys tie them."""
    keys: Sequence[Keys] = ALL_ALIKE, ALL_ALIKE
    if stage.same:
        like = earlier.lines, stage.same[0]
        keys = yield from together(
            [history.keys_of(*like), history.keys_of(later.lines, stage.same[1], like)]
        )
    before, after = yield from together([earlier.history(keys[0], zone), later.history(keys[1], zone)])
    return before, after, keys[0].size
