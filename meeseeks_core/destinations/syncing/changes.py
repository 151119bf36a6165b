"""What differs between an audience and a ledger. It compares hashes, so only changes are normalised."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import polars as pl
import polars_hash
import xxhash

from meeseeks_core.destinations.services.addressing import Addressing
from meeseeks_core.destinations.syncing.ledger import Ledger
from meeseeks_core.query.objects import field
from meeseeks_core.query.tree import Query
from meeseeks_core.reading.snapshot import Snapshot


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
    stale: (
        pl.DataFrame
    )  # the ledger's rows that no longer hold: place, id, state, and whether they are `leaving`


def find_changes(wanted: Wanted, addressing: Addressing, ledger: Ledger) -> Changes:
    now = pl.concat(rows.select("id", wanted.digests(rows)) for rows in wanted.rows(addressing))
    before = ledger.scan().select("digest").collect().to_series()
    differing = _in_only_one(now["digest"], before.drop_nulls()).implode()
    fresh = now.filter(pl.col("digest").is_in(differing))["id"]
    stale = ledger.at(before.is_in(differing).fill_null(True).arg_true()).select("place", "id", "state")
    return Changes(fresh, stale.collect().with_columns(leaving=~pl.col("id").is_in(fresh.implode())))


def with_ids(ids: pl.Series) -> Query:
    return field("id").any_of(ids.to_list())


def _in_only_one(first: pl.Series, second: pl.Series) -> pl.Series:
    """Sorting both together takes a fraction of the time and memory of a hash table."""
    both = np.concatenate([first.to_numpy(), second.to_numpy()])
    both.sort()
    is_alone = np.ones(len(both), bool)
    differs = both[1:] != both[:-1]
    is_alone[1:] &= differs
    is_alone[:-1] &= differs
    return pl.Series(both[is_alone], dtype=pl.UInt64)


def _as_json(rows: pl.DataFrame) -> pl.Series:
    return pl.Series(rows.write_ndjson().split("\n")[:-1], dtype=pl.String)
