"""Copying every dataset to an archive."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from meeseeks_core.execute import lists
from meeseeks_core.maintenance import archive
from meeseeks_core.maintenance.archive import Saved
from meeseeks_core.maintenance.erased import Erased
from meeseeks_core.reading import rows
from meeseeks_core.reading.subqueries import rows_across
from meeseeks_core.reading.translation import Translation
from meeseeks_core.reading.view import Handle, View
from meeseeks_core.storage.catalog import Catalog, Version
from meeseeks_core.storage.manifest import Manifest
from meeseeks_core.writing.draft import Progress

Attach = Callable[[], Mapping[str, bytes]]


class Counter:
    def __init__(self, total: int, progress: Progress) -> None:
        self._done, self._total, self._progress = 0, total, progress

    def add(self, people: int) -> None:
        self._done += people
        self._progress(self._done, self._total)


def back_up(catalog: Catalog, path: Path, attach: Attach, progress: Progress) -> dict[str, int]:
    versions, attachments = _one_moment(catalog, attach)
    counter = Counter(sum(_people(version.manifest) for version in versions.values()), progress)
    with catalog.pinning(versions.values()), archive.writing(path) as writer:
        saved = [
            _save(View(source_of(catalog, name), version), f"datasets/{number}", writer, counter)
            for number, (name, version) in enumerate(versions.items(), 1)
        ]
        writer.finish(saved, attachments)
    return {each.name: each.people for each in saved}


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


def _save(view: View, folder: str, writer: archive.Writer, counter: Counter) -> Saved:
    manifest, fields = view.manifest, archive.columns(view.spec)
    profiles: list[str] = []
    for frame in rows.stored(view, view.members(None), fields):
        name = f"{folder}/profiles/{len(profiles) + 1:05}.parquet"
        profiles.append(writer.add_table(name, rows.show(view, frame, fields)))
        counter.add(len(frame))
    files = {}
    for stored in manifest.lists:
        entries = view.run(lists.entries(view.version.bundles_of(stored.pieces)))
        table = entries.filter("present").drop("present")
        files[stored.id] = writer.add_table(f"{folder}/lists/{stored.id}.parquet", table)
    writer.add_erased(manifest.id, Erased.read(view.handle.catalog, manifest.id))
    bare = replace(manifest, parts=(), lists=tuple(replace(each, pieces=()) for each in manifest.lists))
    return Saved(view.handle.name, bare, _people(manifest), profiles, files)


def _people(manifest: Manifest) -> int:
    return sum(part.live for part in manifest.parts)


def source_of(catalog: Catalog, name: str) -> Handle:
    return Handle(catalog, name, cache_results=False, translation=Translation(), rows_across=rows_across)
