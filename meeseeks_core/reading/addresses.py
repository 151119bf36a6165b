"""People's emails and phones as a file format spells them, and which rows have one in common."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields import key_kind_of
from meeseeks_core.fields.key import Spelling
from meeseeks_core.index import fingerprints, rowsets
from meeseeks_core.index.fingerprints import Fingerprints
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.planner.context import RowsByPart
from meeseeks_core.reading.view import View
from meeseeks_core.spec import Field, Spec
from meeseeks_core.storage.arrays import Positions

_HELD = pl.Schema({"part": pl.String, "row": pl.UInt32, "hash": pl.UInt64, "check": pl.UInt32})
_ADDRESS = ["hash", "check"]


def key_fields(spec: Spec) -> list[Field]:
    return [field for field in spec.stored_fields if field.kind in ("id", "email", "phone")]


class Addresses:
    """One field's addresses in one part, in dead rows too. Most are found by the stored fingerprints."""

    def __init__(self, view: View, part: PartReader, field: Field, spelling: Spelling) -> None:
        self._view, self._part, self._field = view, part, field
        self._kind = key_kind_of(field)
        self._spelling = None if field.kind == "phone" else spelling
        self._section = view.run(part.section(field))
        key = ("addresses", part.part.token, field.id, self._spelling)
        self._as_stored, self.others = view.cache.remembered(key, self._sort_out, _weigh)

    def find(self, wanted: Fingerprints) -> tuple[Positions, Positions]:
        """Each match, as the row that the wanted key came from and the part's row that has it."""
        places, rows = fingerprints.pair(wanted, self.others)
        if not (self._section and self._as_stored and len(wanted)):
            return places, rows
        more_places, more_rows = self._view.run(fingerprints.find(self._section, wanted))
        kept = self._as_stored.holds(more_rows)
        return np.append(places, more_places[kept]), np.append(rows, more_rows[kept])

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        """The stored ones, of which some may be of no address."""
        if not (self._section and self._as_stored):
            return fingerprints.NONE.hashes
        return self._view.run(fingerprints.read_hashes(self._section))

    def having(self, wanted: NDArray[np.uint64] | None = None) -> list[Fingerprints]:
        """Its addresses with these hashes, or all."""

        def places_in(hashes: NDArray[np.uint64]) -> Positions:
            return np.arange(len(hashes)) if wanted is None else fingerprints.places_of(wanted, hashes)

        found = [self.others.only(places_in(self.others.hashes))]
        if self._section and len(places := places_in(self.hashes)):
            stored = self._view.run(fingerprints.read_at(self._section, self.hashes, places))
            found.append(stored.only(self._as_stored.holds(stored.rows)))
        return found

    def _sort_out(self) -> tuple[RowSet, Fingerprints]:
        """The rows whose stored key is their address, and the addresses of the others."""
        view, kind = self._view, self._kind
        if self._section is None:
            return rowsets.NOBODY, fingerprints.NONE
        plain, doubtful = view.run(kind.plain_addresses(self._section, view.spec))
        if not (
            unknown := rowsets.union([plain, doubtful], self._section.rows) if self._spelling else doubtful
        ):
            return plain, fingerprints.NONE
        rows = unknown.rows()
        cells = view.run(self._part.take(self._field, rows))
        addresses = kind.addresses(cells, view.spec, self._spelling)
        same = addresses.eq_missing(kind.stored_keys(cells, view.spec)).to_numpy()
        same = same & plain.holds(rows)
        others = fingerprints.of(addresses.filter(~same), rows[~same])
        return rowsets.difference(plain, rowsets.listing(rows[~same]), self._section.rows), others


def sharing(view: View, spelling: Spelling, people: RowsByPart) -> RowsByPart:
    """The rows that have an address in common with one of these. They may include dead ones."""
    held = _shared(view, spelling).partition_by("part", as_dict=True)
    sizes = {each.part.token: each.part.rows for each in view.parts}
    theirs = [own.filter(people[token].holds(own["row"].to_numpy())) for (token,), own in held.items()]
    barred = pl.concat([_HELD.to_frame(), *theirs]).select(_ADDRESS)
    return {
        token: rowsets.from_rows(own.join(barred, on=_ADDRESS, how="semi")["row"].to_numpy(), sizes[token])
        for (token,), own in held.items()
    }


class _Shared(NamedTuple):
    tokens: frozenset[str]
    held: pl.DataFrame  # at least each row of those parts whose address is in another row of them


def _shared(view: View, spelling: Spelling) -> pl.DataFrame:
    """After a write, only the addresses of the new parts are looked for."""
    cache, tokens = view.cache, frozenset(each.part.token for each in view.parts)
    key = ("shared", view.manifest.id, spelling, tuple(field.id for field in key_fields(view.spec)))
    known = cache.get(key) or _Shared(frozenset(), _HELD.to_frame())
    if known.tokens == tokens:
        return known.held
    old = [each for each in view.parts if each.part.token in known.tokens]
    new = [each for each in view.parts if each.part.token not in known.tokens]
    kept = known.held.filter(pl.col("part").is_in(tokens))
    held = pl.concat([kept, *_newly_shared(view, spelling, new, old)]).unique()
    return cache.put(key, _Shared(tokens, held), 32 * len(held)).held


def _newly_shared(
    view: View, spelling: Spelling, new: Sequence[PartReader], old: Sequence[PartReader]
) -> list[pl.DataFrame]:
    def fields_of(parts: Sequence[PartReader]) -> list[tuple[str, Addresses]]:
        fields = key_fields(view.spec)
        return [(part.part.token, Addresses(view, part, each, spelling)) for part in parts for each in fields]

    fresh, found = fields_of(new), []
    if not (runs := [run for _, each in fresh for run in (each.hashes, each.others.hashes) if len(run)]):
        return []
    repeated = [fingerprints.repeated(runs)]
    if old:
        every = pl.concat(prints.to_frame() for _, each in fresh for prints in each.having())
        wanted = fingerprints.sort(every.unique(_ADDRESS))
        wanted = Fingerprints(wanted.hashes, wanted.checks, np.arange(len(wanted)))
        for token, each in fields_of(old):
            places, rows = each.find(wanted)
            found.append(_held(token, Fingerprints(wanted.hashes[places], wanted.checks[places], rows)))
            repeated.append(wanted.hashes[places])
    common = np.unique(np.concatenate(repeated))
    return found + [_held(token, prints) for token, each in fresh for prints in each.having(common)]


def _held(token: str, prints: Fingerprints) -> pl.DataFrame:
    return prints.to_frame().select(pl.lit(token).alias("part"), "row", *_ADDRESS)


def _weigh(sorted_out: tuple[RowSet, Fingerprints]) -> int:
    return rowsets.size_in_bytes(sorted_out[0]) + sorted_out[1].nbytes
