from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from audience_site.imports.models import Import
from audience_site.jobs.periodic import every
from audience_site.platform import home, limits

_JUST_ARRIVED = timedelta(hours=1)  # a file is written before its row is


@every(timedelta(hours=1))
def expire_files() -> None:
    """Uploads and rejected rows hold personal data, so they are kept neither long nor without an import."""
    records = {record.token: record for record in Import.objects.select_related("job").defer("report")}
    kept_days = {"uploads": limits.UPLOAD_DAYS, "rejected": limits.REJECTED_ROWS_DAYS, "incoming": 0}
    for folder, days in kept_days.items():
        for path in home.folder(folder).iterdir():
            record = records.get(path.stem)
            is_needed, lifetime = record and record.is_busy, timedelta(days) if record else _JUST_ARRIVED
            with suppress(FileNotFoundError):  # its import may have just removed it
                if not is_needed and _age(path) > lifetime:
                    path.unlink()


def _age(path: Path) -> timedelta:
    return timedelta(seconds=timezone.now().timestamp() - path.stat().st_mtime)
