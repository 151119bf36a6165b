"""Takes an uploaded file in, with the choices that were made for the last file like it."""

import hashlib
import re
import shutil
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from django.core.files.move import file_move_safe
from django.core.files.uploadedfile import TemporaryUploadedFile, UploadedFile

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.datasets.meanings import CARTS
from audience_site.datasets.models import Dataset
from audience_site.imports.models import Import
from audience_site.platform import limits
from meeseeks_core import sources

_NEVER_AGAIN = {"replace", "replace_events", "same_day", "time_zone", "country", "id_kind"}
_OF_THE_DATASET = {"match_on", "unmatched", "blanks"}


def receive(
    files: "list[UploadedFile[bytes]]", user: User, dataset: Dataset | None, name: str
) -> tuple[Import, bool]:
    """The record, and whether an earlier file's choices are filled in."""
    filename = ", ".join(each.name or "upload" for each in files)[-255:]
    record = Import(filename=filename, user=user, dataset=dataset, dataset_name=name)
    record.upload.touch(0o600)
    try:
        _store(files, record.upload)
        reading = {"sheet": sources.EVERY_FILE} if len(files) > 1 else {}
        record.layout = _layout(record, reading)
        remembered = _remembered(record)
        record.options = proposed(record, remembered | reading).to_json()
        record.save()
    except BaseException:
        record.upload.unlink()
        raise
    return record, sources.Options.of(remembered | {"preset": True}) != sources.Options()


def _store(files: "list[UploadedFile[bytes]]", path: Path) -> None:
    if len(files) > 1:
        with zipfile.ZipFile(path, "w") as archive:
            for number, file in enumerate(files, 1):  # which tells files of one name apart
                with archive.open(f"{number}. {file.name}", "w", force_zip64=True) as member:
                    shutil.copyfileobj(file, member)
    elif isinstance(files[0], TemporaryUploadedFile):
        file_move_safe(files[0].temporary_file_path(), str(path), allow_overwrite=True)
    else:
        path.write_bytes(files[0].read())


def move_to(record: Import, dataset: Dataset) -> None:
    """What was chosen for a new dataset may not suit this one, so only the form of the file is kept."""
    reading = {name: value for name, value in record.options.items() if name in sources.FORM_OPTIONS}
    record.dataset, record.job = dataset, None
    record.options = proposed(record, _remembered(record) | reading).to_json()


def proposed(record: Import, options: Mapping[str, Any], unnamed: bool = False) -> sources.Options:
    """`unnamed` says that nobody chose the name of the events in `options`."""

    def finds(field: str, values: pl.Series) -> bool:
        with record.dataset.open().snapshot() as snapshot:  # type: ignore[union-attr]
            return len(snapshot.match(field, values)) > 0

    bounded = {**options, "max_bytes": limits.UPLOAD_BYTES}
    filled = sources.propose(record.upload, spec_of(record), finds if record.dataset else None, **bounded)
    if "orders" in filled.events and (unnamed or not options.get("events")):
        events = filled.events["orders"]
        filled = replace(filled, events={_name_for(events, record.filename): events})
    return replace(filled, max_bytes=sources.Options.max_bytes)


def _name_for(events: Mapping[str, Any], filename: str) -> str:
    """Carts or views that were added to the orders would count as purchases."""
    words = re.findall(r"[^\W\d_]+", filename.partition(".")[0].lower())
    title = " ".join(word for word in words if word != "export")[:100]
    are_orders = events.get("key") or (events.get("amount") and not CARTS.search(title))
    return "orders" if are_orders else title or "events"


def spec_of(record: Import) -> mc.Spec:
    return record.dataset.open().spec if record.dataset else mc.Spec()


def preview(record: Import) -> sources.Preview:
    return sources.preview(record.upload, spec_of(record), max_bytes=limits.UPLOAD_BYTES, **record.options)


def _layout(record: Import, reading: Mapping[str, Any]) -> str:
    try:
        table = sources.open_table(record.upload, sources.Options(max_bytes=limits.UPLOAD_BYTES, **reading))
        marks = sorted(heading.casefold() for heading in table.columns)
    except sources.Question as question:
        marks = [question.option, record.target]  # with no headings to go by, only for the same dataset
    return hashlib.sha256(repr(marks).encode()).hexdigest()


def _remembered(record: Import) -> dict[str, Any]:
    alike = Import.objects.filter(layout=record.layout, report__isnull=False)
    same_dataset = alike.filter(dataset=record.dataset).first() if record.dataset else None
    earlier = same_dataset or alike.first()
    if earlier is None:
        return {}
    forgotten = _NEVER_AGAIN | (set() if same_dataset else _OF_THE_DATASET)
    forgotten |= {"sheet"} if earlier.options.get("sheet") == sources.EVERY_FILE else set()
    forgotten |= {"id_column"} if earlier.options.get("events") and not same_dataset else set()
    options = {name: value for name, value in earlier.options.items() if name not in forgotten}
    spec = spec_of(record)  # whose fields may have changed kind since, or have been deleted
    for heading, settings in options.get("kinds", {}).items():
        name = settings.get("name") or heading
        if settings.get("kind") != sources.IGNORE and (spec.follow(name) or spec.has_dropped(name)):
            settings.pop("kind", None)
    return options
