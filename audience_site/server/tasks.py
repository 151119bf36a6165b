import time
from contextlib import suppress
from datetime import timedelta

from audience_site import home
from audience_site.jobs.periodic import every

ABANDONED_AFTER = timedelta(hours=1)


@every(timedelta(minutes=10))
def delete_abandoned_uploads() -> None:
    """A web process that is killed during an upload leaves what it had received."""
    for file in home.folder("incoming").iterdir():
        with suppress(FileNotFoundError):
            if time.time() - file.stat().st_mtime > ABANDONED_AFTER.total_seconds():
                file.unlink()
