"""Stored exports: their names, their downloads, and their removal."""

import os
import shutil
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import IO

import polars as pl
from django.http import FileResponse
from django.utils import timezone
from django.utils.text import slugify

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences.gate import Gate
from audience_site.exports import planning
from audience_site.exports.models import Export
from audience_site.platform import home, limits
from audience_site.platform.errors import Forbidden
from audience_site.platform.templatetags.ui import people

OVERTAKEN = "Someone was erased while this was being written. Export it again."
OUTDATED = "This file is out of date: {}. Download a current file instead."
CAUSES = 'by a "never export" rule, a holdout or a deletion'


class Outdated(mc.BadInput):
    """A stored file holds someone who may no longer be exported."""


def create(path: Path, mode: str = "wb") -> IO[bytes]:
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))


def name_for(export: Export, group: str | None, day: date) -> str:
    """Only letters, digits and hyphens, whatever the audience is called."""
    platform = export.format if export.file_format.for_ads else ""
    words = [export.title, _group_label(export, group), "sample" if export.k else "", platform, str(day)]
    return f"{'-'.join(filter(None, map(_slug, words)))}.{export.file_format.extension}"


def _group_label(export: Export, group: str | None) -> str:
    """Groups such as A+ and A- are numbered, or one's file would overwrite the other's."""
    if export.split is None or group is None:
        return ""
    names = [each.name for each in export.split.groups]
    return group if len(set(map(_slug, names))) == len(names) else f"{names.index(group) + 1} {group}"


def _slug(text: str) -> str:
    return slugify(text, allow_unicode=True)[:40].strip("-_")


def open_file(export: Export, number: int) -> IO[bytes]:
    if export.status != "ready":
        reasons = {"working": "It is still being written.", "delivered": "It went straight to whoever asked."}
        reason = export.problem or reasons.get(export.status, "Its files have expired. Export it again.")
        raise mc.BadInput(f"This export cannot be downloaded. {reason}")
    if not 0 <= number < len(export.files):
        raise mc.BadInput(f"This export has no file number {number}.")
    return _path_of(export, number).open("rb")


def _path_of(export: Export, number: int) -> Path:
    path = export.folder / str(number)
    if not path.exists() or path.stat().st_size != export.files[number]["bytes"]:
        raise mc.DataDamaged("This export's file is no longer whole. Export it again.")
    return path


def download(user: User, export: Export, number: int) -> FileResponse:
    """A stored file is held to today's rules: it must not hand out someone who has opted out since."""
    require_access(user, export)
    if reason := staleness(export):
        raise Outdated(reason)
    return hand_over(user, export, number)


def staleness(export: Export) -> str:
    """Why its stored files would be refused today, if they would."""
    if export.status != "ready" or not export.rows:
        return ""
    with export.dataset.open().snapshot() as snapshot:
        gate = planning.gate_of(export, snapshot, export.catalog())
        if (fingerprint := gate.fingerprint(snapshot)) == export.fingerprint:
            return ""
        gate.check(snapshot)
        if count := _now_left_out(export, snapshot, gate):
            return OUTDATED.format(f"{people(count)} in it must now be left out, {CAUSES}")
        if gate.bars_an_address_in(snapshot, (_path_of(export, n) for n in range(len(export.files)))):
            return OUTDATED.format('an email or phone in it has come under a "never export" rule')
    Export.objects.filter(pk=export.pk).update(fingerprint=fingerprint)
    return ""


def require_access(user: User, export: Export) -> None:
    if export.is_exclusion and not user.is_admin:
        raise Forbidden("Only an admin can download an exclusion file.")


def hand_over(user: User, export: Export, number: int) -> FileResponse:
    file, name = open_file(export, number), export.files[number]["name"]
    audit.record(user, "downloaded", name, dataset=export.dataset.name, export=export.pk)
    return FileResponse(file, as_attachment=True, filename=name)


def _now_left_out(export: Export, snapshot: mc.Snapshot, gate: Gate) -> int:
    """Those who have been deleted count too: they may have opted out first."""
    # As hashes, so that millions of IDs take little memory.
    left_out = pl.concat(rows["id"].hash() for rows in snapshot.rows(~gate.admit(mc.everyone())))
    present = [snapshot.match("id", ids)["id"].hash() for ids in members(export)]
    return export.rows - sum(map(len, present)) + _overlap(present, left_out)


def _overlap(batches: list[pl.Series], others: pl.Series) -> int:
    return int(pl.concat([others.clear(), *batches]).is_in(others.implode()).sum())


def remove(export: Export) -> None:
    _remove_folder(export.folder)


def remove_expired() -> None:
    """Also what a killed job or a deleted dataset left behind."""
    folders = list(home.folder("exports").iterdir())  # first: a folder is made only after its row
    recent = Export.objects.filter(created__gt=timezone.now() - timedelta(days=2 * limits.EXPORT_DAYS))
    wanted = {each.key.hex for each in recent.select_related("job") if each.status in ("working", "ready")}
    for folder in folders:
        if folder.name not in wanted:
            _remove_folder(folder)


def note_members(export: Export, ids: pl.Series, first: int) -> None:
    """Lets a person be found in any format, even once their email address has changed."""
    with create(export.folder / f"members-{first}.parquet") as file:
        ids.to_frame("id").write_parquet(file, compression="lz4", statistics=False)


def members(export: Export) -> Iterator[pl.Series]:
    for path in export.folder.glob("members-*.parquet"):
        yield pl.read_parquet(path, glob=False)["id"]


def _remove_folder(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
