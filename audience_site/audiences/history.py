"""How audiences have changed: their sizes by day, and the difference that each version made."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from difflib import SequenceMatcher

import meeseeks_core as mc
from audience_site.audiences.clauses import Clause, Group
from audience_site.audiences.draft import draft_of
from audience_site.audiences.models import Audience, DailySize, Version
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.audiences.sentence import Wording
from audience_site.datasets.models import Dataset

Sizes = dict[date, int]


def current_sizes(
    snapshot: mc.Snapshot, catalog: AudienceCatalog, audiences: Sequence[Audience]
) -> dict[Audience, int | str]:
    """Each one's size, or the reason why it has none. One broken audience does not stop the rest."""
    sizes, problems = catalog.ask_each(audiences, snapshot.count_many)
    return {**problems, **sizes}


def record_sizes(dataset: Dataset) -> None:
    catalog = AudienceCatalog(dataset)
    with dataset.open().snapshot() as snapshot:
        sizes = current_sizes(snapshot, catalog, catalog.unarchived)
        rows = [
            DailySize(audience=each, day=snapshot.today, size=n)
            for each, n in sizes.items()
            if isinstance(n, int)
        ]
    DailySize.objects.bulk_create(
        rows, update_conflicts=True, update_fields=["size"], unique_fields=["audience", "day"]
    )


def sizes_before(today: date, days: int, audiences: Sequence[Audience]) -> dict[int, Sizes]:
    rows = DailySize.objects.filter(audience__in=audiences, day__gte=today - timedelta(days), day__lt=today)
    sizes: dict[int, Sizes] = defaultdict(dict)
    for audience_id, day, size in rows.values_list("audience", "day", "size"):
        sizes[audience_id][day] = size
    return sizes


@dataclass(frozen=True)
class OutlineEntry:
    indent: str
    words: str
    change: str = ""  # "added" or "removed"


Outline = list[tuple[str, str, object]]  # indent, words, and what the words may have abridged


def difference(old: Version | None, new: Version, wording: Wording) -> list[OutlineEntry]:
    before, after = _outline(old.query, wording) if old else [], _outline(new.query, wording)
    lines = []
    for verdict, start, end, new_start, new_end in SequenceMatcher(None, before, after, False).get_opcodes():
        if verdict != "equal":
            lines += [OutlineEntry(indent, words, "removed") for indent, words, _ in before[start:end]]
        change = "added" if old and verdict != "equal" else ""
        lines += [OutlineEntry(indent, words, change) for indent, words, _ in after[new_start:new_end]]
    return lines


def _outline(query: mc.Query, wording: Wording) -> Outline:
    draft = draft_of(query, wording.spec)
    outline: Outline = [("", f"Include people who match {draft.include.mode} of", None)]
    outline += _outline_inside(draft.include, wording, 1)
    if draft.exclude.clauses:
        outline += [
            ("", "Exclude people who match any of", None),
            *_outline_inside(draft.exclude, wording, 1),
        ]
    return outline


def _outline_inside(group: Group, wording: Wording, depth: int) -> Iterator[tuple[str, str, object]]:
    for clause in group.clauses:
        yield "    " * depth, _words(clause, wording), None if isinstance(clause, Group) else clause.query()
        if isinstance(clause, Group):
            yield from _outline_inside(clause, wording, depth + 1)


def _words(clause: Clause, wording: Wording) -> str:
    return wording.line(clause) + (" (switched off)" if clause.off else "")
