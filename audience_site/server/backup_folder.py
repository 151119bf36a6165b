"""The backups that the site makes. Their folder is the only record of them, so it outlasts a restore."""

import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from audience_site.platform import home

NAME = "meeseeks-%Y%m%d-%H%M%SZ.zip"


@dataclass(frozen=True)
class Backup:
    path: Path
    made: datetime
    bytes: int

    @property
    def age(self) -> timedelta:
        return timezone.now() - self.made


def path() -> Path:
    """One that the admin chose is not made here: it may be a disk that is not mounted."""
    return Path(settings.BACKUP_FOLDER).expanduser() if settings.BACKUP_FOLDER else home.folder("backups")


def new_path() -> Path:
    return path() / timezone.now().astimezone(UTC).strftime(NAME)


def backups() -> list[Backup]:
    """The newest first. Other files in the folder are left alone."""
    return sorted(_found(), key=lambda backup: backup.made, reverse=True)


def free_bytes() -> int:
    return shutil.disk_usage(path()).free


def _found() -> Iterator[Backup]:
    for file in path().glob("*.zip"):
        with suppress(ValueError, FileNotFoundError):
            yield Backup(file, datetime.strptime(file.name, NAME).replace(tzinfo=UTC), file.stat().st_size)
