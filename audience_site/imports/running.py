"""Runs an import, for the wizard's jobs and for the command."""

import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from django.dispatch import receiver

import meeseeks_core as mc
from audience_site.audiences import refusals
from audience_site.audiences.consent import make_awaited
from audience_site.datasets.models import Dataset
from audience_site.imports.consent import Answers, Decider
from audience_site.imports.models import Import
from audience_site.jobs.models import Job, running_job
from audience_site.jobs.receipts import applied, audited
from audience_site.platform import home, limits
from audience_site.platform.engine import store
from audience_site.platform.registry import Registry
from meeseeks_core import sources

# For an upload that is a source's first data.
SCREENS = Registry[Callable[[Import], sources.Screen | None]]("holdings")
AFTER_IMPORT = Registry[Callable[[Import], None]]("holdings")


def run(
    record: Import,
    file: sources.Files,
    *,
    dry_run: bool,
    progress: mc.Progress,
    consent: Decider,
    copy: Path | None = None,
    **more: Any,
) -> sources.ImportReport:
    """`copy` is one more place for the rejected rows."""

    def decide(tx: mc.Transaction, report: sources.ImportReport) -> None:
        consent.decide(record.dataset, tx, report.consents)

    if record.dataset is None:
        refuse_taken_name(record.dataset_name)
    db = record.dataset.open() if record.dataset else store().open(record.dataset_name)
    record.rejected_rows.unlink(missing_ok=True)
    # It has no name, so that an import that is killed leaves no personal data behind.
    with tempfile.TemporaryFile(dir=home.folder("rejected")) as rejected:
        options = record.options | more
        read = partial(sources.import_file, db, file, progress=progress, rejected_to=rejected, **options)
        report = read(dry_run=True, before_commit=decide) if dry_run else _apply(record, read, decide)
        for path in (record.rejected_rows if record.pk else None, copy):
            if path and report.rejected:
                _save(rejected, path)
    return report


def _save(rows: IO[bytes], path: Path) -> None:
    rows.seek(0)
    with mc.whole_file(path) as file:
        shutil.copyfileobj(rows, file)


def refuse_taken_name(name: str) -> None:
    if name in store().datasets():
        raise mc.BadInput(f'There is already a dataset "{name}". Import into it, or choose another name.')


def name_after(filename: str) -> str:
    stem = Path(re.sub(r"(?i)\.(gz|zip)$", "", filename)).stem
    return " ".join(stem.split())[:100] or "people"


def run_upload(
    job: Job, record_id: int, dry_run: bool, remove_at_most: int | None = None, rules: Answers | None = None
) -> dict[str, Any]:
    def progress(done: int, total: int) -> None:
        job.progress(done, total, "Checking every row" if dry_run else "Importing")

    record = Import.objects.filter(pk=record_id).first()
    if record is None:
        raise mc.BadInput("The dataset has been deleted.")
    bounds: dict[str, Any] = {"max_bytes": limits.UPLOAD_BYTES, "remove_at_most": remove_at_most}
    bounds["screen"] = next(filter(None, (screen_for(record) for screen_for in SCREENS)), None)
    consent = Decider(rules or {})
    try:
        report = run(record, record.upload, dry_run=dry_run, progress=progress, consent=consent, **bounds)
    except sources.Question as question:
        return {"question": [question.option, question.problem, list(question.choices.items())]}
    if dry_run:
        return {"forecast": report.to_json()}
    record.upload.unlink(missing_ok=True)
    return {}


@receiver(applied)
def finish_upload(job: Job, **_: object) -> None:
    """For a job that stopped between its commit and its end. Its rejected rows are lost."""
    for record in Import.objects.filter(job=job, report__isnull=True):
        with suppress(mc.UnknownDataset):  # deleted or renamed since
            _keep(record, job.result)
        record.upload.unlink(missing_ok=True)


def _apply(
    record: Import, read: Callable[..., sources.ImportReport], decide: Callable[..., None]
) -> sources.ImportReport:
    """The audit log, and any job, are told of the report before the commit, which may be the last step."""

    def note(tx: mc.Transaction, report: sources.ImportReport) -> None:
        decide(tx, report)
        detail.update({name: getattr(report, name) for name in ("created", "updated", "rejected", "removed")})
        if job := running_job.get():
            Job.objects.filter(pk=job).update(result=report.to_json())

    if record.dataset:
        refusals.keep(record.dataset)
    with audited(record.user, "imported", record.filename, dataset=record.target) as detail:
        report = read(before_commit=note)
    _keep(record, report.to_json())
    return report


def _keep(record: Import, report: dict[str, Any] | None) -> None:
    record.dataset = record.dataset or Dataset.objects.named(record.dataset_name)
    make_awaited(record.user, record.dataset)
    record.report = report
    record.save(update_fields=["dataset", "report"] if record.pk else None)
    refusals.keep(record.dataset)
    for follow_up in AFTER_IMPORT:
        follow_up(record)
