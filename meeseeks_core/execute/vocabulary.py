"""All of a field's values across the parts, commonest first."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from meeseeks_core.common.folding import fold_all
from meeseeks_core.index import terms, texts
from meeseeks_core.storage.arrays import Array, Positions
from meeseeks_core.storage.bundles import Section
from meeseeks_core.storage.tasks import Task, together

_SPELLINGS_AT_ONCE = 1 << 19  # bounds the memory that it takes


@dataclass(frozen=True)
class Words:
    """Spellings met so far. It only grows, so that a new part costs only its own dictionary."""

    spellings: pl.Series
    keys: pl.Series
    key_of_spelling: Positions

    def plus(self, dictionaries: Sequence[pl.Series]) -> tuple[Words, list[Positions]]:
        """With these dictionaries' spellings too, and where each of them is."""
        spellings, codes = texts.encode(pl.concat([self.spellings, *dictionaries], rechunk=True))
        _, *places = np.split(codes, np.cumsum([len(self.spellings), *map(len, dictionaries)])[:-1])
        if len(spellings) == len(self.spellings):
            return self, [each.copy() for each in places]
        spellings = pl.Series(spellings.to_arrow())  # a copy, which lets go of the dictionaries' memory
        return Words(spellings, *texts.encode(fold_all(spellings))), [each.copy() for each in places]


_NO_WORDS = Words(pl.Series(dtype=pl.String), pl.Series(dtype=pl.String), np.empty(0, np.uint32))


class RankedValues(NamedTuple):
    """Values, commonest first. Not a frame, whose every step would cost more than a small breakdown does."""

    totals: NDArray[np.int64]
    keys: Positions  # places among the words' keys
    folded: pa.Array
    spellings: pa.Array  # the commonest of each

    def head(self, length: int) -> RankedValues:
        return RankedValues(
            self.totals[:length], self.keys[:length], self.folded[:length], self.spellings[:length]
        )

    def spell(self, keys: Sequence[str]) -> list[str]:
        places = pc.index_in(pa.array(keys, self.folded.type), self.folded)
        return list(self.spellings.take(places).to_pylist())

    def containing(self, piece: str) -> RankedValues:
        places = pc.indices_nonzero(pc.match_substring(self.folded, piece)).to_numpy()
        return RankedValues(*(each.take(places) for each in self))


class Vocabulary:
    """Its totals count dead rows, and a person once in each run, so no audience can have more."""

    def __init__(self, words: Words, sections: dict[str, tuple[Positions, Positions]]) -> None:
        self.words = words
        self.sections = sections  # for each, its codes' places in `words`, and how many people have each
        uses = np.zeros(len(words.spellings), np.int64)
        for places, counts in sections.values():
            np.add.at(uses, places, counts.astype(np.int64))
        columns = {"key": words.key_of_spelling, "spelling": words.spellings, "total": uses}
        table = pl.DataFrame(columns).filter(pl.col("total") > 0)
        if len(words.keys) < len(words.spellings):
            commonest_first = table.sort("total", "spelling", descending=[True, False])
            table = commonest_first.group_by("key").agg(pl.col("spelling").first(), pl.col("total").sum())
        table = table.sort("total", descending=True)
        totals, keys = table["total"].to_numpy(), table["key"].to_numpy()
        self.table = RankedValues(
            totals, keys, words.keys.gather(keys).to_arrow(), table["spelling"].to_arrow()
        )

    def keys_of(self, section: Section) -> NDArray[np.uint32]:
        """Of each of its codes."""
        places, words = self.sections[section.key][0], self.words
        keys = places if len(words.keys) == len(words.spellings) else words.key_of_spelling.take(places)
        return keys.astype(np.uint32, copy=False)

    def size(self) -> int:
        places = sum(places.nbytes + counts.nbytes for places, counts in self.sections.values())
        return places + 2 * int(self.words.spellings.estimated_size()) + 80 * len(self.words.spellings)


def load(name: str, sections: Sequence[Section]) -> Vocabulary:
    """`name` is the same for a field from one write to the next. There must be a section."""
    cache, wanted = sections[0].cache, {section.key for section in sections}
    known: Vocabulary | None = cache.get(name)
    if known is None or known.sections.keys() != wanted:
        with cache.heavy_work:  # so that threads which need the same one do not all build it
            known = cache.get(name)
            if known is None or known.sections.keys() != wanted:
                known = sections[0].bundle.run_alone(_extend(known, sections))
                cache.put(name, known, known.size())
    return known


def _extend(known: Vocabulary | None, sections: Sequence[Section]) -> Task[Vocabulary]:
    if known and 2 * len(known.table.keys) < len(known.words.keys):
        known = None  # most of its words have gone
    kept = {each.key: known.sections[each.key] for each in sections if known and each.key in known.sections}
    new = [section for section in sections if section.key not in kept]
    words = known.words if known else _NO_WORDS
    while new:
        # Each step goes through the known words again, so it takes at least as many new ones.
        sizes = np.cumsum([Array(section, "counts").length for section in new])
        step = int(sizes.searchsorted(max(len(words.spellings), _SPELLINGS_AT_ONCE))) + 1
        some, new = new[:step], new[step:]
        words, places = words.plus((yield from together(map(terms.spellings, some))))
        counts = yield from together(Array(section, "counts").whole() for section in some)
        kept |= {each.key: pair for each, pair in zip(some, zip(places, counts, strict=True), strict=True)}
    return Vocabulary(words, kept)
