"""How a part stores an events field: each column by person, and again by time for matching a window.

A line's mark holds the flags in `kernels.codes`, and above them how many lines of its order are before it.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.common import memory
from meeseeks_core.fields import moments
from meeseeks_core.fields.base import OLDEST
from meeseeks_core.fields.events import coding, orders
from meeseeks_core.fields.events.cells import complete
from meeseeks_core.fields.events.coding import Coding
from meeseeks_core.index import ragged, ranges, roaring, terms, texts, timeline
from meeseeks_core.kernels import KEYED, LEAD_SHIFT, OWN_TIME, PURCHASE
from meeseeks_core.spec import Field
from meeseeks_core.storage.arrays import Array, Positions, spread
from meeseeks_core.storage.bundles import Section, SectionDraft, narrow, offsets_from
from meeseeks_core.storage.metadata import Key
from meeseeks_core.storage.tasks import Task, together

ORIGIN = Key[int]("origin")  # the second of the first order, from which the others are counted
CODINGS = Key[dict[str, tuple[str, str, int, bool]]]("codings")  # of the value, amount and properties

_SCANNED_SIZE = 255  # up to here a code is one byte, and scanning a window is as quick as postings
_MANY_LINES = 1 << 20


def write(draft: SectionDraft, lines: pl.DataFrame, rows: NDArray[np.uint32], field: Field) -> None:
    _write_timeline(draft, *_write_by_person(draft, lines, rows, field))
    if len(lines) > _MANY_LINES:
        memory.return_freed()


def _write_by_person(
    draft: SectionDraft, lines: pl.DataFrame, rows: NDArray[np.uint32], field: Field
) -> tuple[Positions, Positions, Positions, dict[Coding, Positions]]:
    """Returns what the timeline is made from."""
    arranged = orders.arrange(lines, rows, field.refunds)
    rows = rows.take(arranged.lines)
    draft.add_offsets("ends", rows)
    seconds = _write_times(draft, arranged.times)
    has_own_time = _write_own_times(draft, lines["time"].to_numpy().take(arranged.lines), arranged, rows)
    flags = arranged.is_purchase * np.uint8(PURCHASE) | arranged.is_keyed * np.uint8(KEYED)
    marks = narrow(arranged.leads << LEAD_SHIFT | flags | has_own_time * np.uint8(OWN_TIME))
    draft.add_array(terms.MARKS, marks)
    if len(keyed := np.flatnonzero(arranged.is_keyed & (arranged.leads == 0))):
        draft.add_offsets("keyed", rows.take(keyed))
        texts.write(draft, "keys", lines["key"].gather(arranged.lines.take(keyed)))
    _write_buyers(draft, rows[arranged.is_purchase], arranged.times[arranged.is_purchase])
    columns = _write_columns(draft, lines, arranged, rows)
    return seconds, rows << 1 | arranged.is_purchase, marks, columns


def is_outdated(section: Section) -> bool:
    """Whether it is from before keys and refunds. `take` can read it, but nothing else can."""
    return CODINGS not in section.metadata


def has_keys(section: Section) -> bool:
    return any(run.has_array("keyed") for run in section.runs)


def coding_of(section: Section, name: str) -> Coding | None:
    """`None` if no line here has this part."""
    found = section.metadata[CODINGS].get(name)
    return Coding(*found) if found else None


def take(section: Section, rows: Positions, field: Field) -> Task[tuple[pl.DataFrame, Positions]]:
    """Of one run: these rows' lines end to end, and how many each row has."""
    if is_outdated(section):
        return (yield from _take_outdated(section, rows, field))
    codings = {name: Coding(*each) for name, each in section.metadata[CODINGS].items()}
    names = ["times", terms.MARKS, *(each.codes for each in codings.values())]
    (stamps, marks, *codes), lengths = yield from ragged.take_many(section, names, "ends", rows)
    tasks = [each.values(section, own) for each, own in zip(codings.values(), codes, strict=True)]
    tasks += [_take_times(section, rows, stamps, marks), _take_keys(section, rows, marks)]
    columns = dict(zip([*codings, "time", "key"], (yield from together(tasks)), strict=True))
    return complete(pl.DataFrame(columns), field), lengths


def ends_before(run: Section, rows: Positions, lines: pl.DataFrame, owners: Positions) -> Task[bool]:
    """Whether these rows have no order at or after one of their new lines, nor with the key of one.

    `owners` are places among the rows. It reads only each row's last line and, if need be, its keys.
    """
    starts, ends = yield from ragged.bounds(Array(run, "ends"), rows)
    has_lines, last = starts < ends, np.full(len(rows), -moments.END)
    last[has_lines] = moments_of(run, (yield from Array(run, "times").take(ends[has_lines] - 1)))
    if (lines["time"].to_numpy() // moments.SECOND <= last[owners] // moments.SECOND).any():
        return False
    if not (lines["key"].count() and has_keys(run)):
        return True
    keys, lengths = yield from _keys_of_orders(run, rows)
    stored = pl.DataFrame({"key": keys, "owner": ragged.owners(lengths)})
    return stored.join(lines.select("key", owner=owners.astype(np.uint32)), stored.columns, "semi").is_empty()


def moments_of(section: Section, stamps: Positions) -> NDArray[np.int64]:
    """A stamp is twice the seconds since the section's origin, plus 1 for a bare day."""
    wide = stamps.astype(np.int64)
    times: NDArray[np.int64] = ((wide >> 1) + section.metadata[ORIGIN]) * moments.SECOND + (wide & 1)
    return times


def _write_times(draft: SectionDraft, times: NDArray[np.int64]) -> Positions:
    draft.metadata[OLDEST] = int(times.min())
    draft.metadata[ORIGIN] = origin = draft.metadata[OLDEST] // moments.SECOND
    stamps = narrow((times // moments.SECOND - origin) << 1 | times & 1)
    draft.add_array("times", stamps)
    return stamps >> 1


def _write_own_times(
    draft: SectionDraft, times: NDArray[np.int64], arranged: orders.Arranged, rows: Positions
) -> NDArray[np.bool_]:
    """Those that are not their order's."""
    moments.note_forms(draft, pl.Series(times))
    differs: NDArray[np.bool_] = times != arranged.times
    if differs.any():
        draft.add_offsets("own_times.ends", rows[differs])
        draft.add_array("own_times", times[differs])
    return differs


def _write_buyers(draft: SectionDraft, rows: Positions, times: NDArray[np.int64]) -> None:
    offsets = offsets_from(rows, draft.rows).astype(np.int64)
    present, times = np.diff(offsets) > 0, np.append(times, 0)
    roaring.write(draft, "set", present)
    ranges.write(draft, "first", times.take(offsets[:-1]), present)
    ranges.write(draft, "last", times.take(offsets[1:] - 1), present)


def _write_columns(
    draft: SectionDraft, lines: pl.DataFrame, arranged: orders.Arranged, rows: NDArray[np.uint32]
) -> dict[Coding, Positions]:
    columns = {"value": _write_values(draft, lines["value"], arranged, rows)}
    if lines["amount"].count():
        columns["amount"] = coding.write_numbers(draft, "amount", arranged.amounts)
    for number, column in enumerate(lines.drop("value", "time", "amount", "key")):
        name = f"property{number}"
        if column.count() and column.dtype == pl.String:
            spellings, codes = coding.encode_texts(column)
            stored = coding.write_texts(draft, name, f"{name}.spellings", spellings)
            columns[column.name] = stored, codes.take(arranged.lines)
        elif column.count():
            columns[column.name] = coding.write_numbers(draft, name, column.to_numpy().take(arranged.lines))
    draft.metadata[CODINGS] = {name: (*stored,) for name, (stored, _) in columns.items()}
    for stored, codes in columns.values():
        draft.add_array(stored.codes, codes)
    return dict(columns.values())


def _write_values(
    draft: SectionDraft, values: pl.Series, arranged: orders.Arranged, rows: NDArray[np.uint32]
) -> tuple[Coding, Positions]:
    """Under the names that tags have, so that what people bought is matched and counted as tags are."""
    spellings, codes = coding.encode_texts(values)
    codes = codes.take(arranged.lines)
    bought = arranged.is_purchase & (codes < len(spellings))
    terms.write_postings(draft, terms.Coded.spelled(spellings, codes[bought], rows[bought]))
    return coding.write_texts(draft, "codes", "spellings", spellings), codes


def _write_timeline(
    draft: SectionDraft,
    seconds: Positions,
    people: Positions,
    marks: Positions,
    columns: dict[Coding, Positions],
) -> None:
    order = timeline.stable_order(seconds)
    people = people.take(order)
    timeline.write_seconds(draft, seconds.take(order))
    draft.add_array(timeline.PREFIX + timeline.PEOPLE, people)
    draft.add_array(timeline.PREFIX + terms.MARKS, marks.take(order))
    for stored, codes in columns.items():
        if stored.codes == "codes" or (stored.is_text and stored.size > _SCANNED_SIZE):
            timeline.write_postings(draft, stored.codes, codes.take(order), stored.size, people)
        else:
            draft.add_array(timeline.PREFIX + stored.codes, codes.take(order))


def _take_times(section: Section, rows: Positions, stamps: Positions, marks: Positions) -> Task[pl.Series]:
    times = moments_of(section, stamps)
    if (differs := marks & OWN_TIME > 0).any():
        times[differs], _ = yield from ragged.take(section, "own_times", "own_times.ends", rows)
    return pl.Series(times)


def _take_keys(section: Section, rows: Positions, marks: Positions) -> Task[pl.Series]:
    if not (is_keyed := marks & KEYED > 0).any():
        return pl.Series(dtype=pl.String).clear(len(marks))
    keys, _ = yield from _keys_of_orders(section, rows)
    places = (is_keyed & (marks >> LEAD_SHIFT == 0)).cumsum() - 1
    return keys.extend_constant(None, 1)[np.where(is_keyed, places, len(keys))]


def _keys_of_orders(section: Section, rows: Positions) -> Task[tuple[pl.Series, Positions]]:
    """End to end, and how many each row has."""
    starts, ends = yield from ragged.bounds(Array(section, "keyed"), rows)
    return (yield from texts.take(section, "keys", spread(starts, ends))), ends - starts


def _take_outdated(section: Section, rows: Positions, field: Field) -> Task[tuple[pl.DataFrame, Positions]]:
    names = [name for name in ("codes", "times", "amounts") if section.has_array(name)]
    (codes, stamps, *amounts), lengths = yield from ragged.take_many(section, names, "ends", rows)
    columns = {"value": (yield from terms.spell(section, codes)), "time": moments_of(section, stamps)}
    if amounts:
        columns["amount"] = pl.Series(amounts[0]).fill_nan(None)
    return complete(pl.DataFrame(columns), field), lengths
