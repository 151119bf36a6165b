"""Lines in time order, so that a window is a slice, and for each code of a column where its lines are."""

import numpy as np
from numpy.typing import NDArray

from meeseeks_core import kernels
from meeseeks_core.index import ragged
from meeseeks_core.index.linesets import Bits, Span
from meeseeks_core.kernels import address_of
from meeseeks_core.storage.arrays import Array, Positions
from meeseeks_core.storage.bundles import Section, SectionDraft, narrow
from meeseeks_core.storage.metadata import Key
from meeseeks_core.storage.tasks import Task, together

PREFIX = "timeline."  # of the arrays that are in time order
PEOPLE = "people"  # twice each line's row, plus 1 for a purchase
LAST_SECOND = Key[int]("last_second")

_FENCE = 256  # items, after which a second is stored whole and not as a difference, or a place again


def stable_order(numbers: Positions) -> NDArray[np.uint32]:
    """As a stable `argsort` of numbers of 0 or more, which is several times slower for wide ones."""
    shift = len(numbers).bit_length()
    if numbers.itemsize <= 2 or int(numbers.max()).bit_length() + shift > 64:
        return numbers.argsort(stable=True).astype(np.uint32)
    pairs = numbers.astype(np.uint64)
    pairs <<= shift
    pairs |= np.arange(len(numbers), dtype=np.uint32)
    pairs.sort()
    pairs &= (1 << shift) - 1
    return pairs.astype(np.uint32)


def write_seconds(draft: SectionDraft, seconds: Positions) -> None:
    fences = seconds[::_FENCE]
    draft.metadata[LAST_SECOND] = int(seconds[-1])
    draft.add_array(f"{PREFIX}fences", fences.astype(np.int64))
    draft.add_array(f"{PREFIX}seconds", narrow(seconds - fences.repeat(_FENCE)[: len(seconds)]))


def write_postings(draft: SectionDraft, name: str, codes: Positions, size: int, people: Positions) -> None:
    places = stable_order(codes)
    offsets = ragged.offsets_of(np.bincount(codes, minlength=size))
    draft.add_array(f"{name}.offsets", offsets.astype(np.uint32))
    draft.add_array(f"{name}.places", places)
    draft.add_array(f"{name}.fences", places[::_FENCE])
    draft.add_array(f"{name}.{PEOPLE}", people.take(places))


def has_postings(section: Section, name: str) -> bool:
    return section.has_array(f"{name}.places")


def read_slice(section: Section, name: str, start: int, end: int) -> Task[Positions]:
    array = Array(section, name, keep=True)
    if (whole := array.cached()) is not None:
        return whole[start:end]
    if end - start == array.length:
        return (yield from array.whole())
    return (yield from array.take_ranges(np.array([start]), np.array([min(end, array.length) - start])))


def place_of(section: Section, second: int, count: int) -> Task[int]:
    """How many of the `count` lines are before this second."""
    if not 0 < second <= section.metadata[LAST_SECOND]:
        return count if second > 0 else 0
    fences = yield from Array(section, f"{PREFIX}fences").whole()
    fence = int(fences.searchsorted(second)) - 1
    seconds = yield from read_slice(section, f"{PREFIX}seconds", fence * _FENCE, (fence + 1) * _FENCE)
    return fence * _FENCE + int(seconds.searchsorted(second - fences[fence]))


def mark(
    section: Section, name: str, codes: NDArray[np.uint32], span: Span, out: Bits, *, buyers: bool
) -> Task[None]:
    """Sets a bit for each of these codes' lines in a span or, with `buyers`, for the rows that bought one."""
    offsets = yield from Array(section, f"{name}.offsets").whole()
    arrays = [Array(section, f"{name}.{each}", keep=True) for each in ("places", PEOPLE)[: 1 + buyers]]
    columns = [each.cached() for each in arrays]
    if any(each is None for each in columns):
        codes, fences = np.sort(codes), (yield from Array(section, f"{name}.fences").whole())
        starts, lengths = _around(span, offsets[codes], offsets[codes + 1], fences)
        columns = [*(yield from together(each.take_ranges(starts, lengths) for each in arrays))]
        offsets, codes = ragged.offsets_of(lengths).astype(np.uint32), np.arange(len(codes), dtype=np.uint32)
    places, people, *_ = *(address_of(each) for each in columns if each is not None), 0
    chosen = address_of(offsets), address_of(codes), len(codes)
    kernels.mark_postings(*chosen, places, *span, people, address_of(out))


def _around(span: Span, starts: Positions, ends: Positions, fences: Positions) -> tuple[Positions, Positions]:
    """The start and length of what to fetch of each code's places, so as to have those in the span."""
    starts, ends = starts.astype(np.int64), ends.astype(np.int64)
    for code in np.flatnonzero(ends - starts > 2 * _FENCE).tolist():
        first, after = -(-starts[code] // _FENCE), -(-ends[code] // _FENCE)
        low, high = first + fences[first:after].searchsorted(span)
        starts[code], ends[code] = max(starts[code], (low - 1) * _FENCE), min(ends[code], high * _FENCE)
    return starts, ends - starts
