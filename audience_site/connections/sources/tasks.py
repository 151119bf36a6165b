from datetime import timedelta

from audience_site.connections.sources import freshness
from audience_site.jobs import alerts
from audience_site.jobs.models import Alert
from audience_site.jobs.periodic import every

LATE = "No run has ended well in the hour since it was due. See that a worker is running and is not held up."


@every(timedelta(minutes=1))
def report_late_sources() -> None:
    late = {
        f"{each.source.key}:late": each.source for each in freshness.of_sources() if each.trouble == "late"
    }
    Alert.objects.filter(key__regex=r"^source:\d+:late$").exclude(key__in=late).delete()
    for key, source in late.items():
        alerts.report(key, f"The source “{source}” is late", LATE, source.get_absolute_url())
