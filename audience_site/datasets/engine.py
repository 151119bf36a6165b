"""This process's connections to Redis: one store, and so one cache, shared by its threads."""

from __future__ import annotations

import os
import threading
from functools import cache, lru_cache

import redis
from django.conf import settings

import meeseeks_core as mc
from audience_site.shards.models import Shard
from meeseeks_core import ShardUnavailable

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
    return mc.Store(urls, cache_bytes=settings.CACHE_BYTES)


def jobs_redis() -> redis.Redis:
    return open_redis(settings.JOBS_URL)


@cache
def open_redis(url: str) -> redis.Redis:
    return redis.Redis.from_url(url)
