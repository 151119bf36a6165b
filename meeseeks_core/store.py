"""A set of shards and the datasets on them."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from meeseeks_core.database import Database
from meeseeks_core.errors import BadInput, StorageError, UnknownDataset
from meeseeks_core.reading.view import Source
from meeseeks_core.spec import IdKind
from meeseeks_core.storage.cache import DEFAULT_BYTES
from meeseeks_core.storage.catalog import Catalog, Version, manifests_on
from meeseeks_core.storage.roster import Member, check_fitness, identify
from meeseeks_core.storage.server import Server
from meeseeks_core.translation import Translation
from meeseeks_core.writing.objects import IndexFn
from meeseeks_core.writing.specifying import Definitions, clean_name


@dataclass(frozen=True)
class ShardStatus:
    id: str
    address: str
    home: bool
    draining: bool
    profiles: int
    problem: str | None = None
    memory: int = 0
    max_memory: int = 0
    durable: bool = False


class Store:
    """Safe to share between threads. Its datasets share one cache."""

    def __init__(
        self, urls: str | Sequence[str], *, cache_bytes: int = DEFAULT_BYTES, cache_results: bool = True
    ) -> None:
        self.catalog = Catalog([urls] if isinstance(urls, str) else list(urls), cache_bytes)
        self._cache_results = cache_results

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.catalog.close()

    def datasets(self) -> dict[str, str]:
        """Each dataset's name, and its permanent ID."""
        return self.catalog.datasets()

    def open(
        self,
        dataset: str = "default",
        *,
        spec: Definitions | None = None,
        index_fn: IndexFn | None = None,
        id_to_iid: Callable[[str], int] | None = None,
        iid_to_id: Callable[[int], object] | None = None,
        id_kind: IdKind | None = None,
        time_zone: str | None = None,
        country: str | None = None,
    ) -> Database:
        translation = Translation(id_to_iid, iid_to_id)
        db = Database(
            Source(self.catalog, clean_name(dataset, "dataset"), self._cache_results, translation), index_fn
        )
        if any(option is not None for option in (spec, index_fn, id_kind, time_zone, country)):
            db.declare(spec, id_kind, time_zone, country)
        return db

    def rename_dataset(self, name: str, new_name: str) -> None:
        new_name = clean_name(new_name, "dataset")
        if new_name == name:
            return
        first, second = sorted(
            [name, new_name]
        )  # in one order, so that two renames cannot wait on each other
        with self.catalog.lease(first) as one, self.catalog.lease(second) as other:
            while True:
                old, new = self._existing(name), self.catalog.read(new_name)
                if new.head:
                    raise BadInput(f'There is already a dataset "{new_name}".')
                if self.catalog.swap({name: (old, None), new_name: (new, old.manifest)}, [one, other]):
                    return

    def drop_dataset(self, name: str) -> None:
        with self.catalog.lease(name) as lease:
            while not self.catalog.swap({name: (self._existing(name), None)}, [lease]):
                pass
        self.catalog.collector.keep_collecting()

    def add_shard(self, url: str) -> None:
        self.catalog.shards.add(url)

    def shards(self) -> list[ShardStatus]:
        """Every shard's health. One that is down has a `problem`, and does not hide the others."""
        profiles: Counter[str] = Counter()
        shards = self.catalog.shards.survey()
        homes = [server for _, server, is_home in shards if is_home]
        for manifest in manifests_on(homes[0]) if homes else ():
            for part in manifest.parts:
                profiles[part.shard] += part.live
        return [_status(member, server, is_home, profiles[member.id]) for member, server, is_home in shards]

    def _existing(self, name: str) -> Version:
        version = self.catalog.read(name)
        if not version.head:
            raise UnknownDataset(name, self.datasets())
        return version


def connect(
    urls: str | Sequence[str],
    dataset: str = "default",
    *,
    cache_bytes: int = DEFAULT_BYTES,
    cache_results: bool = True,
    **options: Any,
) -> Database:
    """Opens a dataset. The options are those of `Store.open`."""
    store = Store(urls, cache_bytes=cache_bytes, cache_results=cache_results)
    try:
        store.catalog.shards.look()
        db = store.open(dataset, **options)
    except BaseException:
        store.close()
        raise
    db.on_close = store.close
    return db


def probe_shard(url: str) -> None:
    """Raises unless the server answers and is fit to be a shard."""
    server = Server(url)
    try:
        check_fitness(server)
    finally:
        server.close()


def _status(member: Member, server: Server, is_home: bool, profiles: int) -> ShardStatus:
    known = (member.id, server.address, is_home, member.draining, profiles)
    try:
        check_fitness(server)
        if identify(server)[0] != member.id:
            return ShardStatus(*known, "It is blank, or is another shard.")
        memory = server.info("memory")
        return ShardStatus(
            *known, None, int(memory["used_memory"]), int(memory["maxmemory"]), server.is_durable()
        )
    except StorageError as error:
        return ShardStatus(*known, str(error))
