"""Reading a list's file, and looking at its entries. A never-export list matches on every field."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.audiences import rules
from audience_site.datasets.models import Dataset
from audience_site.platform.errors import Forbidden
from meeseeks_core import limits, sources

EXAMPLES = 10
UNMATCHED_SHOWN = 1_000


@dataclass(frozen=True)
class Loss:
    """What a replacement would take off a list."""

    list: mc.ListInfo
    count: int
    examples: Sequence[str]
    finds_nobody: bool  # the new entries, if there are any

    @property
    def is_drastic(self) -> bool:
        return bool(self.count) and (self.finds_nobody or self.count > max(self.list.size / 2, EXAMPLES))

    def __str__(self) -> str:
        problem = "Nothing in the new list matches anyone. " if self.finds_nobody else ""
        return (
            f'{problem}Entries that would come off "{self.list.name}": {self.count:,} of {self.list.size:,}.'
        )


def is_never_export(dataset: Dataset, stored: mc.ListInfo | None) -> bool:
    return stored is not None and stored.id in rules.never_export_lists(dataset)


def read(
    dataset: Dataset,
    stored: mc.ListInfo | None,
    file: Path | bytes,
    columns: Sequence[str],
    match_on: str | None,
    max_bytes: int = limits.FILE_BYTES,
) -> sources.Entries:
    with dataset.open().snapshot() as snapshot:
        return sources.read_entries(
            file,
            columns=columns,
            match_on=match_on or ((stored.match_on or "id") if stored else None),
            anywhere=is_never_export(dataset, stored),
            people=snapshot,
            max_bytes=max_bytes,
        )


def loss(dataset: Dataset, stored: mc.ListInfo, entries: pl.Series, match_on: str | None = None) -> Loss:
    if is_never_export(dataset, stored):
        return Loss(stored, 0, [], False)
    db = dataset.open()
    staying = db.remove_from_list(stored.id, entries, dry_run=True)
    with db.snapshot() as snapshot:
        examples = snapshot.entries_besides(stored.id, entries).head(EXAMPLES).sort().to_list()
        finds_nobody = snapshot.match(match_on, entries).is_empty() if match_on else not staying.matched
    return Loss(stored, stored.size - staying.changed, examples, finds_nobody)


def may_see_unmatched(user: User | None, dataset: Dataset, stored: mc.ListInfo) -> bool:
    return user is None or user.is_admin or not is_never_export(dataset, stored)


def unmatched(user: User | None, dataset: Dataset, stored: mc.ListInfo) -> pl.Series:
    if not may_see_unmatched(user, dataset, stored):
        raise Forbidden(f'"{stored.name}" is a never-export list, so only an admin can see its entries.')
    with dataset.open().snapshot() as snapshot:
        return snapshot.unmatched(stored.id, anywhere=is_never_export(dataset, stored)).sort()


def unmatched_among(dataset: Dataset, stored: mc.ListInfo, entries: pl.Series) -> pl.Series:
    with dataset.open().snapshot() as snapshot:
        return snapshot.unmatched(stored.id, anywhere=is_never_export(dataset, stored), among=entries).sort()


def notes_on(dataset: Dataset, stored: mc.ListInfo, unmatched: pl.Series) -> list[str]:
    if unmatched.is_empty() or is_never_export(dataset, stored):
        return []
    with dataset.open().snapshot() as snapshot:
        elsewhere = len(unmatched) - len(snapshot.unmatched(stored.id, anywhere=True, among=unmatched))
    note = (
        f"Entries that are someone by another field: {elsewhere:,}. This list matches on "
        f"{stored.match_on or 'the ID'} alone, unless it is marked never-export."
    )
    return [note] if elsewhere > 0 else []
