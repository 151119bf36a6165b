from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from audience_site import home, limits
from audience_site.imports.models import Import
from audience_site.jobs.periodic import every

_JUST_ARRIVED = timedelta(hours=1)  # a file is written before its row is


@every(timedelta(hours=1))
def expire_files() -> None:
    """Uploads and rejected rows hold personal data, so they are kept neither long nor without an import."""
    records = {record.token: record for record in Import.objects.select_related("job").defer("report")}
    for folder, days in (("uploads", limits.UPLOAD_DAYS), ("rejected", limits.REJECTED_ROWS_DAYS)):
        for path in home.folder(folder).iterdir():
            record = records.get(path.stem)
            if _age(path) > (timedelta(days) if record else _JUST_ARRIVED) and not (
                record and record.is_busy
            ):
                path.unlink(missing_ok=True)


def _age(path: Path) -> timedelta:
    return timedelta(seconds=timezone.now().timestamp() - path.stat().st_mtime)
