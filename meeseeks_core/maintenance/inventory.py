"""What the shards really hold: whole bundles with every checksum verified, and keys that nothing names."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import orjson

from meeseeks_core.storage import keys
from meeseeks_core.storage.bundles import ARRAY_NAMES, CONTENTS, Bundle, BundleDraft
from meeseeks_core.storage.catalog import Catalog
from meeseeks_core.storage.checksums import SEALED_PAGE, unseal, unseal_pages
from meeseeks_core.storage.manifest import Place
from meeseeks_core.storage.server import WRITE_TIMEOUT, Command, Server

_PAGES_AT_ONCE = 8192  # about 2 MB: a larger reply would hold up the shard's readers
_POLL_SECONDS = 0.1


class StoredBundle(BundleDraft):
    """A bundle read back whole and verified, ready to be uploaded again."""

    def __init__(self, bundle: Bundle, server: Server) -> None:
        self._bundle, self._server = bundle, server
        blobs = dict(self._read_blobs())
        self._require(ARRAY_NAMES in blobs, keys.blobs(bundle.token), missing=True)
        self.blobs = {ARRAY_NAMES: blobs[ARRAY_NAMES]} | blobs
        names = orjson.loads(unseal(blobs[ARRAY_NAMES]) or b"")
        self.arrays = {name: b"".join(self._read_pages(keys.array(bundle.token, name))) for name in names}
        self._require(blobs.get(CONTENTS) == self.contents(), keys.blobs(bundle.token), missing=True)
        self.size = sum(map(len, self.blobs.values())) + sum(map(len, self.arrays.values()))

    def _read_blobs(self) -> Iterator[tuple[str, bytes]]:
        key = keys.blobs(self._bundle.token)
        for found in _scan(self._server, ("HSCAN", key), "COUNT", 200):
            for name, sealed in zip(found[::2], found[1::2], strict=True):
                self._require(unseal(sealed) is not None, key, missing=False)
                yield name.decode(errors="replace"), sealed

    def _read_pages(self, key: str) -> Iterator[bytes]:
        pages, rest = divmod(self._server.call("STRLEN", key), SEALED_PAGE)
        self._require(pages > 0 and not rest, key, missing=not rest)
        for first in range(0, pages, _PAGES_AT_ONCE):
            end = min(first + _PAGES_AT_ONCE, pages)
            sealed = self._server.call("GETRANGE", key, first * SEALED_PAGE, end * SEALED_PAGE - 1)
            self._require(unseal_pages(sealed, np.arange(first, end)) is not None, key, missing=not sealed)
            yield sealed

    def _require(self, holds: bool, key: str, *, missing: bool) -> None:
        if not holds:
            raise self._bundle.damage(key, missing=missing)


@dataclass(frozen=True)
class Accounts:
    """Every bundle that the home knows of."""

    pending: dict[Place, float]  # with when its registration lapses
    named: set[Place]
    leaving: set[Place]

    @staticmethod
    def of(catalog: Catalog) -> "Accounts":
        # In the order of a bundle's life, so that one that moves on meanwhile is still met.
        reply = catalog.shards.home.call("ZRANGE", keys.PENDING, 0, -1, "WITHSCORES")
        pending = {_place(entry): float(lapse) for entry, lapse in zip(reply[::2], reply[1::2], strict=True)}
        named = {place for version in catalog.read_all().values() for place in version.manifest.places()}
        retired = catalog.shards.home.call("ZRANGE", keys.RETIRED, 0, -1)
        doomed = catalog.shards.home.call("SMEMBERS", keys.DOOMED)
        return Accounts(pending, named, set(map(_place, [*retired, *doomed])))

    @property
    def places(self) -> set[Place]:
        return self.pending.keys() | self.named | self.leaving


def orphans(catalog: Catalog) -> list[tuple[str, str]]:
    """Each key that belongs to no known bundle, with its shard. A stalled writer can leave such keys."""
    catalog.shards.look()
    # The keys first: a bundle is registered before its first key is written.
    found = {
        (shard, key.decode(errors="replace"))
        for shard, server in catalog.shards.membership.present().items()
        for node in server.nodes()
        for batch in _scan(node, ("SCAN",), "MATCH", "meeseeks:{*", "COUNT", 1000)
        for key in batch
    }
    known = Accounts.of(catalog).places
    return [
        (shard, key) for shard, key in found if (token := keys.token_of(key)) and (shard, token) not in known
    ]


def sweep(catalog: Catalog) -> int:
    found = orphans(catalog)
    catalog.shards.exchange([(shard, ("UNLINK", key)) for shard, key in found], WRITE_TIMEOUT)
    return len(found)


def collect_until(catalog: Catalog, is_done: Callable[[Accounts], bool]) -> None:
    while True:
        catalog.collector.collect()
        if is_done(Accounts.of(catalog)):
            return
        time.sleep(_POLL_SECONDS)


def _scan(server: Server, command: Command, *options: str | int) -> Iterator[list[bytes]]:
    cursor = None
    while cursor != b"0":
        cursor, found = server.call(*command, cursor or b"0", *options)
        yield found


def _place(entry: bytes) -> Place:
    shard, token = entry.decode(errors="replace").split(":")[-2:]
    return shard, token
