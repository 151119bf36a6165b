"""This process's connections to Redis: one store, and so one cache, shared by its threads."""

from __future__ import annotations

import os
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache

import redis
from django.conf import settings

import meeseeks_core as mc
from audience_site.platform.models import Shard
from meeseeks_core import ShardUnavailable

FORGETTING_SECONDS = 1  # how often a process looks for erasures, even if nobody asks it anything

opening = threading.Lock()


def store() -> mc.Store:
    """Follows the Shard rows, so a change reaches every process with no restart."""
    urls = Shard.objects.urls()
    if not urls:
        raise ShardUnavailable("There are no shards yet. Start Meeseeks with `meeseeks up`.")
    with opening:
        return open_store(urls, os.getpid())


@lru_cache(maxsize=1)
def open_store(urls: tuple[str, ...], pid: int) -> mc.Store:
    """The store that this one replaces is not closed: other threads may still be reading from it."""
    opened = mc.Store(
        urls,
        cache_bytes=settings.CACHE_BYTES,
        cache_folder=settings.CACHE_FOLDER,
        ray_address=settings.RAY_ADDRESS,
    )
    threading.Thread(
        target=_keep_forgetting, args=[weakref.WeakMethod(opened.forget_erased)], daemon=True
    ).start()
    return opened


def _keep_forgetting(method: weakref.WeakMethod[Callable[[], None]]) -> None:
    """For as long as anything else uses the store."""
    while True:
        time.sleep(FORGETTING_SECONDS)
        if (forget := method()) is None:
            return
        with suppress(mc.StorageError):
            forget()
        del forget


def jobs_redis() -> redis.Redis:
    return open_redis(settings.JOBS_URL)


@cache
def open_redis(url: str) -> redis.Redis:
    return redis.Redis.from_url(url)
