from datetime import timedelta

from audience_site.exports.models import Export
from audience_site.jobs.models import Status
from audience_site.jobs.periodic import every
from audience_site.server.leftovers import abandon


@every(timedelta(seconds=10))
def clear_up_after_jobs() -> None:
    abandon(Export.objects.filter(job__status=Status.FAILED))
