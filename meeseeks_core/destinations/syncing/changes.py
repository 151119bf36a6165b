"""What differs between an audience and a ledger. It compares hashes, so only changes are normalised."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import polars_hash
import xxhash

from meeseeks_core.destinations.services.addressing import Addressing
from meeseeks_core.destinations.syncing.ledger import Ledger, address_hash
from meeseeks_core.fields.identity import IDENTITY
from meeseeks_core.query.objects import everyone, field
from meeseeks_core.query.tree import Query
from meeseeks_core.reading.snapshot import Snapshot

_LOOKED_UP_AT_ONCE = 50_000


@dataclass(frozen=True)
class Wanted:
    """Whom a destination should have, as of one snapshot."""

    view: Snapshot
    people: Query  # less everyone who is left out
    fields: Sequence[str] = ()  # as they were chosen
    barred: Query | None = None  # those whose removal cannot wait
    opted_out: Query | None = None  # those whose addresses must not stay there under anyone's name
    delayed: Query | None = None  # those who may stay, but not be added yet

    def rows(self, addressing: Addressing, among: Query | None = None) -> Iterator[pl.DataFrame]:
        people = self.people
        for narrower in (addressing.usable(self.view), among):
            people = people if narrower is None else people & narrower
        names = addressing.fields(self.view.spec, self.fields)
        return self.view.rows(people, names, international_phones=addressing.channel == "ads")

    def digests(self, rows: pl.DataFrame) -> pl.Series:
        """Quick, but free to change with polars: a row whose digest differs is only looked at again."""
        spec = self.view.spec
        reading = repr(
            ([(each, spec.field(each).kind, spec.field(each).role) for each in rows.columns], spec.country)
        )
        return rows.hash_rows(xxhash.xxh3_64_intdigest(reading.encode())).alias("digest")

    def entries(self, addressing: Addressing, among: Query) -> tuple[pl.DataFrame, pl.DataFrame]:
        """A few people's rows, and what a ledger keeps of each but their state."""
        rows = pl.concat(self.rows(addressing, among), rechunk=True)
        addresses = addressing.addresses(rows, self.view.spec)
        sent = addresses.list.join(" ") if addressing.by_address else _as_json(rows)
        content = sent.to_frame("sent").select(content=polars_hash.col("sent").nchash.xxh3_64())
        return rows, content.with_columns(rows["id"], addresses, self.digests(rows))


Look = Callable[[], AbstractContextManager[Wanted]]


@dataclass(frozen=True)
class Changes:
    fresh: pl.Series  # the IDs of those who are new, have changed or are in doubt
    stale: pl.DataFrame  # the ledger's rows that no longer hold: place, id, state and `leaving`


def find_changes(wanted: Wanted, addressing: Addressing, ledger: Ledger) -> Changes:
    before = ledger.scan().select("digest").collect().to_series()
    known = _Known(before.drop_nulls())
    # Adding "" copies the few IDs, which would otherwise keep each whole batch in memory.
    fresh = pl.concat(
        rows["id"].filter(known.lacks(wanted.digests(rows))) + "" for rows in wanted.rows(addressing)
    )
    places = before.is_in(known.unseen().implode()).fill_null(True).arg_true()
    stale = ledger.at(places).select("place", "id", "state").collect(engine="streaming")
    return Changes(fresh, stale.with_columns(leaving=~pl.col("id").is_in(fresh.implode())))


def readdressed(stale: pl.DataFrame, wanted: Wanted, addressing: Addressing, ledger: Ledger) -> pl.Series:
    """The places of those whose addresses are no longer the ones that were sent."""
    found = [stale["place"].clear()]
    before = ledger.at(stale["place"]).select("place", "id", old=address_hash()).drop_nulls()
    for people in before.collect_batches(chunk_size=_LOOKED_UP_AT_ONCE) if stale.height else ():
        _, now = wanted.entries(addressing, with_ids(people["id"]))
        found.append(people.join(now, "id", "left").filter(address_hash().ne_missing(pl.col("old")))["place"])
    return pl.concat(found)


def are_urgent(
    stale: pl.DataFrame, wanted: Wanted, addressing: Addressing, ledger: Ledger, erasures: Iterable[pl.Series]
) -> pl.Series:
    """Whether each is barred or erased: by ID, or by the address that was sent, if it is theirs no longer."""
    view, plain = wanted.view, pl.concat([pl.Series("key", dtype=pl.String), *erasures])
    is_urgent = IDENTITY.keys(stale["id"], view.spec).is_in(plain.implode())
    for people in stale.iter_slices(_LOOKED_UP_AT_ONCE):
        if wanted.barred is not None:
            is_urgent |= stale["id"].is_in(list(view.ids(wanted.barred & with_ids(people["id"]))))
    places = readdressed(stale.filter(~is_urgent), replace(wanted, people=everyone()), addressing, ledger)
    if places.is_empty():
        return is_urgent
    if wanted.opted_out is not None:
        plain = pl.concat([plain, view.barred_addresses(wanted.opted_out, addressing.format)])
    sent = ledger.at(places).select("place", "addresses").explode("addresses")
    found = sent.filter(pl.col("addresses").is_in(addressing.recognise(plain).implode()))
    return is_urgent | stale["place"].is_in(found.collect(engine="streaming")["place"].implode())


def with_ids(ids: pl.Series) -> Query:
    return field("id").any_of(ids.to_list())


class _Known:
    """A ledger's digests. Searching in sorted order takes a fraction of a hash table's time and memory."""

    def __init__(self, digests: pl.Series) -> None:
        self._sorted = np.append(digests.to_numpy(), np.uint64(2**64 - 1))  # so that every search lands
        self._sorted.sort()
        self._is_seen = np.zeros(len(self._sorted), bool)

    def lacks(self, digests: pl.Series) -> pl.Series:
        sought = np.sort(digests.to_numpy())
        places = self._sorted.searchsorted(sought)
        is_found = self._sorted[places] == sought
        self._is_seen[places[is_found]] = True
        return digests.is_in(pl.Series(sought[~is_found]).implode())

    def unseen(self) -> pl.Series:
        return pl.Series(self._sorted[~self._is_seen])


def _as_json(rows: pl.DataFrame) -> pl.Series:
    return pl.Series(rows.write_ndjson().split("\n")[:-1], dtype=pl.String)
