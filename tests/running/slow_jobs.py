"""Jobs for real workers to run. `python -m tests.running.slow_jobs NAME` starts one and prints its ID."""

import os
import sys
import time

import django


def forever(job):
    while True:
        job.progress(0, 1, f"pid {os.getpid()} ")
        time.sleep(0.1)


def add_person(job):
    from audience_site.datasets.models import Dataset

    Dataset.objects.named("people").open().index({"id": f"job{job.pk}", "city": "Bonn"})


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "audience_site.settings"
    django.setup()
    from audience_site.jobs.running import start
    from tests.running import slow_jobs

    print(start(getattr(slow_jobs, sys.argv[1]), "A test", None).pk)
