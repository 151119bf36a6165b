"""From a folded value to its records: the rows that have it.

A frequent value has a blob of its own. The long tail shares buckets of a few kilobytes, so that writing
needs no Python loop for each rare value and reading never loads a dictionary. Every bucket is stored, even
an empty one, so that a value which nobody has looks different from data that is gone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import xxhash
from numpy.typing import NDArray

from meeseeks_core.index import ragged
from meeseeks_core.index.column import Column
from meeseeks_core.index.rowsets import RowSet
from meeseeks_core.index.selections import Materialized
from meeseeks_core.storage.arrays import Positions, copy_ranges
from meeseeks_core.storage.bundles import Section, SectionDraft, narrow
from meeseeks_core.storage.metadata import Key
from meeseeks_core.storage.tasks import Task

_FREQUENT_BYTES = 1024
_BUCKET_BYTES = 2048
_BETWEEN = b"\xff"  # UTF-8 never has this byte


@dataclass(frozen=True)
class Dictionary:
    name: Key[tuple[int, dict[str, int]]]  # its count of buckets, and each frequent value's blob
    pack: Callable[[NDArray[Any]], bytes]  # a frequent value's records
    unpack: Callable[[Section, memoryview], RowSet]
    unpack_rare: Callable[[Section, bytes], RowSet]  # from the records' own bytes

    def write(self, draft: SectionDraft, keys: pl.Series, counts: Positions, records: NDArray[Any]) -> None:
        """`records` are in the order of `keys`, and `counts` says how many each key has."""
        offsets = ragged.offsets_of(counts)
        is_frequent = np.diff(offsets) * records.itemsize >= _FREQUENT_BYTES
        frequent = np.flatnonzero(is_frequent)
        for number, key in enumerate(frequent):
            draft.add_blob(f"{self.name}{number}", self.pack(records[offsets[key] : offsets[key + 1]]))
        rare = np.flatnonzero(~is_frequent & (counts > 0))
        buckets = self._write_buckets(draft, keys[rare], offsets[rare], offsets[rare + 1], records)
        numbers = dict(zip(keys[frequent].to_list(), range(len(frequent)), strict=True))
        draft.metadata[self.name] = buckets, numbers

    def read(self, column: Column, keys: Sequence[str]) -> Task[list[Materialized]]:
        names: list[tuple[str, str]] = [(self.name, key) for key in keys]
        return column.load_rows(names, self._fetch)

    def _fetch(self, section: Section, names: list[tuple[str, str]]) -> Task[Sequence[RowSet]]:
        buckets, frequent = section.metadata[self.name]
        keys = [key for _, key in names]
        blobs = yield from section.fetch(
            [
                f"{self.name}{frequent[key]}"
                if key in frequent
                else f"{self.name}~{xxhash.xxh3_64_intdigest(key.encode()) % buckets}"
                for key in keys
            ]
        )
        return [
            self.unpack(section, blob)
            if key in frequent
            else self.unpack_rare(section, _records_in_bucket(bytes(blob), key))
            for key, blob in zip(keys, blobs, strict=True)
        ]

    def _write_buckets(
        self,
        draft: SectionDraft,
        keys: pl.Series,
        starts: Positions,
        ends: Positions,
        records: NDArray[Any],
    ) -> int:
        spelled = keys.cast(pl.Binary)
        key_sizes = np.fromiter(map(len, listed := spelled.to_list()), np.int64) + 1
        buckets = int((key_sizes + 4 + (ends - starts) * records.itemsize).sum()) // _BUCKET_BYTES + 1
        homes = narrow(np.fromiter(map(xxhash.xxh3_64_intdigest, listed), np.uint64) % buckets)
        order = np.argsort(homes, kind="stable")
        firsts = ragged.offsets_of(np.bincount(homes, minlength=buckets))
        names = _BETWEEN.join([b"", *spelled[order].to_list(), b""])
        name_at = ragged.offsets_of(key_sizes[order])[firsts].tolist()
        data = copy_ranges(records, starts, ends, order).tobytes()
        offsets = ragged.offsets_of((ends - starts)[order]) * records.itemsize
        data_at, table, key_at = offsets[firsts].tolist(), offsets.astype("<u4").tobytes(), firsts.tolist()
        for bucket in range(buckets):
            pieces = (
                (key_at[bucket + 1] - key_at[bucket]).to_bytes(4, "little"),
                table[4 * key_at[bucket] : 4 * key_at[bucket + 1] + 4],
                data[data_at[bucket] : data_at[bucket + 1]],
                names[name_at[bucket] : name_at[bucket + 1] + 1],
            )
            draft.add_blob(f"{self.name}~{bucket}", b"".join(pieces))
        return buckets


def _records_in_bucket(bucket: bytes, key: str) -> bytes:
    """A bucket is a count N, N + 1 offsets, the records, and the N keys between separators."""
    words = memoryview(bucket)[: 8 + 4 * int.from_bytes(bucket[:4], "little")].cast("I")
    shift = words.nbytes - words[1]
    names = words[-1] + shift
    found = bucket.find(_BETWEEN + key.encode() + _BETWEEN, names)
    if found < 0:
        return b""
    place = 1 + bucket.count(_BETWEEN, names, found)
    return bucket[words[place] + shift : words[place + 1] + shift]
