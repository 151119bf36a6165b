"""Copying every dataset to an archive, and back onto any shards."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from meeseeks_core.errors import BadInput
from meeseeks_core.fields import kind_of
from meeseeks_core.fields.base import Context
from meeseeks_core.keeping import archive
from meeseeks_core.keeping.archive import Saved
from meeseeks_core.reading import lists, rows
from meeseeks_core.reading.view import Source, View
from meeseeks_core.storage.catalog import Catalog, Version
from meeseeks_core.storage.manifest import Manifest
from meeseeks_core.translation import Translation
from meeseeks_core.writing.building import fullness, weigh
from meeseeks_core.writing.draft import Draft, Progress

Attach = Callable[[], Mapping[str, bytes]]


class WouldOverwrite(BadInput):
    """A restore met datasets, and was not told to replace them."""


class _Tally:
    def __init__(self, total: int, progress: Progress) -> None:
        self._done, self._total, self._progress = 0, total, progress

    def add(self, people: int) -> None:
        self._done += people
        self._progress(self._done, self._total)


def back_up(catalog: Catalog, path: Path, attach: Attach, progress: Progress) -> dict[str, int]:
    versions, attachments = _one_moment(catalog, attach)
    tally = _Tally(sum(_people(version.manifest) for version in versions.values()), progress)
    with catalog.pinning(versions.values()), archive.writing(path) as writer:
        saved = [
            _save(View(_source(catalog, name), version), f"datasets/{number}", writer, tally)
            for number, (name, version) in enumerate(versions.items(), 1)
        ]
        writer.finish(saved, attachments)
    return {each.name: each.people for each in saved}


@contextmanager
def restoring(
    catalog: Catalog, path: Path, overwrite: bool, progress: Progress
) -> Iterator[Mapping[str, bytes]]:
    with archive.reading(path) as reader, ExitStack() as stack:
        present = _present(catalog, overwrite)
        names = sorted({*present, *(each.name for each in reader.datasets)})
        leases = {name: stack.enter_context(catalog.lease(name)) for name in names}
        tally = _Tally(sum(each.people for each in reader.datasets), progress)
        stack.callback(catalog.collector.keep_collecting)
        restored: dict[str, Manifest] = {}
        for saved in reader.datasets:
            # Under a name that no dataset has, so that it starts empty. It is never committed.
            draft = stack.enter_context(Draft(_source(catalog, ""), leases[saved.name]))
            restored[saved.name] = _load(saved, reader, draft, tally)
        _present(catalog, overwrite)
        yield reader.attachments
        for name in names:
            catalog.discard_if_damaged(name)
        while not catalog.swap(
            {name: (catalog.read(name), restored.get(name)) for name in names}, list(leases.values())
        ):
            pass


def _one_moment(catalog: Catalog, attach: Attach) -> tuple[dict[str, Version], Mapping[str, bytes]]:
    """Attachments may refer to datasets, fields and lists, so those must hold still while they are made."""

    def outline(versions: dict[str, Version]) -> list[object]:
        manifests = {name: version.manifest for name, version in versions.items()}
        return [(name, m.id, m.spec, [each.id for each in m.lists]) for name, m in manifests.items()]

    before = catalog.read_all()
    while True:
        attachments, after = attach(), catalog.read_all()
        if outline(before) == outline(after):
            return after, attachments
        before = after


def _save(view: View, folder: str, writer: archive.Writer, tally: _Tally) -> Saved:
    manifest, fields = view.manifest, archive.columns(view.spec)
    profiles: list[str] = []
    for frame in rows.stored(view, view.members(None), fields):
        name = f"{folder}/profiles/{len(profiles) + 1:05}.parquet"
        profiles.append(writer.add_table(name, rows.show(view, frame, fields)))
        tally.add(len(frame))
    files = {}
    for stored in manifest.lists:
        entries = view.run(lists.entries([view.version.bundles[piece.token] for piece in stored.pieces]))
        table = entries.filter("present").drop("present")
        files[stored.id] = writer.add_table(f"{folder}/lists/{stored.id}.parquet", table)
    bare = replace(manifest, parts=(), lists=tuple(replace(each, pieces=()) for each in manifest.lists))
    return Saved(view.source.name, bare, _people(manifest), profiles, files)


def _load(saved: Saved, reader: archive.Reader, draft: Draft, tally: _Tally) -> Manifest:
    draft.spec = saved.manifest.spec
    waiting: list[pl.DataFrame] = []
    full = 0.0
    for name in saved.profiles:
        cells = _stored(reader.table(name), draft)
        share = fullness(len(cells), weigh(cells))
        if waiting and full + share > 1.000001:
            draft.add(pl.concat(waiting))
            waiting, full = [], 0
        waiting.append(cells)
        full += share
        tally.add(len(cells))
    if waiting:
        draft.add(pl.concat(waiting))
    return replace(
        saved.manifest,
        parts=tuple(each.part for each in draft.parts()),
        lists=tuple(
            draft.lists.replaced(each, reader.table(saved.lists[each.id]).with_columns(present=True))
            for each in saved.manifest.lists
        ),
    )


def _stored(table: pl.DataFrame, draft: Draft) -> pl.DataFrame:
    cells = {}
    for field in archive.columns(draft.spec):
        column = table[field.name]
        cells[field.id], problems = kind_of(field).read(column, Context(field, draft.spec, draft.today))
        for problem in problems.values():
            raise BadInput(f'The backup\'s field "{field.name}" cannot be restored. {problem}')
    return pl.DataFrame(cells)


def _present(catalog: Catalog, overwrite: bool) -> list[str]:
    names = list(catalog.datasets())
    if names and not overwrite:
        raise WouldOverwrite(f"Restoring would replace the datasets that are here: {', '.join(names)}.")
    return names


def _people(manifest: Manifest) -> int:
    return sum(part.live for part in manifest.parts)


def _source(catalog: Catalog, name: str) -> Source:
    return Source(catalog, name, cache_results=False, translation=Translation())
