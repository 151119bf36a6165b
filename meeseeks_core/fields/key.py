"""What IDs, email addresses and phone numbers share: each is a key by which a person can be found."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from meeseeks_core.common.folding import contain_any, fold, fold_all, trimmed, visible
from meeseeks_core.common.forking import require_polars
from meeseeks_core.fields.base import (
    Context,
    Flagged,
    Kind,
    Matcher,
    PartMatcher,
    Problems,
    read_texts,
    text_series,
)
from meeseeks_core.index import fingerprints, ragged, roaring, rowsets, texts
from meeseeks_core.index.fingerprints import Fingerprints
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.query.tree import Condition
from meeseeks_core.spec import Spec
from meeseeks_core.storage.arrays import Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task, done

Spelling = Callable[[pl.Series], pl.Series] | None  # how a file format normalises email addresses further


@dataclass(frozen=True)
class HasKey(PartMatcher):
    keys: tuple[str, ...]

    @cached_property
    def prints(self) -> Fingerprints:
        return fingerprints.of(text_series(self.keys))

    def match(self, section: Section) -> Task[RowSet]:
        _, rows = yield from fingerprints.find(section, self.prints)
        return rowsets.from_rows(rows, section.rows)


@dataclass(frozen=True)
class Contains(PartMatcher):
    kind: KeyKind
    pieces: tuple[str, ...]

    def match(self, section: Section) -> Task[RowSet]:
        require_polars()
        cells = section.bundle.run_alone(self.kind.take(section, np.arange(section.rows)))
        return done(rowsets.from_mask(self.kind.contain(cells, self.pieces).fill_null(False).to_numpy()))


class KeyKind(Kind):
    ops = frozenset({"in", "contains", "set", "valid"})
    finds_people = True
    personal = True

    @abstractmethod
    def keys(self, entries: pl.Series, spec: Spec) -> pl.Series:
        """The form in which this text is matched."""

    @abstractmethod
    def are_valid(self, keys: pl.Series) -> pl.Series: ...

    @abstractmethod
    def addresses(self, cells: pl.Series, spec: Spec, spelling: Spelling) -> pl.Series:
        """Where a message to each person would go. Null for what is no address, such as "n/a"."""

    def plain_addresses(self, section: Section, spec: Spec) -> Task[tuple[RowSet, RowSet]]:
        """The rows whose only fingerprint is of their address, and the others that may have one."""
        given, valid = yield from roaring.read_many(section, ["set", "valid"])
        return valid, rowsets.difference(given, valid, section.rows)

    def clean(self, texts: pl.Series, spec: Spec) -> pl.Series:
        """Without the invisible characters, which come with copying and pasting."""
        return visible(texts)

    def read(self, cells: pl.Series, context: Context) -> tuple[pl.Series, Problems]:
        given, problems = read_texts(cells)
        cleaned = self.clean(given, context.spec)
        return given if cleaned is given else read_texts(cleaned)[0], problems

    def list_keys(self, entries: pl.Series, spec: Spec) -> pl.Series:
        """What tells a list's entries apart. Any list may hold IDs, and AB-1 is not ab1."""
        keys = self.keys(entries, spec)
        could_be_id = entries.str.contains(r"^[^@\s]*\pL[^@\s]*$").fill_null(False)
        if spec.id_kind == "email" or not could_be_id.any():
            return keys
        is_blurred = could_be_id & ~self.are_valid(keys) & (keys.str.strip_prefix("?") != entries)
        return trimmed(entries).zip_with(is_blurred.fill_null(False), keys)

    def prints(self, entries: pl.Series, spec: Spec) -> Fingerprints:
        """What to look for, to find the people with these entries."""
        return fingerprints.of(self.keys(entries, spec))

    def contain(self, cells: pl.Series, pieces: Sequence[str]) -> pl.Series:
        return contain_any(fold_all(cells), pieces)

    def stored_keys(self, cells: pl.Series, spec: Spec) -> pl.Series:
        return self.keys(cells, spec)

    def write(self, draft: SectionDraft, cells: pl.Series, context: Context) -> None:
        self.write_keys(draft, cells, self.stored_keys(cells, context.spec))

    def write_keys(
        self, draft: SectionDraft, spellings: pl.Series, keys: pl.Series, second_keys: pl.Series | None = None
    ) -> pl.DataFrame:
        roaring.write(draft, "set", ragged.present(keys))
        roaring.write(draft, "valid", self.are_valid(keys).fill_null(False).to_numpy())
        texts.write(draft, "text", spellings)
        hashed = fingerprints.hash_keys(keys)
        fingerprints.write(
            draft, fingerprints.sort(hashed) if second_keys is None else both(keys, second_keys)
        )
        return hashed

    def take(self, section: Section, rows: Positions) -> Task[pl.Series]:
        return texts.take(section, "text", rows)

    def test(self, condition: Condition, context: Context) -> Matcher:
        test = condition.test
        if test.op == "in":
            return HasKey(self.sought(text_series(test.values), context.spec))
        if test.op == "valid":
            return Flagged("valid")
        return Contains(self, tuple(map(fold, self.clean(text_series(test.values), context.spec))))

    def sought(self, values: pl.Series, spec: Spec) -> tuple[str, ...]:
        return tuple(self.keys(values, spec))


def both(keys: pl.Series, second_keys: pl.Series) -> Fingerprints:
    """Of up to two keys for each row."""
    return fingerprints.of(pl.concat([keys, second_keys]), np.tile(np.arange(len(keys)), 2))
