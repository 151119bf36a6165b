"""Storing a long list's matches again, once the parts that it was matched against have been replaced."""

from dataclasses import replace
from functools import partial

from meeseeks_core.reading import lists
from meeseeks_core.reading.view import Source, View
from meeseeks_core.storage.catalog import Version
from meeseeks_core.storage.manifest import Manifest, Piece, StoredList
from meeseeks_core.writing.lists import LONG, ListWriter, with_list

_UNMATCHED_SHARE = 1 / 16  # below this, each process matches the new parts quickly enough by itself


def rematch_one(source: Source) -> bool:
    """Returns whether any piece needed it. No list's entries change."""
    catalog = source.catalog
    with View(source, catalog.existing(source.name)).pinned() as view, catalog.uploads() as uploads:
        pieces = ((stored, piece) for stored in view.manifest.lists for piece in stored.pieces)
        for stored, old in (each for each in pieces if _is_outdated(view, *each)):
            new = ListWriter(view, uploads).rematched(old, stored.match_on)
            catalog.commit(source.name, partial(_with_piece, source, old, new))
            return True
    return False


def _is_outdated(view: View, stored: StoredList, piece: Piece) -> bool:
    if piece.rows < LONG:
        return False
    matched = view.run(view.version.bundles[piece.token].section(lists.ENTRIES)).facts.get(lists.MATCHED, ())
    sections = view.run(view.sections(view.spec.field(stored.match_on)))
    unmatched = sum(section.rows for section in sections if section.key not in matched)
    return unmatched > max(view.layout.extent.total * _UNMATCHED_SHARE, LONG)


def _with_piece(source: Source, old: Piece, new: tuple[Piece, ...], version: Version) -> Manifest:
    manifest = source.catalog.existing(source.name, version).manifest
    for stored in manifest.lists:
        if old in stored.pieces:
            place = stored.pieces.index(old)
            return with_list(
                manifest, replace(stored, pieces=stored.pieces[:place] + new + stored.pieces[place + 1 :])
            )
    return manifest
