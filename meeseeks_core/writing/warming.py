"""Caches what a small write has just uploaded, since the next write would begin by fetching it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from meeseeks_core.execute.parts import PartReader
from meeseeks_core.index import fingerprints
from meeseeks_core.reading.view import View
from meeseeks_core.storage import keys
from meeseeks_core.storage.bundles import BundleDraft
from meeseeks_core.storage.server import Command
from meeseeks_core.storage.tasks import Task, together

_FEW_ROWS = 100


def warm(view: View, drafts: Mapping[str, BundleDraft]) -> None:
    """Makes the usual reads, and answers them from these drafts, which are by token."""
    stored: dict[Any, Any] = {keys.blobs(token): draft.blobs for token, draft in drafts.items()}
    for token, draft in drafts.items():
        stored |= {keys.array(token, name): bytes(data) for name, data in draft.arrays.items()}

    def answer(command: Command) -> Any:
        verb, key, *names = command
        return {"GET": lambda: stored[key], "HMGET": lambda: [stored[key][name] for name in names]}[
            str(verb)
        ]()

    task = together(_reads(view, drafts))
    with suppress(StopIteration, KeyError):  # it has ended, or wants something else
        requests = next(task)
        while True:
            requests = task.send(iter([answer(command) for _, command in requests]))


def _reads(view: View, drafts: Mapping[str, BundleDraft]) -> Iterator[Task[Any]]:
    for each in view.parts:
        if each.part.dead in drafts:
            yield each.dead()
        if each.part.token in drafts and each.part.rows <= _FEW_ROWS:
            yield _fingerprints(each)
            yield each.frame(view.spec.stored_fields, np.arange(each.part.rows))


def _fingerprints(part: PartReader) -> Task[object]:
    return (yield from fingerprints.read((yield from part.ids())))
