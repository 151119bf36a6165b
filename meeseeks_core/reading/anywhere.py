"""Matching a list's entries against the ID and every email and phone field, whatever it was saved on.

A list of phones comes here too, where each person's national number is read in their own country.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.execute import lists
from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields import dialling
from meeseeks_core.fields.email import email_addresses
from meeseeks_core.fields.identity import IDENTITY
from meeseeks_core.fields.key import Spelling
from meeseeks_core.index import fingerprints, rowsets, texts
from meeseeks_core.index.fingerprints import Fingerprints
from meeseeks_core.planner.context import RowsByPart
from meeseeks_core.query.tree import InList
from meeseeks_core.reading.addresses import Addresses, key_fields
from meeseeks_core.reading.view import View
from meeseeks_core.spec import ID, Field
from meeseeks_core.storage.arrays import Array, Positions
from meeseeks_core.storage.bundles import Section

Pairs = tuple[Positions, Positions]  # entries, and the row that each matches

_NO_PAIRS = np.empty(0, np.uint32), np.empty(0, np.uint32)


class PieceEntries:
    """One piece of a list. What it matches in a part never changes, so it is worked out once."""

    def __init__(self, view: View, clause: InList, section: Section, spelling: Spelling) -> None:
        self._view, self._section, self._spelling = view, section, spelling
        self._anywhere, self._saved_on = (
            clause.anywhere,
            view.spec.field(view.manifest.list(clause.name).match_on),
        )
        self._reading = (section.key, view.spec.id_kind, view.spec.country)
        self._made: dict[object, Fingerprints] = {}  # the cache may be too small for them

    @cached_property
    def texts(self) -> pl.Series:
        return self.texts_at(np.arange(self._section.rows))

    def texts_at(self, places: Positions) -> pl.Series:
        return self._view.run(texts.take(self._section, "text", places))

    def holding(self, wanted: Fingerprints) -> NDArray[np.bool_]:
        held = np.zeros(self._section.rows, bool)
        held[self._view.run(fingerprints.find(self._section, wanted))[1]] = True
        return held

    @cached_property
    def numbers(self) -> pl.DataFrame:
        key = ("numbers", self._section.key)
        return self._view.cache.remembered(
            key, lambda: dialling.numbers_in(self.texts), lambda all: 40 * len(all)
        )

    def pairs(self, part: PartReader) -> Pairs:
        spec = self._view.spec
        fields = key_fields(spec) if self._anywhere else [self._saved_on]

        def search() -> Pairs:
            found = [_NO_PAIRS, *(pairs for field in fields for pairs in self._search(part, field))]
            entries, rows = (np.concatenate(each).astype(np.uint32) for each in zip(*found, strict=True))
            return entries, rows

        key = (self._anywhere, self._reading, self._spelling, part.part.token, spec.country_field, *fields)
        return self._view.cache.remembered(key, search, lambda pairs: 8 * len(pairs[0]))

    def _search(self, part: PartReader, field: Field) -> Iterator[Pairs]:
        view = self._view
        if (keyed := view.run(part.section(field))) is None:
            return
        saved = view.run(fingerprints.read(self._section))  # all that is left of an erased person's entry
        yield view.run(fingerprints.find(keyed, saved))
        if field.kind == "phone":
            yield from self._phones(part, keyed)
        elif self._anywhere:
            yield from self._ids_and_emails(part, field, keyed, saved)

    def _ids_and_emails(
        self, part: PartReader, field: Field, keyed: Section, saved: Fingerprints
    ) -> Iterator[Pairs]:
        view = self._view
        if field is ID and self._saved_on is not ID:
            ids = self._prints("ids", lambda: fingerprints.of(IDENTITY.keys(self.texts, view.spec)))
            yield view.run(fingerprints.find(keyed, ids))
        addresses = Addresses(view, part, field, self._spelling)
        yield fingerprints.pair(saved, addresses.others)
        yield addresses.find(self._prints(("emails", self._spelling), self._emails))

    def _emails(self) -> Fingerprints:
        """Of the entries whose address is not their saved key."""
        addresses = email_addresses(self.texts, self._spelling)
        prints, saved = fingerprints.of(addresses), self._view.run(fingerprints.read(self._section))
        return prints.only(prints.hashes != saved.hashes[prints.rows])

    def _phones(self, part: PartReader, keyed: Section) -> Iterator[Pairs]:
        if not len(self.numbers):
            return
        view, spec = self._view, self._view.spec
        yield self._dialled(keyed, dialling.abroad if self._anywhere else dialling.as_written)
        if spec.country:
            yield from self._in_country(keyed, spec.country)
        if spec.country_field:
            names = view.run(part.take(spec.country_field, np.arange(keyed.rows)))
            own = dialling.own_countries(names, spec.country)
            for country in set(own.drop_nulls().unique()) - {spec.country}:
                for entries, rows in self._in_country(keyed, country):
                    theirs = own.gather(rows).eq_missing(country).to_numpy()
                    yield entries[theirs], rows[theirs]

    def _in_country(self, keyed: Section, country: str) -> Iterator[Pairs]:
        yield self._dialled(keyed, dialling.at_home, country)
        if not self._anywhere:
            return
        entries, rows = self._dialled(keyed, dialling.without_plus, country)
        if len(rows):
            distinct, places = np.unique(rows, return_inverse=True)
            written = self._view.run(texts.take(keyed, "text", distinct))
            unmarked = written.str.contains(r"^[^+\d]*[1-9]").to_numpy()[places]
            yield entries[unmarked], rows[unmarked]

    def _dialled(self, keyed: Section, way: Callable[..., pl.DataFrame], *country: str) -> Pairs:
        def read() -> Fingerprints:
            keys = way(self.numbers, *country)
            return fingerprints.of(keys["key"], keys["row"].to_numpy())

        return self._view.run(fingerprints.find(keyed, self._prints((way, country), read)))

    def _prints(self, name: object, make: Callable[[], Fingerprints]) -> Fingerprints:
        if name not in self._made:
            self._made[name] = self._view.cache.remembered(
                (name, self._reading), make, lambda made: made.nbytes
            )
        return self._made[name]


def pieces(view: View, clause: InList, spelling: Spelling) -> list[tuple[PieceEntries, NDArray[np.bool_]]]:
    """Each piece, and which of its entries are on the list: added there, and not mentioned since."""
    stored = view.manifest.list(clause.name)
    sections = [view.run(view.version.bundles[each.token].section(lists.ENTRIES)) for each in stored.pieces]
    result = []
    for place, section in enumerate(sections):
        current = view.run(Array(section, "present").whole()).copy()
        for later in sections[place + 1 :]:
            current[_mentioned(view, section, later)] = False
        result.append((PieceEntries(view, clause, section, spelling), current))
    return result


def members(view: View, clause: InList, spelling: Spelling) -> RowsByPart:
    """They may include dead rows."""
    listed, result = pieces(view, clause, spelling), {}
    for part in view.parts:
        found = [(current, *entries.pairs(part)) for entries, current in listed]
        matched = np.concatenate([_NO_PAIRS[1], *(rows[current[places]] for current, places, rows in found)])
        result[part.part.token] = rowsets.from_rows(matched, part.part.rows)
    return result


def unmatched(view: View, clause: InList, wanted: Fingerprints | None = None) -> pl.Series:
    """The entries, or the wanted ones, that are nobody in the dataset now, but for those of erased people."""
    found = [pl.Series(dtype=pl.String)]
    for entries, lonely in pieces(view, clause, None):
        if wanted is not None:
            lonely &= entries.holding(wanted)
        for part in view.parts if lonely.any() else ():
            places, rows = entries.pairs(part)
            lonely[places[~view.run(part.dead()).holds(rows)]] = False
        if lonely.any():
            found.append(entries.texts_at(np.flatnonzero(lonely)).drop_nulls())
    return pl.concat(found)


def _mentioned(view: View, section: Section, later: Section) -> Positions:
    def search() -> Positions:
        return view.run(fingerprints.find(section, view.run(fingerprints.read(later))))[1]

    return view.cache.remembered(("mentioned", section.key, later.key), search, lambda rows: rows.nbytes)
