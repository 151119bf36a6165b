import threading
import time
from typing import Any

from django.utils.module_loading import autodiscover_modules

from audience_site.jobs.periodic import TASKS, Task, run_if_due
from audience_site.platform import commands


class Command(commands.Command):
    help = "Without `up`: run the tasks that repeat."

    def handle(self, **options: Any) -> None:
        autodiscover_modules("tasks")
        for task in TASKS:  # a thread each, so that a long one delays no other
            threading.Thread(target=repeat, args=[task], daemon=True).start()
        threading.Event().wait()


def repeat(task: Task) -> None:
    while True:
        run_if_due(task)
        time.sleep(min(TASKS[task].total_seconds(), 60))
