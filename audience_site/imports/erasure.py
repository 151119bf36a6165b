"""Removes a person from everything that imports keep."""

from collections.abc import Collection
from pathlib import Path

import polars as pl
from django.db.models import Q

import meeseeks_core as mc
from audience_site import home
from audience_site.datasets.models import Dataset
from audience_site.imports.models import Import
from audience_site.imports.running import run_upload
from audience_site.jobs.models import Job
from audience_site.keeping.scrubbing import eraser, scrub
from meeseeks_core import sources


def purge(dataset: Dataset, identifiers: Collection[str]) -> int:
    """Deletes the uploads and rejected rows that mention an identifier. Returns how many files held one.

    It covers the dataset's imports, those that have no dataset yet, and files left by a deleted dataset.
    """
    identifiers = [each.strip() for each in identifiers if each.strip()]
    if not identifiers:
        return 0
    pattern = rf"(?i)(^|\W)(?:{'|'.join(map(pl.escape_regex, identifiers))})(\W|$)"
    records = Import.objects.filter(Q(dataset=dataset) | Q(dataset=None))
    purged = sum(_purge_upload(each, pattern) + _purge_rows(each.rejected_rows, pattern) for each in records)
    for record in records:
        _scrub(record, identifiers)
    known = set(Import.objects.values_list("token", flat=True))
    orphans = [path for path in home.folder("rejected").glob("*.csv") if path.stem not in known]
    return purged + sum(_purge_rows(path, pattern) for path in orphans)


def _purge_upload(record: Import, pattern: str) -> bool:
    if not record.upload.exists() or not _may_mention(record, pattern):
        return False
    if record.job and record.is_busy:
        record.job.cancel()
    record.upload.unlink(missing_ok=True)
    record.rejected_rows.unlink(missing_ok=True)
    return True


def _may_mention(record: Import, pattern: str) -> bool:
    reading = {name: record.options.get(name) for name in ("encoding", "delimiter")}
    try:
        table = sources.open_table(record.upload, sources.Options(header=False, **reading))
        columns = (sources.as_text(cells) for batch in table.batches() for cells in batch.cells.values())
        return len(table.sheets) > 1 or any(cells.str.contains(pattern).any() for cells in columns)
    except mc.BadInput:
        return True


def _purge_rows(path: Path, pattern: str) -> bool:
    if not path.exists() or not path.stat().st_size:
        return False
    rows = pl.read_csv(path, has_header=False, infer_schema=False, glob=False)
    mentions = pl.any_horizontal(pl.exclude(rows.columns[0]).str.contains(pattern).fill_null(False))
    kept = rows.filter(~mentions | (pl.int_range(pl.len()) == 0))
    if len(kept) < len(rows):
        with mc.whole_file(path) as file:
            kept.write_csv(file, include_header=False, include_bom=True, line_terminator="\r\n")
    return len(kept) < len(rows)


def _scrub(record: Import, identifiers: Collection[str]) -> None:
    """Reports, questions and errors quote cells, and a row filter can name someone."""
    row = Import.objects.filter(pk=record.pk)
    scrub(row, ["report"], identifiers)
    scrub(Job.objects.of(run_upload).filter(arguments__record_id=record.pk), ["result", "error"], identifiers)
    if "where" in record.options:
        row.update(options=record.options | {"where": eraser(identifiers)(record.options["where"])})
