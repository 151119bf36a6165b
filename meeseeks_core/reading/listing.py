"""A dataset's lists, and their entries as callers know them."""

from dataclasses import dataclass

import polars as pl

from meeseeks_core.execute import lists
from meeseeks_core.fields import key_kind_of
from meeseeks_core.index import fingerprints
from meeseeks_core.query.tree import InList
from meeseeks_core.reading import anywhere
from meeseeks_core.reading.view import View
from meeseeks_core.spec import ID
from meeseeks_core.storage.manifest import StoredList


@dataclass(frozen=True)
class ListInfo:
    id: str
    name: str
    match_on: str | None  # a field's name; `None` is the ID
    size: int
    previous_size: int | None = None  # of the version that can be put back


def described(view: View) -> tuple[ListInfo, ...]:
    names = {field.id: field.name for field in view.spec.fields}
    manifest = view.manifest
    previous = ((each, manifest.previous(each)) for each in manifest.named_lists)
    return tuple(
        ListInfo(each.id, each.name, names.get(each.match_on), each.size, old.size if old else None)
        for each, old in previous
    )


def entries(view: View, name: str) -> pl.Series:
    stored = view.manifest.list(name)
    latest = view.run(lists.entries(view.version.bundles_of(stored.pieces)))
    return _shown(view, stored, latest.filter("present")["text"].drop_nulls())


def unmatched(view: View, name: str, in_any_field: bool, among: pl.Series | None) -> pl.Series:
    stored = view.manifest.list(name)
    wanted = None if among is None else fingerprints.of(_keys(view, stored, among))
    return _shown(view, stored, anywhere.unmatched(view, InList(stored.id, in_any_field), wanted))


def besides(view: View, name: str, others: pl.Series) -> pl.Series:
    texts, stored = entries(view, name), view.manifest.list(name)
    return texts.filter(~_keys(view, stored, texts).is_in(_keys(view, stored, others).implode()))


def _shown(view: View, stored: StoredList, texts: pl.Series) -> pl.Series:
    return view.handle.translation.outward(texts) if stored.match_on == ID.id else texts


def _keys(view: View, stored: StoredList, texts: pl.Series) -> pl.Series:
    field = view.spec.field(stored.match_on)
    return key_kind_of(field).list_keys(view.entries(field, texts), view.spec)
