"""A column of lines as small codes into a dictionary. The last code of each stands for "not set"."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from meeseeks_core.common.folding import fold_all
from meeseeks_core.index import fingerprints, ragged, texts
from meeseeks_core.storage.arrays import Array, Positions
from meeseeks_core.storage.bundles import Section, SectionDraft
from meeseeks_core.storage.tasks import Task


class Coding(NamedTuple):
    """Where a section keeps one column."""

    codes: str  # the name of an array, and the start of the names of its others
    dictionary: str
    size: int  # of the dictionary, and so the code of a line that has nothing here
    is_text: bool

    def values(self, section: Section, codes: Positions) -> Task[pl.Series]:
        if len(codes) < self.size // 8:
            wanted, codes = np.unique(codes, return_inverse=True)
        else:
            wanted = np.arange(self.size + 1)
        if self.is_text:
            return (yield from texts.take(section, self.dictionary, wanted))[codes]
        numbers = yield from Array(section, self.dictionary).take(wanted)
        return pl.Series(pa.array(numbers, mask=wanted == self.size))[codes]

    def numbers(self, section: Section) -> Task[NDArray[np.float64]]:
        """What each code stands for. They ascend, but for the last, which is 0."""
        return Array(section, self.dictionary).whole()

    def folded(self, section: Section) -> Task[pl.Series]:
        return texts.folded(section, self.dictionary, self.size)


def encode_texts(column: pl.Series) -> tuple[pl.Series, Positions]:
    spellings, codes = texts.encode(column.drop_nulls())
    return spellings, _with_blanks(codes, ragged.present(column), len(spellings))


def write_texts(draft: SectionDraft, name: str, dictionary: str, spellings: pl.Series) -> Coding:
    texts.write(draft, dictionary, spellings.extend_constant(None, 1))
    draft.add_array(f"{name}.prints", prints_of(spellings))
    return Coding(name, dictionary, len(spellings), is_text=True)


def prints_of(spellings: pl.Series) -> NDArray[np.uint64]:
    """As `kernels.find_codes` reads them."""
    prints = fingerprints.of(fold_all(spellings))
    checks = prints.checks.astype(np.uint64) << 32 | prints.rows.astype(np.uint64)
    return np.column_stack([prints.hashes, checks]).ravel()


def write_numbers(draft: SectionDraft, name: str, numbers: NDArray[np.float64]) -> tuple[Coding, Positions]:
    """NaN is not set."""
    present = ~np.isnan(numbers)
    coded = pa.array(numbers[present]).dictionary_encode()
    distinct, ranks = np.unique(coded.dictionary.to_numpy(), return_inverse=True)
    draft.add_array(f"{name}.numbers", np.append(distinct, 0))
    codes = ranks.astype(np.min_scalar_type(len(distinct))).take(coded.indices.to_numpy())
    coding = Coding(name, f"{name}.numbers", len(distinct), is_text=False)
    return coding, _with_blanks(codes, present, len(distinct))


def _with_blanks(codes: Positions, present: NDArray[np.bool_], size: int) -> Positions:
    if len(codes) == len(present):
        return codes.astype(np.min_scalar_type(size), copy=False)
    filled = np.full(len(present), size, np.min_scalar_type(size))
    filled[present] = codes
    return filled
