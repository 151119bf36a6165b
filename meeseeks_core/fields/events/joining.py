"""A part's runs of events as one section, so that what reads people's histories need not know of runs.

In each run a person's orders come after those in the runs before, so their lines are joined end to end.
Nothing is read until an array is wanted. The timeline, and the ranges of first and last, stay in the runs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core import kernels
from meeseeks_core.common.forking import require_polars
from meeseeks_core.fields import moments
from meeseeks_core.fields.events import coding
from meeseeks_core.fields.events.coding import Coding
from meeseeks_core.fields.events.storage import CODINGS, ORIGIN, coding_of
from meeseeks_core.index import terms, texts, timeline
from meeseeks_core.kernels import address_of
from meeseeks_core.storage.arrays import Array
from meeseeks_core.storage.bundles import Bundle, Section
from meeseeks_core.storage.metadata import ArrayKey
from meeseeks_core.storage.tasks import Task, together

# A run's array, if it has one, and what becomes of its items: a table to look them up in, or a number to add.
Source = tuple[str | None, NDArray[np.uint32] | int]


def join(bundle: Bundle, runs: Sequence[Section]) -> Section:
    """The bundle stores nothing. It names the joined arrays in the caches."""
    joined = Section(bundle, runs[0].name, runs[0].rows, {}, runs)
    lines = sum(Array(run, terms.MARKS).length for run in runs)
    joined.metadata[ORIGIN] = origin = min(run.metadata[ORIGIN] for run in runs)
    last = max(run.metadata[ORIGIN] + run.metadata[timeline.LAST_SECOND] for run in runs) - origin
    joined.metadata[timeline.LAST_SECOND], joined.metadata[terms.REPEATS] = last, True
    moments.note_forms_of(joined, runs)
    _derive(joined, "ends", np.uint32, joined.rows + 1, partial(_offsets, runs))
    stamps: list[Source] = [("times", 2 * (run.metadata[ORIGIN] - origin)) for run in runs]
    marks = np.result_type(*(Array(run, terms.MARKS).dtype for run in runs))
    for name, dtype, sources in (
        ("times", np.min_scalar_type(2 * last + 1), stamps),
        (terms.MARKS, marks, [(terms.MARKS, 0)] * len(runs)),
    ):
        _derive(joined, name, dtype, lines, partial(_splice, runs, sources, dtype))
    names = dict.fromkeys(name for run in runs for name in run.metadata[CODINGS])
    columns = {name: _Column(runs, name, number, joined.key) for number, name in enumerate(names)}
    joined.metadata[CODINGS] = {name: (*each.coding,) for name, each in columns.items()}
    for each in columns.values():
        each.add_to(joined, lines)
    return joined


class _Column:
    """Its size must be known before anything is read, so it is that of all the runs' dictionaries.

    The entries that are left over repeat the last one, and no line has their codes.
    """

    def __init__(self, runs: Sequence[Section], name: str, number: int, key: str) -> None:
        self._runs, self._own = runs, [coding_of(run, name) for run in runs]
        self._stored = [(run, each) for run, each in zip(runs, self._own, strict=True) if each]
        size, is_text = sum(each.size for _, each in self._stored), self._stored[0][1].is_text
        # The values keep the names that tags have. Runs may number their properties differently.
        names = ("codes", "spellings") if name == "value" else (f"column{number}", f"dictionary{number}")
        self.coding, self._key = Coding(*names, size, is_text), (key, "entries", name)

    def add_to(self, joined: Section, lines: int) -> None:
        codes, dictionary, size, is_text = self.coding
        _derive(joined, codes, np.min_scalar_type(size), lines, self._codes)
        if is_text:
            about = sum(Array(run, each.dictionary).length for run, each in self._stored)
            _derive(joined, dictionary, np.uint8, about, partial(self._text, 0))
            _derive(joined, f"{dictionary}.ends", np.int64, size + 2, partial(self._text, 1))
            _derive(joined, f"{codes}.prints", np.uint64, 2 * size, self._prints)
        else:
            _derive(joined, dictionary, np.float64, size + 1, self._numbers)
        if dictionary == "spellings":
            _derive(joined, "counts", np.int64, size, self._counts)

    def _entries(self) -> Task[tuple[pl.Series, NDArray[np.uint32]]]:
        """The distinct ones, and the code of each entry of each run."""
        cache = self._runs[0].cache
        known: tuple[pl.Series, NDArray[np.uint32]] | None = cache.get(self._key)
        if known is None:
            require_polars()
            own = (each.values(run, np.arange(each.size)) for run, each in self._stored)
            entries = pl.concat((yield from together(own)), rechunk=True)
            distinct, codes = (
                texts.encode(entries) if self.coding.is_text else np.unique(entries, return_inverse=True)
            )
            known = pl.Series(distinct), codes.astype(np.uint32)
            cache.put(self._key, known, int(entries.estimated_size()) + 20 * len(entries))
        return known

    def _codes(self) -> Task[NDArray[Any]]:
        (_, codes), unset = (yield from self._entries()), np.uint32(self.coding.size)
        tables = np.split(codes, np.cumsum([each.size if each else 0 for each in self._own])[:-1])
        names = [each.codes if each else None for each in self._own]
        sources = [(name, np.append(table, unset)) for name, table in zip(names, tables, strict=True)]
        return (yield from _splice(self._runs, sources, np.min_scalar_type(self.coding.size)))

    def _dictionary(self) -> Task[pl.Series]:
        distinct, _ = yield from self._entries()
        return distinct[np.arange(self.coding.size).clip(max=len(distinct) - 1)]

    def _text(self, which: int) -> Task[NDArray[Any]]:
        return texts.end_to_end((yield from self._dictionary()).extend_constant(None, 1))[which]

    def _numbers(self) -> Task[NDArray[Any]]:
        return np.append((yield from self._dictionary()), 0)

    def _prints(self) -> Task[NDArray[Any]]:
        distinct, _ = yield from self._entries()
        return np.pad(coding.prints_of(distinct), (2 * (self.coding.size - len(distinct)), 0))

    def _counts(self) -> Task[NDArray[Any]]:
        """At most: a person counts in each run that they have the value in."""
        _, codes = yield from self._entries()
        counts = yield from together(Array(run, "counts").whole() for run in self._runs)
        return np.bincount(codes, np.concatenate(counts), self.coding.size).astype(np.int64)


def _derive(
    joined: Section, name: str, dtype: Any, length: int, make: Callable[[], Task[NDArray[Any]]]
) -> None:
    joined.metadata[ArrayKey(name)] = np.dtype(dtype).str, length, False
    joined.derived[name] = make


def _offsets(runs: Sequence[Section]) -> Task[NDArray[np.uint32]]:
    first, *others = yield from together(Array(run, "ends").whole() for run in runs)
    return sum(others, first)


def _splice(runs: Sequence[Section], sources: Sequence[Source], dtype: Any) -> Task[NDArray[Any]]:
    own = yield from together(Array(run, "ends").whole() for run in runs)
    places = sum(own[1:], own[0])
    out = np.empty(places[-1], dtype)
    for run, offsets, (name, change) in zip(runs, own, sources, strict=True):
        array = Array(run, name) if name else None
        # Past the cache, which would otherwise hold each line twice.
        items = None if array is None else array.cached()
        items = (yield from array.fetch()) if array and items is None else items
        column = (0, 0) if items is None else (address_of(items), items.itemsize)
        changes = (0, change) if isinstance(change, int) else (address_of(change), 0)
        target = address_of(places), address_of(out), out.itemsize
        kernels.splice(address_of(offsets), run.rows, *column, *changes, *target)
    return out
