"""Work on a Ray cluster. An actor on each machine reads some of the parts, and keeps them in its cache.

An actor holds nothing that the shards lack, so losing one costs only fetching its parts again elsewhere.
"""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from importlib.metadata import version as version_of
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
from xxhash import xxh3_64_intdigest

from meeseeks_core.errors import MeeseeksError, NodeUnavailable, StorageError
from meeseeks_core.reading.subqueries import rows_across
from meeseeks_core.reading.translation import Translation
from meeseeks_core.reading.view import Handle, View
from meeseeks_core.storage.catalog import Catalog, Version
from meeseeks_core.storage.manifest import Manifest

ANSWER_SECONDS = 300.0
_NODES_KEPT_SECONDS = 10.0
_FORGETTING_SECONDS = 1.0
_THREADS = 8

_connecting = threading.Lock()


class RayNodes:
    def __init__(self, address: str, urls: Sequence[str]) -> None:
        self._address, self._urls = address, list(urls)
        # Processes that use the same shards and the same release share their actors.
        self._name = sha256(repr((sorted(urls), version_of("meeseeks"))).encode()).hexdigest()[:16]
        self._actors: dict[str, Any] = {}  # by the ID of their node
        self._lost: dict[str, float] = {}  # when. Ray takes a while to notice that a node is gone.
        self._listed_at = -_NODES_KEPT_SECONDS

    def run(
        self, view: View, operation: Callable[..., Any], arguments: Sequence[Any], part: int | None = None
    ) -> list[tuple[list[int], Any]]:
        """Each node's parts, and what the operation gave for a view of those. Or just one part's node."""
        while True:
            actors = self._live_actors()
            shares = {node: own for node, own in _shares(view, actors).items() if part is None or part in own}
            calls = {
                node: _call(actors[node], view, own, operation, arguments) for node, own in shares.items()
            }
            answers = [self._answer(node, call) for node, call in calls.items()]
            if all(answers):
                return [(own, answer[0]) for own, answer in zip(shares.values(), answers, strict=True)]

    def _answer(self, node: str, call: Any) -> list[Any]:
        """Empty if the node was lost."""
        try:
            answer, error = ray.get(call, timeout=ANSWER_SECONDS)
        except ray.exceptions.RayTaskError:
            raise
        except ray.exceptions.GetTimeoutError:
            raise NodeUnavailable(f"The Ray node {node} gave no answer in {ANSWER_SECONDS:.0f} s.") from None
        except ray.exceptions.RayError:
            self._lost[node], self._listed_at = time.monotonic(), -_NODES_KEPT_SECONDS
            return []
        if error:
            raise error
        return [answer]

    def _live_actors(self) -> dict[str, Any]:
        with _connecting:
            if (now := time.monotonic()) - self._listed_at > _NODES_KEPT_SECONDS:
                self._lost = {
                    node: at for node, at in self._lost.items() if now - at < 6 * _NODES_KEPT_SECONDS
                }
                self._actors = {
                    node["NodeID"]: self._actors.get(node["NodeID"]) or self._actor(node)
                    for node in self._nodes()
                    if node["Alive"] and node["Resources"].get("CPU") and node["NodeID"] not in self._lost
                }
                self._listed_at = now
            if not self._actors:
                self._lost, self._listed_at = {}, -_NODES_KEPT_SECONDS
                raise NodeUnavailable(f"No node of the Ray cluster at {self._address} answers.")
            return self._actors

    def _nodes(self) -> list[dict[str, Any]]:
        try:
            if not ray.is_initialized():
                ray.init(self._address, logging_level="ERROR", log_to_driver=False)
            return list(ray.nodes())
        except (OSError, ValueError, ray.exceptions.RayError) as error:
            raise NodeUnavailable(f"The Ray cluster at {self._address} does not answer: {error}") from None

    def _actor(self, node: dict[str, Any]) -> Any:
        return (
            ray.remote(Worker)
            .options(
                name=f"{self._name}-{node['NodeID']}",
                namespace="meeseeks",
                lifetime="detached",
                get_if_exists=True,
                num_cpus=0,
                max_concurrency=_THREADS,
                scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False),
            )
            .remote(self._urls, int(node["Resources"]["memory"]) // 2)
        )


class Worker:
    """The actor on one node."""

    def __init__(self, urls: Sequence[str], cache_bytes: int) -> None:
        self._catalog = Catalog(urls, cache_bytes)
        self._versions: dict[str, Version] = {}  # each dataset's latest, with only this node's parts
        threading.Thread(target=self._keep_forgetting, daemon=True).start()

    def run(
        self,
        dataset: tuple[str, bool, str, int, Manifest],
        operation: Callable[..., Any],
        arguments: Sequence[Any],
    ) -> tuple[Any, MeeseeksError | None]:
        """The caller has checked the shards and pinned the version. An error is returned as it is."""
        name, cache_results, head, commit, manifest = dataset
        version = self._versions.get(name)
        if not (version and (version.head, version.manifest.parts) == (head, manifest.parts)):
            version = self._versions[name] = self._catalog.version_of(head, commit, manifest)
        try:
            return operation(
                View(Handle(self._catalog, name, cache_results, Translation(), rows_across), version),
                *arguments,
            ), None
        except MeeseeksError as error:
            return None, error

    def _keep_forgetting(self) -> None:
        """Reading the manifests empties the cache after an erasure."""
        while True:
            with suppress(StorageError):
                heads = {version.head for version in self._catalog.newest().values()}
                self._versions = {
                    name: each for name, each in self._versions.copy().items() if each.head in heads
                }
            time.sleep(_FORGETTING_SECONDS)


def _shares(view: View, actors: dict[str, Any]) -> dict[str, list[int]]:
    """By rendezvous hashing, so that a part stays on its node when other parts or nodes come and go."""
    shares: dict[str, list[int]] = defaultdict(list)
    for index, part in enumerate(view.manifest.parts):
        shares[max(actors, key=lambda node: xxh3_64_intdigest((node + part.base).encode()))].append(index)
    return shares


def _call(
    actor: Any, view: View, own: list[int], operation: Callable[..., Any], arguments: Sequence[Any]
) -> Any:
    manifest = replace(view.manifest, parts=tuple(view.manifest.parts[index] for index in own))
    dataset = view.handle.name, view.handle.cache_results, view.version.head, view.version.commit, manifest
    return actor.run.remote(dataset, operation, arguments)
