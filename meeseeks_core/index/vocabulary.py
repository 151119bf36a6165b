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

# For each section, by its key: its codes' places among the words, and how many people have each.
Sections = dict[str, tuple[Positions, Positions]]

_SPELLINGS_AT_ONCE = 1 << 19  # bounds the memory that it takes
_FEW = 8  # times fewer texts than are known are quicker to look for than to encode with them


@dataclass(frozen=True)
class Words:
    """Spellings met so far. It only grows, so that a new part costs only its own dictionary."""

    spellings: pa.Array
    keys: pa.Array  # the same array, while every spelling is folded
    key_of_spelling: Positions

    def plus(self, dictionaries: Sequence[pl.Series]) -> tuple[Words, Sequence[Positions]]:
        """With these dictionaries' spellings too, and where each of them is."""
        spellings, found = _joined(self.spellings, pl.concat(dictionaries))
        places = [each.copy() for each in np.split(found, np.cumsum(list(map(len, dictionaries)))[:-1])]
        if spellings is self.spellings:
            return self, places
        keys, new = _joined(self.keys, fold_all(pl.Series(spellings[len(self.spellings) :])))
        keys = spellings if keys.equals(spellings) else keys
        return Words(spellings, keys, np.concatenate([self.key_of_spelling, new])), places

    def commonest(self, uses: NDArray[np.int64]) -> Positions:
        """For each key, the place of its most used spelling."""
        keys, best = self.key_of_spelling, np.empty(len(self.keys), np.int64)
        best[keys] = np.arange(len(keys))
        rivals = np.flatnonzero(np.bincount(keys).take(keys) > 1)
        columns = {"key": keys[rivals], "uses": uses[rivals], "spelling": self.spellings.take(rivals)}
        ranked = pl.DataFrame(columns | {"place": rivals}).sort("uses", "spelling", descending=[True, False])
        winners = ranked.unique("key", keep="first")
        best[winners["key"].to_numpy()] = winners["place"].to_numpy()
        return best


def _joined(known: pa.Array, given: pl.Series) -> tuple[pa.Array, NDArray[np.uint32]]:
    """The known texts followed by the new ones, and the place among them of each that was given."""
    met = np.arange(len(known))
    if len(given) * _FEW < len(known):
        met = pc.indices_nonzero(pc.is_in(known, given.to_arrow())).to_numpy().astype(np.int64)
    distinct, codes = texts.encode(pl.concat([pl.Series(known.take(met)), given], rechunk=True))
    new = distinct[len(met) :].to_arrow()
    places = np.concatenate([met, len(known) + np.arange(len(new))]).astype(np.uint32)
    return pa.concat_arrays([known, new]) if len(new) else known, places.take(codes[len(met) :])


_NO_TEXTS = pa.nulls(0, pa.large_string())  # `pa.array` would import pandas, wherever that is installed
_NO_WORDS = Words(_NO_TEXTS, _NO_TEXTS, np.empty(0, np.uint32))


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

    def __init__(self, words: Words, sections: Sections, earlier: Vocabulary | None) -> None:
        """It starts from an earlier one's sums and order, which a small write leaves nearly right."""
        self.words, self.sections = words, sections
        self._uses = self._sum_uses(earlier)  # of each spelling
        totals, has_rivals = self._uses, len(words.keys) < len(words.spellings)
        if has_rivals:
            totals = np.bincount(words.key_of_spelling, self._uses).astype(np.int64)
        order = np.arange(len(totals))
        if earlier:
            order[: len(earlier._order)] = earlier._order
        self._order: Positions = order.take(np.argsort(-totals.take(order), kind="stable"))
        keys = self._order[: np.count_nonzero(totals)]
        spellings = folded = words.keys.take(keys)
        if words.spellings is not words.keys:
            spellings = words.spellings.take(words.commonest(self._uses).take(keys) if has_rivals else keys)
        self.table = RankedValues(totals.take(keys), keys, folded, spellings)

    def keys_of(self, section: Section) -> NDArray[np.uint32]:
        """Of each of its codes."""
        places, words = self.sections[section.key][0], self.words
        keys = places if len(words.keys) == len(words.spellings) else words.key_of_spelling.take(places)
        return keys.astype(np.uint32, copy=False)

    def size(self) -> int:
        places = sum(places.nbytes + counts.nbytes for places, counts in self.sections.values())
        copies = 2 if self.words.spellings is self.words.keys else 4
        return int(places + copies * self.words.spellings.nbytes + 28 * len(self.words.spellings))

    def _sum_uses(self, earlier: Vocabulary | None) -> NDArray[np.int64]:
        uses, before = np.zeros(len(self.words.spellings), np.int64), earlier.sections if earlier else {}
        if earlier:
            uses[: len(earlier._uses)] = earlier._uses
        for key in before.keys() ^ self.sections.keys():
            places, counts = before.get(key) or self.sections[key]
            np.add.at(uses, places, counts.astype(np.int64) * (-1 if key in before else 1))
        return uses


def load(name: str, sections: Sequence[Section]) -> Vocabulary:
    """`name` is the same for a field from one write to the next. There must be a section."""
    cache, wanted = sections[0].cache, {section.key for section in sections}
    known: Vocabulary | None = cache.get(name)
    if known is None or known.sections.keys() != wanted:
        with cache.heavy_work:  # so that threads which need the same one do not all build it
            known = cache.get(name)
            if known is None or known.sections.keys() != wanted:
                known = sections[0].bundle.run_alone(_extend(known, sections))
                cache.put_costly(name, known, known.size())
    return known


def folded(name: str, sections: Sequence[Section]) -> Task[list[pl.Series]]:
    """At least these sections' keys. A vocabulary that is loaded has each once, however many parts do."""
    known: Vocabulary | None = sections[0].cache.get(name)
    others = [section for section in sections if not (known and section.key in known.sections)]
    if known and len(sections) - len(others) > 1:
        return [pl.Series(known.words.keys), *(yield from together(map(terms.folded_spellings, others)))]
    return (yield from together(map(terms.folded_spellings, sections)))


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
    return Vocabulary(words, kept, known)
