"""A sequence in one part. Each step keeps the lines at which a person can have got so far."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from meeseeks_core import kernels
from meeseeks_core.fields.base import Matcher
from meeseeks_core.fields.computed import history
from meeseeks_core.fields.computed.history import ALL_ALIKE, History, Keys, Rows
from meeseeks_core.fields.events.lines import Lines
from meeseeks_core.fields.events.sieve import Sieve
from meeseeks_core.index import linesets, rowsets
from meeseeks_core.index.linesets import Bits
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.kernels import address_of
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


@dataclass(frozen=True)
class _Reached:
    lines: Lines
    bits: Bits


def follow(stages: Sequence[Stage], sections: Sequence[Section | None], candidates: RowSet) -> Task[RowSet]:
    """The candidates have an event for each stage but an absence, so only that one may have no section."""
    people, rows = candidates, candidates.rows()
    reached = yield from _reach(stages[0], sections[0], rows)
    for stage, section in zip(stages[1:], sections[1:], strict=True):
        if not people:
            break
        rows, out = people.rows(), linesets.none(reached.lines.section.rows)
        if stage.absence:
            later = (yield from _reach(stage, section, rows)) if section else _nothing_like(reached)
            yield from _find_unfollowed(stage, stage.absence, reached, later, rows, out)
        else:
            later = yield from _reach(stage, section, rows)
            yield from _find_followed(stage, reached, later, rows, out)
        people, reached = rowsets.from_bits(out), later
    return people


def _reach(stage: Stage, section: Section | None, rows: Rows) -> Task[_Reached]:
    assert section
    lines = Lines(section)
    return _Reached(lines, (yield from history.passing(stage.sieve, lines, rows)))


def _nothing_like(reached: _Reached) -> _Reached:
    return _Reached(reached.lines, linesets.none(reached.lines.count))


def _find_followed(stage: Stage, earlier: _Reached, later: _Reached, rows: Rows, out: Bits) -> Task[None]:
    before, after, keys = yield from _histories(stage, earlier, later)
    latest, people = np.zeros((keys, 2), np.int64), (address_of(rows), len(rows), address_of(out))
    kernels.follow(before.address, after.address, stage.gap, address_of(latest), *people)


def _find_unfollowed(
    stage: Stage, absence: Absence, earlier: _Reached, later: _Reached, rows: Rows, out: Bits
) -> Task[None]:
    before, after, keys = yield from _histories(stage, earlier, later, absence.zone)
    both, people = (before.address, after.address), (address_of(rows), len(rows))
    reach, earliest = np.zeros((keys, 4), np.int64), np.zeros((keys, 2), np.int64)
    is_same_field = earlier.lines.section.key == later.lines.section.key
    kernels.drop_accompanied(*both, int(is_same_field), address_of(reach), *people)
    kernels.find_unfollowed(*both, stage.gap, absence.now, address_of(earliest), *people, address_of(out))


def _histories(
    stage: Stage, earlier: _Reached, later: _Reached, zone: str | None = None
) -> Task[tuple[History, History, int]]:
    """And how many keys tie them."""
    keys: Sequence[Keys] = ALL_ALIKE, ALL_ALIKE
    if stage.same:
        like = earlier.lines, stage.same[0]
        keys = yield from together(
            [history.keys_of(*like), history.keys_of(later.lines, stage.same[1], like)]
        )
    sides = zip((earlier, later), keys, strict=True)
    before, after = yield from together(History.of(side.lines, side.bits, own, zone) for side, own in sides)
    return before, after, keys[0].size
