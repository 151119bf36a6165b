"""Tasks that repeat. An app declares its own in `tasks.py`."""

import logging
from collections.abc import Callable
from datetime import timedelta

import redis
from django.db import close_old_connections

from audience_site.platform.engine import jobs_redis
from meeseeks_core import StorageError

Task = Callable[[], None]

log = logging.getLogger(__name__)
TASKS: dict[Task, timedelta] = {}


def every(interval: timedelta) -> Callable[[Task], Task]:
    def register(task: Task) -> Task:
        TASKS[task] = interval
        return task

    return register


def run_if_due(task: Task) -> None:
    """The turn is kept in Redis, so it holds across restarts and between machines."""
    name = f"{task.__module__}.{task.__name__}"
    try:
        if jobs_redis().set(f"meeseeks:periodic:{name}", 1, nx=True, px=TASKS[task]):
            close_old_connections()
            task()
    except (StorageError, redis.RedisError) as error:
        log.warning("%s must wait: %s", name, error)
    except Exception:
        log.exception("%s failed", name)
