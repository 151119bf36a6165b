"""The demo's finished experiment, whose effect is planted, and its priority group."""

import math
from datetime import timedelta

import numpy as np
import polars as pl
from django.utils import timezone

import meeseeks_core as mc
from audience_site.audiences import resolve
from audience_site.campaigns import experiments, priorities
from audience_site.campaigns.models import Experiment
from audience_site.datasets.models import Dataset

SEED = 2024
SHARES = [
    {"name": "Newsletter", "percent": 80, "holdout": False},
    {"name": "Holdout", "percent": 20, "holdout": True},
]
PERSUADED = 0.03  # the share of those mailed who order because of it
ORDER = ("Lapsed high spenders", "Ready to upgrade", "Gadget lovers")


def add(dataset: Dataset) -> None:
    priorities.create(None, dataset, "This week", [resolve.find(dataset, name) for name in ORDER])
    started = timezone.now() - timedelta(45)
    split = resolve.find(dataset, ORDER[-1]).splits.create(
        name="Gadget newsletter", seed=SEED, shares=SHARES, created=started
    )
    experiments.enrol(experiment := experiments.of(split), at=started)
    experiment.set(ended=started + timedelta(31))
    split.delete()


def plant_effect(dataset: Dataset) -> None:
    """After each load, since that replaces everyone's orders."""
    for experiment in dataset.experiments.filter(seed=SEED, user=None):
        db = dataset.open()
        mailed = experiment.entrants["Newsletter"]
        persuaded = pl.concat(db.rows(mailed & mc.InSplit(SEED + 1, 0, _share(db.count(mailed)))))
        if (
            (orders := db.spec.find("orders"))
            and orders.find_property("channel")
            and orders.find_property("category")
        ):
            db.update_many(persuaded.with_columns(orders=_orders(experiment, len(persuaded))))


def _share(mailed: int) -> float:
    """In a small demo it is larger, so that the verdict still finds it."""
    return min(max(PERSUADED, 4.5 / math.sqrt(mailed or 1)), 0.3)


def _orders(experiment: Experiment, count: int) -> pl.Series:
    """One for each person, mostly in the first week."""
    rng = np.random.default_rng(SEED)
    delays = pl.Series(rng.exponential(4 * 86_400, count).clip(60, 28 * 86_400).astype(int))
    lines = pl.select(time=pl.lit(experiment.created) + pl.duration(seconds=pl.lit(delays))).with_columns(
        amount=pl.Series(rng.lognormal(4.3, 0.6, count).round(2)),
        key=pl.lit("newsletter"),
        value=pl.lit("Wireless earbuds"),
        category=pl.lit("Gadgets"),
        channel=pl.lit("store"),
    )
    return lines.select(pl.concat_list(pl.struct(pl.all()))).to_series()
