"""On the PYTHONPATH of the product's processes, this shortens their waits and makes small work look large."""

import django

set_up = django.setup


def set_up_hurried(*arguments, **options):
    set_up(*arguments, **options)
    from audience_site.exports import running
    from audience_site.jobs import periodic
    from audience_site.server import processes
    from tests.faults import timings
    from tests.faults.harness import model, worker

    worker.hurry(slack=timings.PRODUCT_SLACK)
    running.CELLS_AT_ONCE = len(model.IDS) * (1 + len(model.SPEC))  # so one more column takes a job
    processes.LONGEST_PAUSE_SECONDS = 0.5
    every = periodic.every
    periodic.every = lambda interval: every(interval / 5)


django.setup = set_up_hurried
