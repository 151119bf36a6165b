"""Loading a dataset before anyone asks, so that a first question is as quick as the second."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from numpy.typing import NDArray

from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields import kind_of
from meeseeks_core.index import postings_index, ranges
from meeseeks_core.index.postings import POSTINGS
from meeseeks_core.query.tree import Condition, InList, Test
from meeseeks_core.reading.snapshot import Snapshot
from meeseeks_core.reading.view import Handle, View
from meeseeks_core.storage.arrays import Array
from meeseeks_core.storage.bundles import Bundle, Section
from meeseeks_core.storage.cache_folder import CacheFolder
from meeseeks_core.storage.manifest import Manifest
from meeseeks_core.storage.metadata import describes_an_array
from meeseeks_core.storage.tasks import Task, together

LEAST_ROWS = 100_000  # a smaller part is quick to fetch from, and is soon merged into a larger one
_WARMED_FIELDS = 100

Maker = Callable[[], Task[NDArray[Any]]]


def state_of(manifest: Manifest) -> object:
    """What warming depends on. `None` for a dataset that is too small to need it."""
    large = [part.token for part in manifest.parts if part.rows >= LEAST_ROWS]
    return (large, manifest.spec) if large else None


def warm(handle: Handle) -> None:
    version = handle.catalog.existing(handle.name)
    with Snapshot(handle, version) as snapshot:
        if folder := handle.catalog.cache_folder:
            _map_parts(View(handle, version), folder)
        for field in [each for each in snapshot.spec.fields if kind_of(each).stored][:_WARMED_FIELDS]:
            kind = kind_of(field)
            snapshot.count(Condition(field.id, Test("set")))
            if kind.has_choices and not field.personal:  # those have about as many values as people
                snapshot.breakdown(None, field.id)
        snapshot.count_many([InList(each.id) for each in snapshot.lists])
    handle.catalog.cache.return_memory()


def _map_parts(view: View, folder: CacheFolder) -> None:
    """Maps the arrays and postings of each large part from the folder, and first makes those it lacks."""
    large = (part for part in view.parts if part.part.rows >= LEAST_ROWS)
    for section in (each for part in large for each in _sections(view, part)):
        for own in (*section.joins, section):
            _map(view, folder, own.bundle, _arrays(own))
        if POSTINGS.name in section.runs[0].metadata:
            _map(view, folder, section.bundle, [(section.name, partial(postings_index.build, section))])


def _map(view: View, folder: CacheFolder, bundle: Bundle, contents: Iterable[tuple[str, Maker]]) -> None:
    for name, maker in contents:
        if (
            name not in bundle.mapped
            and (array := folder.map(bundle.token, name, partial(_made, view, bundle.token, maker)))
            is not None
        ):
            bundle.mapped[name] = array
            view.layout.forget_columns()


def _sections(view: View, part: PartReader) -> Iterator[Section]:
    return filter(None, view.run(together(map(part.section, view.spec.stored_fields))))


def _arrays(section: Section) -> Iterator[tuple[str, Maker]]:
    for name in section.names_of(describes_an_array):
        if (array := Array(section, name)).length:
            yield array.name, array.fetch
    for name in ranges.names_in(section):
        yield ranges.mapped_name(section, name), partial(ranges.sort, section, name)


def _made(view: View, token: str, maker: Maker) -> NDArray[Any] | None:
    """Nothing for a part that has since been replaced, since it may hold someone who was erased."""
    return view.run(maker()) if token in view.handle.catalog.read(view.handle.name).bundles else None
