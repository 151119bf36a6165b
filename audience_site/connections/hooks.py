"""How other apps take part in syncs. Each adds to these in its `holdings.py`."""

from collections.abc import Callable

import polars as pl

from audience_site.connections.models import Sync
from audience_site.datasets.models import Dataset
from audience_site.platform.registry import Registry

# Given a batch's ID and the people whose adds were acknowledged. After a kill, a batch may come again.
ON_ADDED = Registry[Callable[[Sync, str, pl.Series], None]]("holdings")
BEFORE_SAVING = Registry[Callable[[Sync], None]]("holdings")  # may raise `BadInput`
SOURCES = Registry[Callable[[Dataset], dict[str, str]]]("holdings")  # their schedules' keys, by name
STALENESS = Registry[Callable[[Dataset], str]]("holdings")  # why its data is out of date, if it is

on_added, before_saving = ON_ADDED.add, BEFORE_SAVING.add
