"""Choosing which parts to rewrite, so that there are few of them and they hold little that is dead."""

from collections import defaultdict
from collections.abc import Sequence

from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields.base import Context
from meeseeks_core.fields.events import oldest_kept
from meeseeks_core.reading.view import View
from meeseeks_core.spec import Field
from meeseeks_core.writing.building import fullness, fullness_of
from meeseeks_core.writing.retention import Clock
from meeseeks_core.writing.runs import GROWTH

_TIER = 8  # this many parts of about one size become one
DEAD_SHARE = 0.25
PATCHED_SHARE = 0.5  # of a part's weight; what patches replace stays in its base until it is rewritten
_IDLE_DEAD_SHARE = 1 / 16  # above this, a part's dead rows cost as much to fetch as a common value does
_FEW_DEAD = 100
_TINY_ROWS = 20_000  # quick enough to rewrite whenever the dataset is idle


def after_write(view: View) -> Sequence[PartReader]:
    """As little as keeps reads fast and memory bounded."""
    live = sum(each.part.live for each in view.parts)
    if sum(map(_dead, view.parts)) > max(live * DEAD_SHARE, _FEW_DEAD):
        return _filled_up([max(view.parts, key=lambda each: _dead(each) / each.part.rows)], view)
    tiers: dict[int, list[PartReader]] = defaultdict(list)
    for each in view.parts:
        if _fullness(each) < 0.5:
            tiers[(each.part.live.bit_length() - 1) // 3].append(each)
    crowded = [parts for _, parts in sorted(tiers.items()) if len(parts) >= _TIER]
    return crowded[0] if crowded else [each for each in view.parts if _has_expired_events(each, view)][:1]


def when_idle(view: View) -> Sequence[PartReader]:
    stale = [
        each
        for each in view.parts
        if _is_stale(each, view)
        or _dead(each) > each.part.rows * (DEAD_SHARE if _has_histories(each) else _IDLE_DEAD_SHARE)
        or sum(patch.weight for patch in each.part.patches) > each.part.weight * PATCHED_SHARE
    ]
    if stale:
        return _filled_up(stale[:1], view)
    chosen: list[PartReader] = []
    for each in sorted(view.parts, key=_fullness):
        rows = sum(small.part.live for small in chosen)
        if not chosen or (each.part.live <= max(rows * _TIER, _TINY_ROWS) and _can_join(each, chosen)):
            chosen.append(each)
        elif len(chosen) == 1:
            chosen = [each]
    return chosen if len(chosen) > 1 else after_write(view)


def everything(view: View) -> Sequence[PartReader]:
    spoiled = [each for each in view.parts if _dead(each) or each.part.patches or _is_stale(each, view)]
    chosen = [each for each in view.parts if each in spoiled or _fullness(each) < 0.75]
    return chosen if spoiled or len(chosen) > 1 else []


def with_expired_events(view: View, field: Field) -> list[PartReader]:
    cutoff = oldest_kept(Context(field, view.spec, Clock.of(view.manifest, view.today).believed))
    return [each for each in view.parts if each.part.oldest.get(field.id, cutoff) < cutoff]


def _filled_up(chosen: list[PartReader], view: View) -> list[PartReader]:
    for each in sorted(view.parts, key=_fullness):
        if each not in chosen and _can_join(each, chosen):
            chosen.append(each)
    return chosen


def _can_join(reader: PartReader, chosen: Sequence[PartReader]) -> bool:
    """Histories wait for a fair share of rows, or each day's few new people would rewrite them."""
    if _has_histories(reader) and reader.part.live > GROWTH * sum(each.part.live for each in chosen):
        return False
    return sum(map(_fullness, [*chosen, reader])) <= 1


def _has_histories(reader: PartReader) -> bool:
    """Whether events arrive in it as runs, or are so many that they and not its rows fill it."""
    part = reader.part
    return bool(part.joined_places()) or (bool(part.oldest) and _fullness(reader) > fullness(part.live, 0))


def _fullness(reader: PartReader) -> float:
    return fullness_of(reader.part, reader.part.live)


def _dead(reader: PartReader) -> int:
    return reader.part.rows - reader.part.live


def _is_stale(reader: PartReader, view: View) -> bool:
    return reader.part.fields_dropped < view.spec.fields_dropped or _has_expired_events(reader, view)


def _has_expired_events(reader: PartReader, view: View) -> bool:
    return any(
        reader in with_expired_events(view, field) for field in view.spec.fields if field.retention_days
    )
