from datetime import timedelta

from audience_site.exports import files
from audience_site.jobs.periodic import every


@every(timedelta(hours=1))
def remove_expired_exports() -> None:
    files.remove_expired()
