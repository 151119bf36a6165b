"""Hands people out, and records it. Pages, the API, commands and jobs all come through here."""

import logging
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import polars as pl
from django.db import transaction
from django.http import FileResponse
from django.utils import timezone

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences.gate import REASONS
from audience_site.exports import files
from audience_site.exports.models import STOPPED, Export
from audience_site.exports.planning import Portion, plan
from audience_site.jobs import running as jobs
from audience_site.jobs.models import Job
from audience_site.platform import home, limits
from audience_site.platform.registry import Registry

CELLS_AT_ONCE = 300_000  # more than this is left to a job
ORDER = (
    *("dataset", "audience", "title", "definition", "format", "fields"),
    *("k", "seed", "stratify", "one_per", "split", "channel", "holdouts", "with_holdout", "is_exclusion"),
)
PLAN = (
    *("title", "definition", "versions", "fields", "wording", "fingerprint"),
    *("size", *REASONS, "released", "unusable", "rows", "file_count"),
)
BEFORE_TAKING = Registry[Callable[[Export], None]](
    "holdings"
)  # once it is planned, and before anyone is read

log = logging.getLogger(__name__)


def start(export: Export) -> Export:
    """Writes a small export now, and leaves a large one to a job."""
    if not write(export, most_cells=CELLS_AT_ONCE).finished:
        with transaction.atomic():
            export.job = jobs.start(write_in_job, f"The export of {export}", export.user, export_id=export.pk)
            export.save(update_fields=["job"])
    return export


def write_in_job(job: Job, export_id: int) -> None:
    write(Export.objects.get(pk=export_id), partial(job.progress, note="Writing"))


def write(
    export: Export, progress: mc.Progress = lambda done, total: None, most_cells: float = math.inf
) -> Export:
    """The files are offered only once all of them are whole. One past `most_cells` is only planned."""
    if export.pk is None:
        export.save()  # before the snapshot, so that an erasure can see that it is under way
    try:
        with export.dataset.open().snapshot() as snapshot:
            portions = plan(export, snapshot)
            _store(export, PLAN)
            if export.rows * (1 + len(export.file_format.fields(snapshot.spec, export.fields))) <= most_cells:
                _announce(export)
                _write_files(export, snapshot, portions, progress)
                _finish(export)
    except OSError as error:  # a full disk, or an erasure that took the folder away
        raise mc.WriteFailed(_give_up(export, error)) from error
    except BaseException as error:
        if export.fingerprint:
            _give_up(export, error)
        else:  # it could not be planned, so it was refused rather than taken
            export.delete()
        raise
    return export


def download_current(user: User, earlier: Export, number: int, *, via: str) -> FileResponse:
    """Writes an export again and hands a file over in one request, so that no opt-out can come between."""
    files.require_access(user, earlier)
    if not 0 <= number < len(earlier.files):
        raise mc.BadInput(f"This export has no file number {number}.")
    if not earlier.wording:
        raise mc.BadInput("Its definition named someone who has been erased. Make a new export.")
    export = Export(user=user, via=via, **{name: getattr(earlier, name) for name in ORDER})
    export.versions, wanted = dict(earlier.catalog().versions), earlier.files[number]["group"]
    if wanted is not None and not export.split:
        raise mc.BadInput(f'The split that had the group "{wanted}" has ended. Export it again.')
    if wanted in export.held_groups and not export.with_holdout:
        raise mc.BadInput(f'"{wanted}" is held back. Export it again, and ask for the holdout.')
    groups = [file["group"] for file in write(export).files]
    return files.hand_over(user, export, groups.index(wanted))


def draw(export: Export) -> pl.Series:
    with export.dataset.open().snapshot() as snapshot:
        return draw_from(snapshot, export)


def draw_from(snapshot: mc.Snapshot, export: Export, most: int = mc.limits.SAMPLE_SIZE) -> pl.Series:
    """The IDs of a sample that goes straight to its caller, with no file kept."""
    (portion,) = plan(export, snapshot)
    limits.enforce(portion.rows, most, "IDs in one reply (make an export instead)")
    _announce(export)
    frames = snapshot.rows(
        portion.people,
        (),
        export.k,
        int(export.seed),
        stratify=export.stratify or None,
        one_per=export.one_per or None,
    )
    ids = pl.concat(frames)["id"]
    export.finished = timezone.now()
    with transaction.atomic():
        export.save()
        _audit(export)
    return ids


def _announce(export: Export) -> None:
    for hook in BEFORE_TAKING:
        hook(export)


def _write_files(
    export: Export, snapshot: mc.Snapshot, portions: list[Portion], progress: mc.Progress
) -> None:
    home.private(export.folder)
    done = 0

    def on_rows(rows: pl.DataFrame) -> None:
        nonlocal done
        progress(done, export.rows)
        files.note_members(export, rows["id"], first=done)
        done += rows.height

    export.files = [_write_file(export, snapshot, *each, on_rows) for each in enumerate(portions)]


def _write_file(
    export: Export,
    snapshot: mc.Snapshot,
    number: int,
    portion: Portion,
    on_rows: Callable[[pl.DataFrame], None],
) -> dict[str, Any]:
    path, seed = export.folder / str(number), int(export.seed) if export.seed else None
    with files.create(path) as file:
        written = mc.export(
            snapshot,
            portion.people,
            file,
            format=export.format,
            fields=export.fields,
            k=export.k,
            seed=seed,
            stratify=export.stratify or None,
            one_per=export.one_per or None,
            on_rows=on_rows,
        )
    if written.rows != portion.rows:
        raise mc.DataDamaged(f"{portion.rows:,} people were counted, but {written.rows:,} were read.")
    export.escaped += written.escaped
    name = files.name_for(export, portion.group, snapshot.today)
    return {"name": name, "group": portion.group, "rows": written.rows, "bytes": path.stat().st_size}


@transaction.atomic
def _finish(export: Export) -> None:
    export.finished = timezone.now()
    _store(export, ("escaped", "files", "finished"))
    _audit(export)


def _store(export: Export, columns: Iterable[str]) -> None:
    changes = {name: getattr(export, name) for name in columns}
    if not Export.objects.filter(pk=export.pk, failure="").update(**changes):
        raise mc.WriteFailed(files.OVERTAKEN)


def _give_up(export: Export, error: BaseException) -> str:
    """Returns the reason on record, which is the first one given."""
    log.warning("Export %s failed: %s", export.pk, type(error).__name__)
    files.remove(export)
    reason = str(error) if isinstance(error, mc.MeeseeksError) else STOPPED
    if isinstance(error, OSError):
        reason = f"The file could not be written: {error.strerror or error}."
    Export.objects.filter(pk=export.pk, failure="").update(failure=reason)
    export.refresh_from_db(fields=["failure"])
    return export.failure


def _audit(export: Export) -> None:
    audit.record(
        export.user,
        "exported" if export.k is None else "sampled",
        export,
        dataset=export.dataset.name,
        export=export.pk,
        format=export.format,
        fields=export.fields,
        rows=export.rows,
        seed=export.seed,
        channel=export.channel or None,
        holdout="included" if export.holdouts or export.with_holdout else None,
        via=export.via,
    )
