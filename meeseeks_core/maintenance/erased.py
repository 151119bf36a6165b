"""All that an erasure keeps: the fingerprints of the person's ID and addresses, and when it was made.

Whatever may bring old data back, such as the feed's backlog or a backup, is checked against them.
"""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from meeseeks_core.common.folding import fold
from meeseeks_core.fields import key_kind_of
from meeseeks_core.fields.base import text_series
from meeseeks_core.index import fingerprints
from meeseeks_core.reading.addresses import key_fields
from meeseeks_core.reading.snapshot import Snapshot
from meeseeks_core.spec import Spec
from meeseeks_core.storage import keys
from meeseeks_core.storage.catalog import Catalog
from meeseeks_core.storage.server import WRITE_TIMEOUT

SCHEMA = pl.Schema({"hash": pl.UInt64, "check": pl.UInt32, "time": pl.Float64})
_PRINT = ["hash", "check"]

# ARGV: each time and its fingerprint. Erasing is one way to empty a full server.
_ADD = """#!lua flags=allow-oom
for i = 1, #ARGV, 2 do redis.call('ZADD', KEYS[1], 'GT', ARGV[i], ARGV[i + 1]) end
"""


@dataclass(frozen=True, eq=False)
class Erased:
    table: pl.DataFrame = field(default_factory=SCHEMA.to_frame)  # times are in seconds since 1970

    def __len__(self) -> int:
        return len(self.table)

    @staticmethod
    def now(own_keys: Sequence[str]) -> Erased:
        return Erased(fingerprints.hash_keys(text_series(own_keys)).with_columns(time=time.time()))

    @staticmethod
    def read(catalog: Catalog, dataset_id: str, since: float = 0) -> Erased:
        command = ("ZRANGE", keys.erased(dataset_id), repr(since), "+inf", "BYSCORE", "WITHSCORES")
        reply = catalog.shards.home.call(*command, timeout=WRITE_TIMEOUT)
        pairs = zip(reply[::2], reply[1::2], strict=True)
        rows = [(int(each[:16], 16), int(each[16:], 16), float(moment)) for each, moment in pairs]
        return Erased(pl.DataFrame(rows, SCHEMA, orient="row"))

    def store(self, catalog: Catalog, dataset_id: str) -> None:
        pairs = [(repr(moment), f"{hashed:016x}{check:08x}") for hashed, check, moment in self.table.rows()]
        catalog.shards.home.run(_ADD, [keys.erased(dataset_id)], *(each for pair in pairs for each in pair))

    def __or__(self, other: Erased) -> Erased:
        return Erased(pl.concat([self.table, other.table]).group_by(_PRINT).max())

    def __sub__(self, other: Erased) -> Erased:
        """Those that the other does not know of, or knows of only from an earlier time."""
        return Erased((self | other).table.join(other.table, on=list(SCHEMA), how="anti"))

    def match(self, columns: Iterable[pl.Series]) -> pl.Series:
        """For each row of these columns of keys, when any of its keys was last erased; null for never."""
        times = (
            fingerprints.hash_keys(each).join(self.table, on=_PRINT, how="left", maintain_order="left")[
                "time"
            ]
            for each in columns
        )
        return pl.select(pl.max_horizontal(times)).to_series()

    def bars(
        self, people: Snapshot, spec: Spec, texts: Mapping[str, pl.Series], times: pl.Series | None
    ) -> pl.Series:
        """Which rows are an erased person's old data. `texts` are by field, and first the one that says who.

        A row with no time is taken to be old, unless the person has come back: it could be their opt-out.
        """
        keyed = {
            spec.field(name): each for name, each in texts.items() if spec.find(name) in key_fields(spec)
        }
        erased = self.match(key_kind_of(field).keys(each, spec) for field, each in keyed.items())
        if not erased.count():
            return erased.is_not_null()
        (who, names), suspects = next(iter(keyed.items())), erased.is_not_null().arg_true()
        present = suspects.gather(people.match(who.id, names.gather(suspects).fill_null(""))["index"])
        is_gone = erased.is_not_null().scatter(present.unique().sort(), False)
        return is_gone if times is None else erased.is_not_null() & (times <= erased).fill_null(is_gone)

    def match_cells(self, cells: pl.DataFrame, spec: Spec) -> pl.Series:
        return self.match(key_kind_of(each).stored_keys(cells[each.id], spec) for each in key_fields(spec))

    def match_profiles(self, profiles: Sequence[Mapping[str, Any]], spec: Spec) -> pl.Series:
        texts = key_texts(profiles, spec)
        return self.match(key_kind_of(each).keys(texts[each.id], spec) for each in key_fields(spec))


def key_texts(profiles: Sequence[Mapping[str, Any]], spec: Spec) -> dict[str, pl.Series]:
    """Their IDs, and then their addresses, by field."""
    folded = [{fold(name): value for name, value in each.items()} for each in profiles]
    names = {keyed.id: fold(keyed.name) for keyed in key_fields(spec)}
    return {id: text_series([_text(each.get(name)) for each in folded]) for id, name in names.items()}


def _text(value: object) -> str | None:
    return str(value) if type(value) in (str, int) else None
