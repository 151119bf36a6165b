"""A bundle is data written once to one shard under a random token: a part, its dead rows or a list's piece.

It has a section for each field. A section holds a little metadata, blobs that are read whole (entries of one
Redis hash) and arrays that can be read in pieces (a Redis string each).
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from meeseeks_core.errors import DataDamaged, DataMissing
from meeseeks_core.storage import keys, metadata, triples
from meeseeks_core.storage.cache import Cache
from meeseeks_core.storage.checksums import seal, seal_pages, unseal
from meeseeks_core.storage.metadata import ArrayKey
from meeseeks_core.storage.server import Command
from meeseeks_core.storage.shards import Shards
from meeseeks_core.storage.tasks import T, Task

ARRAY_NAMES = "arrays"  # the blob that says which keys the bundle has
CONTENTS = "contents"  # the blob that lets a check notice another that is absent or cut short
UPLOAD_BYTES = 4 << 20  # a larger command would hold up the shard's readers
OWNERS = ".owners"  # ends the name of an array that stands in for offsets
_REMEMBERED_BYTES = 1 << 18
_ROWS_FOR_AN_OWNER = 2

# KEYS: a bundle's blobs. Returns each blob after its name, and each array after its key. It leaves out an
# array that this node lacks, as it may while a cluster moves their slot.
_WHOLE = f"""#!lua flags=no-writes
local whole = redis.call('HGETALL', KEYS[1])
for name in string.gmatch(string.sub(redis.call('HGET', KEYS[1], '{ARRAY_NAMES}') or '', 1, -9), '"(.-)"') do
  local key = KEYS[1] .. ':' .. name
  local array = redis.pcall('GET', key)
  if type(array) == 'string' then table.insert(whole, key); table.insert(whole, array) end
end
return whole
"""


class SectionDraft:
    def __init__(self, name: str, rows: int) -> None:
        self.name = name
        self.rows = rows
        self.metadata = metadata.of({})
        self.blobs: dict[str, bytes] = {}
        self.arrays: dict[str, bytes] = {}

    def add_blob(self, name: str, data: bytes) -> None:
        self.blobs[f"{self.name}:{name}"] = seal(data)

    def add_array(self, name: str, array: NDArray[Any]) -> None:
        is_packed = triples.suit(array)
        self.metadata[ArrayKey(name)] = array.dtype.str, len(array), is_packed
        self.arrays[f"{self.name}:{name}"] = seal_pages(triples.pack(array) if is_packed else array)

    def add_offsets(self, name: str, owners: NDArray[np.integer]) -> None:
        """Where each row's items begin, from the row of each item. Those ascend, and are stored if few."""
        if len(owners) * _ROWS_FOR_AN_OWNER < self.rows:
            self.metadata[ArrayKey(name)] = np.dtype(np.uint32).str, self.rows + 1, False
            self.add_array(name + OWNERS, narrow(owners))
        else:
            self.add_array(name, offsets_from(owners, self.rows))


class BundleDraft:
    def __init__(self, sections: Sequence[SectionDraft]) -> None:
        self.arrays = {name: data for each in sections for name, data in each.arrays.items() if data}
        # First, so that the collector can find every key of an upload that was cut short.
        self.blobs = {ARRAY_NAMES: seal(orjson.dumps(list(self.arrays)))}
        for section in sections:
            self.blobs[section.name] = seal(
                orjson.dumps([section.rows, section.metadata], option=orjson.OPT_NON_STR_KEYS)
            )
            self.blobs |= section.blobs
        self.blobs[CONTENTS] = self.contents()
        self.size = sum(map(len, self.blobs.values())) + sum(map(len, self.arrays.values()))

    def contents(self) -> bytes:
        entries = chain(self.blobs.items(), self.arrays.items())
        total = sum(xxh3_64_intdigest(name.encode(), len(data)) for name, data in entries if name != CONTENTS)
        return seal(b"%x" % total)

    def commands(self, token: str) -> Iterator[tuple[Command, int]]:
        """What stores the bundle, with each command's size."""
        entries: list[str | bytes] = []
        size = 0
        for name, data in self.blobs.items():
            if size > UPLOAD_BYTES:
                yield ("HSET", keys.blobs(token), *entries), size
                entries, size = [], 0
            entries += name, data
            size += len(data)
        yield ("HSET", keys.blobs(token), *entries), size
        for name, data in self.arrays.items():
            # The end first, so that Redis allocates the string once.
            for start in reversed(range(0, len(data), UPLOAD_BYTES)):
                piece = data[start : start + UPLOAD_BYTES]
                yield ("SETRANGE", keys.array(token, name), start, piece), len(piece)


class Bundle:
    def __init__(self, token: str, shard: str, shards: Shards, cache: Cache) -> None:
        self.token = token
        self.shard = shard
        self.cache = cache
        self.mapped: dict[str, NDArray[Any]] = {}  # its arrays that are in the machine's cache folder
        self.partial_reads: dict[str, tuple[int, int]] = {}  # see `Array.is_best_whole`
        self.is_small = False  # then its first read fetches all of it, and later ones need no round trip
        self._contents: dict[bytes, bytes | None] | None = None  # still sealed: blobs by name, arrays by key
        self._shards = shards
        self._sections: dict[str, Section] = {}

    def section(self, name: str) -> Task[Section]:
        if name not in self._sections:
            [data] = yield from self.fetch([name])
            if name not in self._sections:
                self._sections[name] = Section(self, name, *orjson.loads(data))
        return self._sections[name]

    def fetch(self, names: Sequence[str]) -> Task[list[memoryview]]:
        if self.is_small:
            replies = list(map((yield from self._whole()).get, map(str.encode, names)))
        else:
            [replies] = yield [(self.shard, ("HMGET", keys.blobs(self.token), *names))]
        blobs = [unseal(reply or b"") for reply in replies]
        if None in blobs:
            index = blobs.index(None)
            raise self.damage(f"{keys.blobs(self.token)} ({names[index]})", missing=replies[index] is None)
        return blobs  # type: ignore[return-value]

    def fetch_array(self, key: str) -> Task[bytes | None]:
        if self.is_small:
            return (yield from self._whole()).get(key.encode())
        [reply] = yield [(self.shard, ("GET", key))]
        return reply  # type: ignore[no-any-return]

    def remember(self, draft: BundleDraft) -> None:
        """For its writer, whose next write would begin by fetching it."""
        if self.cache.size and draft.size <= _REMEMBERED_BYTES:
            arrays = {keys.array(self.token, name): data for name, data in draft.arrays.items()}
            self._contents = {name.encode(): bytes(data) for name, data in (draft.blobs | arrays).items()}
            self.is_small = True

    def run_alone(self, task: Task[T]) -> T:
        """Finishes a task now. For one that reads so much that it must not hold it in step with others."""
        return self._shards.run(task)

    def damage(self, key: str, *, missing: bool) -> DataDamaged:
        where = f"The key {key} on the shard {self._shards.server(self.shard).address}"
        if missing:
            return DataMissing(f"{where} is missing. Restore a backup.", self.token, self.shard)
        return DataDamaged(f"{where} is damaged. Restore a backup.")

    def _whole(self) -> Task[dict[bytes, bytes | None]]:
        if self._contents is not None:
            return self._contents
        [reply] = yield [(self.shard, ("EVAL", _WHOLE, 1, keys.blobs(self.token)))]
        contents = dict(zip(reply[::2], reply[1::2], strict=True))
        if (names := unseal(contents.get(ARRAY_NAMES.encode(), b""))) is None:
            raise self.damage(f"{keys.blobs(self.token)} ({ARRAY_NAMES})", missing=not contents)
        arrays = (keys.array(self.token, name) for name in orjson.loads(names))
        if lacking := [key for key in arrays if key.encode() not in contents]:
            replies = yield [(self.shard, ("GET", key)) for key in lacking]
            contents |= zip(map(str.encode, lacking), replies, strict=True)
        if None not in contents.values():  # or it is being deleted, or must be restored
            self._contents = contents
        return contents


class Section:
    def __init__(
        self, bundle: Bundle, name: str, rows: int, entries: dict[str, Any], joins: Sequence[Section] = ()
    ) -> None:
        """One that `joins` several runs stores nothing: its arrays are derived from theirs."""
        self.bundle = bundle
        self.name = name
        self.rows = rows
        self._entries, self.metadata = entries, metadata.of(entries)
        self.cache = bundle.cache
        self.key = f"{bundle.token}:{name}"  # the start of its cache keys
        self.joins = joins
        self.derived: dict[str, Callable[[], Task[NDArray[Any]]]] = {}

    @property
    def runs(self) -> Sequence[Section]:
        """Oldest first."""
        return self.joins or (self,)

    def fetch(self, names: Sequence[str]) -> Task[list[memoryview]]:
        return self.bundle.fetch([f"{self.name}:{name}" for name in names])

    def names_of(self, is_wanted: Callable[[object], bool]) -> list[str]:
        """The keys of its metadata whose values are wanted."""
        return [name for name, value in self._entries.items() if is_wanted(value)]

    def has_array(self, name: str) -> bool:
        return ArrayKey(name) in self.metadata

    def load(
        self, names: Sequence[str], decode: Callable[[memoryview], T], weigh: Callable[[T], int]
    ) -> Task[list[T]]:
        """These blobs, decoded and cached."""
        values = self.cache.get_many([(self.key, name) for name in names])
        if absent := [index for index, value in enumerate(values) if value is None]:
            blobs = yield from self.fetch([names[index] for index in absent])
            for index, blob in zip(absent, blobs, strict=True):
                value = decode(blob)
                values[index] = self.cache.put((self.key, names[index]), value, weigh(value))
        return values


def last_items(owners: NDArray[np.integer]) -> NDArray[np.intp]:
    """Where each row that has items has its last one, from the row of each item."""
    return np.flatnonzero(np.append(owners[1:] != owners[:-1], len(owners) > 0))


def offsets_from(owners: NDArray[np.integer], size: int) -> NDArray[np.uint32]:
    ends, offsets = last_items(owners), np.zeros(size + 1, np.uint32)
    offsets[1:][owners[ends]] = ends + 1
    return np.maximum.accumulate(offsets, out=offsets)


def narrow(numbers: NDArray[np.integer]) -> NDArray[np.unsignedinteger]:
    """The same whole numbers, none negative, in the smallest type that holds them."""
    return numbers.astype(np.min_scalar_type(int(numbers.max(initial=0))), copy=False)
