"""When a backup is made, and when one is deleted."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.template.defaultfilters import filesizeformat
from django.utils import timezone

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.datasets.shards import changes
from audience_site.jobs.models import Job
from audience_site.jobs.running import start
from audience_site.platform.engine import store
from audience_site.privacy.backups.backup import back_up
from audience_site.server import backup_folder

PAUSE_BETWEEN_TRIES = timedelta(hours=1)
SPARE_BYTES = 256 << 20


def interval() -> timedelta:
    return timedelta(hours=settings.BACKUP_HOURS)


def latest_job() -> Job | None:
    """Unless it made its file: a backup records its own job as unfinished, which a restore brings back."""
    job = Job.objects.of(run_job).first()
    return None if job and job.is_over and _has_its_file(job) else job


def _has_its_file(job: Job) -> bool:
    return any(
        job.created.replace(microsecond=0) <= each.made <= timezone.now() for each in backup_folder.backups()
    )


def is_due() -> bool:
    # After the clock has been put back, a backup from the future must not stop all others.
    if not interval() or any(timedelta() <= each.age < interval() for each in backup_folder.backups()):
        return False
    job = latest_job()
    return not (job and abs(timezone.now() - job.created) < PAUSE_BETWEEN_TRIES) and bool(store().datasets())


def is_overdue(newest: backup_folder.Backup) -> bool:
    return bool(interval()) and newest.age > interval() + PAUSE_BETWEEN_TRIES


@transaction.atomic
def start_job(user: User | None) -> None:
    if not (job := latest_job()) or job.is_over:
        start(run_job, "The backup", user)


def run_job(job: Job) -> None:
    if (
        not store().datasets()
    ):  # or, after the home shard was lost, empty backups would push out the good ones
        raise mc.BadInput("There is no dataset to back up.")
    if not backup_folder.path().is_dir():
        raise mc.BadInput(f"The folder {backup_folder.path()} does not exist.")
    path, spare = backup_folder.new_path(), _spare_bytes()

    def progress(done: int, total: int | None) -> None:
        _require_room(spare)
        job.progress(done, total, "Backing up")

    progress(0, None)
    back_up(path, progress)
    for old in backup_folder.backups():
        if old.age > timedelta(days=settings.BACKUP_DAYS) and old.path != path:
            old.path.unlink(missing_ok=True)


def delete(user: User, name: str) -> None:
    for backup in backup_folder.backups():
        if backup.path.name == name:
            backup.path.unlink(missing_ok=True)
            audit.record(user, "deleted backup", name)


def _spare_bytes() -> int:
    """A backup must never take the room in which the built-in shards rewrite their files."""
    shares_their_disk = backup_folder.path().stat().st_dev == settings.HOME.stat().st_dev
    built_in = [status for status, row in changes.statuses() if row and row.is_private and shares_their_disk]
    return SPARE_BYTES + sum(status.memory for status in built_in)


def _require_room(spare: int) -> None:
    if backup_folder.free_bytes() < spare:
        raise mc.WriteFailed(
            f"It would leave less than {filesizeformat(spare)} free on the disk of {backup_folder.path()}. "
            "Free some space, delete older backups, or set MEESEEKS_BACKUP_FOLDER to another disk."
        )
