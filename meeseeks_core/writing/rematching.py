"""Storing a long list's matches again, once the parts that it was matched against have been replaced."""

from dataclasses import replace
from functools import partial

from meeseeks_core.execute import lists
from meeseeks_core.reading.view import View
from meeseeks_core.storage.manifest import Manifest, Piece, StoredList
from meeseeks_core.writing.draft import Draft
from meeseeks_core.writing.lists import LONG, with_list

_UNMATCHED_SHARE = 1 / 16  # below this, each process matches the new parts quickly enough by itself


def outdated(view: View) -> list[tuple[StoredList, Piece]]:
    long = (
        (stored, piece) for stored in view.manifest.lists for piece in stored.pieces if piece.rows >= LONG
    )
    most = max(view.layout.extent.total * _UNMATCHED_SHARE, LONG)
    return [(stored, piece) for stored, piece in long if _unmatched_rows(view, stored, piece) > most]


def rematch(draft: Draft, pieces: list[tuple[StoredList, Piece]]) -> None:
    """No list's entries change."""
    for stored, old in pieces:
        draft.steps.append(partial(_with_piece, old, draft.lists.rematched(old, stored.match_on)))


def _unmatched_rows(view: View, stored: StoredList, piece: Piece) -> int:
    matched = (
        view.run(view.version.bundles[piece.token].section(lists.ENTRIES)).metadata.get(lists.MATCHED) or ()
    )
    sections = view.run(view.sections(view.spec.field(stored.match_on)))
    return sum(section.rows for section in sections if section.key not in matched)


def _with_piece(old: Piece, new: Piece, manifest: Manifest) -> Manifest:
    for stored in manifest.lists:
        if old in stored.pieces:  # a list changes without the lease, so it may be gone
            pieces = tuple(new if each == old else each for each in stored.pieces)
            return with_list(manifest, replace(stored, pieces=pieces))
    return manifest
