"""Bringing IDs, emails, phones and events under today's rules, before a dataset's first use."""

import logging
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np
import polars as pl

from meeseeks_core.common.folding import ODD_SPACE
from meeseeks_core.execute.parts import PartReader
from meeseeks_core.fields import key_kind_of, kind_of, phone
from meeseeks_core.fields.base import text_series
from meeseeks_core.fields.events import storage
from meeseeks_core.fields.identity import IDENTITY
from meeseeks_core.fields.term import TermKind
from meeseeks_core.index import terms
from meeseeks_core.reading.addresses import key_fields
from meeseeks_core.reading.view import Handle, View
from meeseeks_core.spec import ID, Field
from meeseeks_core.storage.lease import Lease
from meeseeks_core.storage.manifest import KEY_RULES, Manifest, StoredList
from meeseeks_core.writing.draft import Draft
from meeseeks_core.writing.lists import distinct, hashed_entries, with_list

log = logging.getLogger(__name__)


def is_due(manifest: Manifest) -> bool:
    return manifest.key_rules < KEY_RULES


def upgrade(handle: Handle, lease: Lease) -> None:
    if not is_due(handle.catalog.read(handle.name, lease).manifest):
        return
    with Draft(handle, lease) as draft:
        view = draft.before
        parts = [part for part in view.parts if _is_outdated(view, part)]
        twins = _twins(view, parts)
        draft.rewrite(parts, partial(_read_again, view, twins))
        draft.steps.append(partial(_with_lists, draft, twins))
        draft.commit()
    if twins:
        log.warning(
            'In "%s", %d IDs differed from another only by invisible characters. Their profiles were kept. '
            'Find them with the query: id contains "(duplicate"',
            handle.name,
            len(twins),
        )


def _is_outdated(view: View, part: PartReader) -> bool:
    """Dead rows count: an erasure must still find them."""
    spec, rows = view.spec, np.arange(part.part.rows)
    events = (view.run(part.section(field)) for field in spec.fields if kind_of(field).timed)
    if any(map(storage.is_outdated, filter(None, events))):
        return True
    for field in (each for each in spec.fields if isinstance(kind_of(each), TermKind)):
        section = None if kind_of(field).timed else view.run(part.section(field))
        if section and view.run(terms.spellings(section)).str.contains(ODD_SPACE).any():
            return True
    for field in key_fields(spec):
        cells = view.run(part.take(field, rows))
        if _were_misread(field, cells.struct["text"] if field.kind == "phone" else cells, view).any():
            return True
        if field.kind == "phone" and spec.country_field:
            countries = view.run(part.take(spec.country_field, rows))
            if not phone.in_own_country(cells, countries, spec.country).equals(cells):
                return True
    return False


def _were_misread(field: Field, texts: pl.Series, view: View) -> pl.Series:
    changed = key_kind_of(field).clean(texts, view.spec).ne_missing(texts)
    is_email = texts.str.contains("@", literal=True).fill_null(False)
    return changed | is_email if field.kind == "phone" else changed


def _twins(view: View, parts: list[PartReader]) -> dict[str, str]:
    """A new ID for each person whose own would now be someone else's, or empty. Merging could lose values."""
    live = (view.run(part.take(ID, view.run(part.live()).rows())) for part in parts)
    old = pl.concat([text_series([]), *(ids.filter(_were_misread(ID, ids, view)) for ids in live)])
    keys = IDENTITY.keys(old, view.spec)
    taken = {keys[int(place)] for _, _, places in view.find(ID, keys) for place in places}
    twins: dict[str, str] = {}
    numbers = count(1)
    for id, key in zip(old, keys, strict=True):
        if not key or key in taken:
            twins[id] = f"{key or ''} (duplicate {next(numbers)})".strip()
        taken.add(key)
    return twins


def _read_again(view: View, twins: dict[str, str], cells: pl.DataFrame) -> pl.DataFrame:
    cells = cells.with_columns(cells[ID.id].replace(twins))
    for field in key_fields(view.spec):
        texts = cells[field.id].struct["text"] if field.kind == "phone" else cells[field.id]
        if (misread := _were_misread(field, texts, view)).any():
            again, _ = key_kind_of(field).read(texts.set(~misread, None), view.context(field))
            cells = cells.with_columns(again.zip_with(misread, cells[field.id]).alias(field.id))
    return cells


def _with_lists(draft: Draft, twins: dict[str, str], manifest: Manifest) -> Manifest:
    for stored in manifest.lists:
        manifest = with_list(manifest, _upgraded(draft, twins, stored))
    return replace(manifest, key_rules=KEY_RULES)


def _upgraded(draft: Draft, twins: dict[str, str], stored: StoredList) -> StoredList:
    """A twin joins each list that has the ID which it could not keep."""
    spec, field = draft.spec, draft.spec.field(stored.match_on)
    kind, texts = key_kind_of(field), draft.lists.entries(stored.pieces)["text"]
    holds_ids = not kind.list_keys(texts, spec).equals(kind.keys(texts, spec))
    if holds_ids or _were_misread(field, texts, draft.before).any():
        stored = draft.lists.rekeyed(stored, spec)
    if field is ID and twins:
        old = hashed_entries(text_series(list(twins)), ID, spec, present=True).with_columns(
            new=text_series(list(twins.values()))
        )
        joining = old.drop_nulls("hash").pipe(lambda own: own.filter(draft.lists.holds(stored, own)))["new"]
        if len(joining):
            stored = draft.lists.changed(stored, distinct(hashed_entries(joining, ID, spec, present=True)))
    return stored
