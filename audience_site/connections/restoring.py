"""A restore cannot take back what has been sent, so ledgers stay as they are, and so do destinations."""

import shutil

from audience_site.connections import syncs
from audience_site.connections.models import Destination, Sync
from audience_site.datasets.models import Dataset


class Connections:
    """The destinations and syncs as they are before the restore."""

    def __init__(self) -> None:
        self._destinations = list(Destination.objects.all())
        self._syncs = list(Sync.objects.select_related("dataset", "destination"))

    def keep(self) -> list[str]:
        """Among the restored rows."""
        for each in self._destinations:
            values = {name: getattr(each, name) for name in ("name", "kind", "settings", "credentials")}
            Destination.objects.update_or_create(values, key=each.key)
        Sync.objects.filter(key__in=[each.key for each in self._syncs if each.has_run]).update(has_run=True)
        restored = set(Sync.objects.values_list("key", flat=True))
        later = [each for each in self._syncs if each.key not in restored and each.ledger.exists]
        lost = [each for each in Sync.objects.all() if each.has_lost_ledger]
        return [
            *map(_keep_for_removals, later),
            *(f'The sync "{each}" does not know whom it has sent, and waits. See its page.' for each in lost),
        ]


def _keep_for_removals(sync: Sync) -> str:
    if not (dataset := Dataset.objects.filter(key=sync.dataset.key).first()):
        shutil.rmtree(sync.ledger.folder)
        return f'The sync "{sync}" is gone with its dataset. Its people are still in "{sync.destination}".'
    kept = {name: getattr(sync, name) for name in ("key", "name", "target", "is_exclusion", "has_run")}
    destination = Destination.objects.get(key=sync.destination.key)
    syncs.keep_schedule(Sync.objects.create(**kept, dataset=dataset, destination=destination, is_paused=True))
    return f'The sync "{sync}" is newer than the backup. Until you delete it, it only passes on opt-outs.'
