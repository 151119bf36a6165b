from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

from django.conf import settings
from django.db import models

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.platform.engine import store
from meeseeks_core import BadInput, UnknownDataset

DEMO = "demo"  # the name of the dataset of invented people

Keys = dict[str, str]  # each dataset's permanent ID, by its name


class Datasets(models.Manager["Dataset"]):
    """The store decides which datasets exist and what they are called; rows follow it.

    A row whose dataset is gone is hidden, not deleted, so that its audiences outlive a mishap.
    """

    def live(self, keys: Keys | None = None) -> models.QuerySet[Dataset]:
        keys = keys or store().datasets()
        known = set(self.values_list("name", "key"))
        for name, key in keys.items() - known:
            self.update_or_create(key=key, defaults={"name": name})
        return self.filter(key__in=keys.values())

    def named(self, name: str, keys: Keys | None = None) -> Dataset:
        keys = store().datasets() if keys is None else keys
        if name not in keys:
            raise UnknownDataset(name, keys)
        return self._row(keys[name], name)

    def for_request(self, name: str) -> Dataset:
        """A row that lasts for one request, so that the shards need not be asked for the names again."""
        row = self.named(name, keys := store().datasets())
        row.keys_seen = keys
        return row

    @contextmanager
    def snapshot(self, name: str) -> Iterator[tuple[Dataset, mc.Snapshot]]:
        """The dataset and a snapshot of it, for one round trip to the shards: a snapshot knows its key."""
        with (db := self._open(name)).snapshot() as snapshot:
            yield self._row(snapshot.dataset_id, db.name), snapshot

    @contextmanager
    def transaction(self, name: str) -> Iterator[mc.Transaction]:
        """On a dataset that must exist, which it learns with no round trip of its own."""
        with self._open(name).transaction() as transaction:
            if transaction.is_new:
                raise UnknownDataset(name, store().datasets())
            yield transaction

    def _open(self, name: str) -> mc.Database:
        try:
            return store().open(name)
        except BadInput:
            raise UnknownDataset(name, store().datasets()) from None

    def _row(self, key: str, name: str) -> Dataset:
        row = self.get_or_create(key=key, defaults={"name": name})[0]
        return row if row.name == name else self.live().get(pk=row.pk)

    def chosen(self, name: str | None) -> Dataset:
        """For a command's `--dataset`, which may be left out when there is just one."""
        if name is not None:
            return self.named(name)
        match list(self.live()):
            case [only]:
                return only
            case []:
                raise BadInput("There is no dataset yet. Make one with `meeseeks import FILE`.")
            case several:
                raise BadInput(f"Choose a dataset with --dataset: {', '.join(map(str, several))}.")


class Dataset(models.Model):
    key = models.CharField(max_length=64, unique=True)
    name = models.CharField(max_length=200)
    currency = models.CharField(max_length=3, blank=True, default="")  # of every event's amount

    keys_seen: Keys | None = None  # by the request that this row was looked up for

    objects: ClassVar[Datasets] = Datasets()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def open(self) -> mc.Database:
        """By key, so that an old row never opens another dataset that has taken its name."""
        engine = store()
        names = {key: name for name, key in (self.keys_seen or engine.datasets()).items()}
        if self.key not in names:
            raise UnknownDataset(self.name)
        return engine.open(names[self.key], dataset_id=self.key)

    def preference(self, user: User, name: str, default: Any = None) -> Any:
        stored = self.preferences.filter(user=user, name=name).first()
        return stored.value if stored else default

    def prefer(self, user: User, name: str, value: Any) -> None:
        self.preferences.update_or_create(user=user, name=name, defaults={"value": value})


class Preference(models.Model):
    """How one user likes a page of one dataset. It names fields by their permanent IDs."""

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="preferences")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    name = models.CharField(max_length=40)
    value = models.JSONField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["dataset", "user", "name"], name="one_preference_a_name")
        ]
