"""A set of shards and the datasets on them."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, closing
from importlib.util import find_spec
from numbers import Integral
from os import PathLike
from typing import Any, Self

from meeseeks_core.common.arguments import allow, as_path, require
from meeseeks_core.common.scalars import as_texts
from meeseeks_core.database import Database
from meeseeks_core.errors import BadInput
from meeseeks_core.maintenance import backup, checking, health, membership, moving
from meeseeks_core.maintenance.checking import CheckReport
from meeseeks_core.maintenance.health import ShardStatus
from meeseeks_core.maintenance.restore import Restoration, restoring
from meeseeks_core.reading import warming
from meeseeks_core.reading.subqueries import rows_across
from meeseeks_core.reading.translation import Translation
from meeseeks_core.reading.view import Handle, Nodes
from meeseeks_core.spec import IdKind
from meeseeks_core.storage.cache import DEFAULT_BYTES
from meeseeks_core.storage.catalog import Catalog
from meeseeks_core.storage.cluster import open_server
from meeseeks_core.storage.roster import check_fitness
from meeseeks_core.writing.draft import Progress
from meeseeks_core.writing.objects import IndexFn
from meeseeks_core.writing.specifying import Definitions, clean_name


def _watcher(progress: Progress | None) -> Progress:
    allow(Callable, progress=progress)
    return progress or (lambda done, total: None)


def _ray_nodes(address: str, urls: Sequence[str]) -> Nodes:
    if find_spec("ray") is None:
        raise BadInput('A Ray cluster needs the extra "ray". Install it with: pip install ".[ray]"')
    from meeseeks_core.reading.ray_nodes import RayNodes

    return RayNodes(address, urls)


class Store:
    """Safe to share between threads. Its datasets share one cache."""

    def __init__(
        self,
        urls: str | Sequence[str],
        *,
        cache_bytes: int = DEFAULT_BYTES,
        cache_results: bool = True,
        cache_folder: str | PathLike[str] | None = None,
        ray_address: str | None = None,
    ) -> None:
        urls = [urls] if isinstance(urls, str) else urls
        require(Iterable, urls=urls)
        require(Integral, cache_bytes=cache_bytes)
        allow(str, ray_address=ray_address)
        urls = list(urls)
        self._nodes = _ray_nodes(ray_address, urls) if ray_address else None
        self.catalog = Catalog(urls, cache_bytes, None if cache_folder is None else as_path(cache_folder))
        self._cache_results = cache_results
        self._warmed: dict[str, object] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.catalog.close()

    def datasets(self) -> dict[str, str]:
        """Each dataset's name, and its permanent ID."""
        return self.catalog.datasets()

    def versions(self) -> dict[str, str]:
        """Each dataset's name, and a text that changes with every write to it."""
        return self.catalog.heads()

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
        dataset_id: str | None = None,
    ) -> Database:
        """With a `dataset_id`, it is unknown once the name is no longer that dataset's."""
        allow(str, dataset_id=dataset_id)
        allow(Callable, index_fn=index_fn, id_to_iid=id_to_iid, iid_to_id=iid_to_id)
        translation = Translation(id_to_iid, iid_to_id)
        db = Database(
            Handle(
                self.catalog,
                clean_name(dataset, "dataset"),
                self._cache_results,
                translation,
                rows_across,
                self._nodes,
                dataset_id,
            ),
            index_fn,
        )
        if any(option is not None for option in (spec, index_fn, id_kind, time_zone, country)):
            db.declare(spec, id_kind, time_zone, country)
        return db

    def rename_dataset(self, name: str, new_name: str) -> None:
        name, new_name = clean_name(name, "dataset"), clean_name(new_name, "dataset")
        if new_name == name:
            return
        # In one order, so that two renames cannot wait on each other.
        first, second = sorted([name, new_name])
        with self.catalog.lease(first) as one, self.catalog.lease(second) as other:
            while True:
                old, new = self.catalog.existing(name), self.catalog.read(new_name)
                if new.head:
                    raise BadInput(f'There is already a dataset "{new_name}".')
                if self.catalog.swap({name: (old, None), new_name: (new, old.manifest)}, [one, other]):
                    return

    def drop_dataset(self, name: str) -> None:
        name = clean_name(name, "dataset")
        with self.catalog.lease(name) as lease:
            if self.catalog.discard_if_damaged(name):
                return
            while not self.catalog.swap({name: (self.catalog.existing(name), None)}, [lease]):
                pass
        self.catalog.collector.keep_collecting()

    def receipts(self) -> dict[str, str]:
        """The notes that commits have stored, by ID. See `write_options`."""
        return self.catalog.receipts()

    def discard_receipts(self, ids: Sequence[str]) -> None:
        self.catalog.discard_receipts(as_texts(ids))

    # Shards. A `shard` is its ID or its URL. `progress` is called with (done, total), and may raise to stop.

    def shards(self) -> list[ShardStatus]:
        """Every shard's health. One that is down has a `problem`, and does not hide the others."""
        return health.statuses(self.catalog.shards)

    def add_shard(self, url: str) -> None:
        membership.add(self.catalog.shards, url)

    def rebalance(self, progress: Progress | None = None) -> int:
        """Finishes any drain, and evens out the other shards. Returns how many moves that took."""
        return moving.rebalance(self.catalog, _watcher(progress))

    def drain_shard(self, shard: str, progress: Progress | None = None) -> int:
        """Moves its data to the other shards, and gives it no more."""
        return moving.drain(self.catalog, shard, _watcher(progress))

    def undrain_shard(self, shard: str) -> None:
        membership.set_draining(self.catalog.shards, shard, False)

    def remove_shard(self, shard: str, progress: Progress | None = None) -> None:
        """Drains it, and waits for the reads that still use it. It can then be shut down."""
        moving.remove(self.catalog, shard, _watcher(progress))

    def change_shard_address(self, shard: str, url: str) -> None:
        """The server at `url` must hold this shard's newest data, and no other copy may be running."""
        membership.change_address(self.catalog.shards, shard, url)

    def accept_loss(self) -> None:
        """Goes on with shards that are blank or from an older copy. `check` then says what is missing."""
        membership.accept_loss(self.catalog.shards)

    # Keeping data

    def forget_erased(self) -> None:
        """Takes anyone who has been erased out of the cache and the cache folder."""
        self.catalog.forget_replaced()

    def warm(self) -> list[str]:
        """Warms each dataset that has a new large part or a new spec, and returns their names."""
        warmed = []
        for name, version in self.catalog.newest().items():
            if (state := warming.state_of(version.manifest)) and state != self._warmed.get(name):
                self.open(name).warm()
                self._warmed[name] = state
                warmed.append(name)
        return warmed

    def check(self, *, sweep: bool = False, progress: Progress | None = None) -> CheckReport:
        """Verifies every checksum and setting. With `sweep`, a sound store loses its orphaned keys."""
        return checking.check(self.catalog, sweep, _watcher(progress))

    def back_up(
        self, path: str | PathLike[str], *, attach: backup.Attach = dict, progress: Progress | None = None
    ) -> dict[str, int]:
        """Writes every dataset as of one moment, with the files from `attach`. Returns their sizes."""
        require(Callable, attach=attach)
        return backup.back_up(self.catalog, as_path(path), attach, _watcher(progress))

    def restore(
        self, path: str | PathLike[str], *, overwrite: bool = False, progress: Progress | None = None
    ) -> None:
        """Makes the store hold the backup's datasets and no others, all at once or not at all."""
        with self.restoring(path, overwrite=overwrite, progress=progress):
            pass

    def restoring(
        self, path: str | PathLike[str], *, overwrite: bool = False, progress: Progress | None = None
    ) -> AbstractContextManager[Restoration]:
        """Loads the backup and gives its attachments. It comes into force if the block ends well."""
        return restoring(self.catalog, as_path(path), overwrite, _watcher(progress))


def connect(
    urls: str | Sequence[str],
    dataset: str = "default",
    *,
    cache_bytes: int = DEFAULT_BYTES,
    cache_results: bool = True,
    cache_folder: str | PathLike[str] | None = None,
    ray_address: str | None = None,
    **options: Any,
) -> Database:
    """Opens a dataset. The options are those of `Store.open`."""
    store = Store(
        urls,
        cache_bytes=cache_bytes,
        cache_results=cache_results,
        cache_folder=cache_folder,
        ray_address=ray_address,
    )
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
    with closing(open_server(url)) as server:
        check_fitness(server)
