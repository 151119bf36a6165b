"""Takes an uploaded file in, with the choices that were made for the last file like it."""

import hashlib
from typing import Any

from django.core.files.move import file_move_safe
from django.core.files.uploadedfile import TemporaryUploadedFile, UploadedFile

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.datasets.models import Dataset
from audience_site.imports.models import Import
from audience_site.platform import limits
from meeseeks_core import sources


def receive(file: "UploadedFile[bytes]", user: User, dataset: Dataset | None, name: str) -> Import:
    record = Import(filename=(file.name or "upload")[-255:], user=user, dataset=dataset, dataset_name=name)
    if isinstance(file, TemporaryUploadedFile):
        file_move_safe(file.temporary_file_path(), str(record.upload))
    else:
        record.upload.touch(0o600)
        record.upload.write_bytes(file.read())
    try:
        record.layout = _layout(record)
        record.options = _remembered(record)
        record.save()
    except BaseException:
        record.upload.unlink()
        raise
    return record


def spec_of(record: Import) -> mc.Spec:
    return record.dataset.open().spec if record.dataset else mc.Spec()


def preview(record: Import) -> sources.Preview:
    return sources.preview(record.upload, spec_of(record), max_bytes=limits.UPLOAD_BYTES, **record.options)


def _layout(record: Import) -> str:
    try:
        table = sources.open_table(record.upload, sources.Options(max_bytes=limits.UPLOAD_BYTES))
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
    forgotten = {"replace", "time_zone", "country", "id_kind"} | (
        set() if same_dataset else {"match_on", "blanks"}
    )
    options = {name: value for name, value in earlier.options.items() if name not in forgotten}
    spec = spec_of(record)  # whose fields may have changed kind since
    for heading, settings in options.get("kinds", {}).items():
        if settings.get("kind") != sources.IGNORE and spec.find(settings.get("name") or heading):
            settings.pop("kind", None)
    return options
