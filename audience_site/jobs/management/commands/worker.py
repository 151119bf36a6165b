from importlib import import_module
from typing import Any

import rq
from django.conf import settings
from django.db import connections
from rq.serializers import JSONSerializer

from audience_site import commands
from audience_site.datasets.engine import open_redis
from audience_site.jobs.models import Job
from audience_site.jobs.running import queue


class Command(commands.Command):
    help = "Without `up`: run jobs, one at a time."

    def handle(self, **options: Any) -> None:
        import_module(settings.ROOT_URLCONF)  # once here, not in each job's own process
        jobs = queue()
        open_redis.cache_clear()  # rq lengthens its connection's timeout, which jobs should not inherit
        worker = rq.Worker(
            [jobs], connection=jobs.connection, serializer=JSONSerializer, work_horse_killed_handler=fail
        )
        worker.work(logging_level="WARNING")


def fail(killed: rq.job.Job, *_: object) -> None:
    Job.objects.fail(pk=killed.args[0])
    connections.close_all()  # a connection must not be shared with the next fork
