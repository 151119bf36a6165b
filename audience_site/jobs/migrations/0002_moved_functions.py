from django.apps.registry import Apps
from django.db import migrations
from django.utils import timezone

from audience_site.jobs.moved import MOVED_FUNCTIONS


def follow_moves(apps: Apps, editor: object) -> None:
    jobs = apps.get_model("jobs", "Job").objects
    # Freezing a list took other arguments then.
    jobs.filter(status="queued", function="audience_site.lists.changes.freeze_job").update(
        status="failed",
        error="Meeseeks was upgraded before this began. Start it again.",
        finished=timezone.now(),
    )
    for old, new in MOVED_FUNCTIONS.items():
        jobs.filter(function=old).update(function=new)


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial")]

    operations = [migrations.RunPython(follow_moves)]
