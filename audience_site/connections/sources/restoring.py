"""A backup has no credentials, so a restore keeps those that this home has."""

from audience_site.connections.sources.models import Source, WriteKey
from audience_site.datasets.models import Dataset


class Credentials:
    """As they are before the restore."""

    def __init__(self) -> None:
        self._logins = list(Source.objects.values_list("name", "address", "credentials"))
        self._keys = list(WriteKey.objects.select_related("dataset"))
        self._datasets = list(Dataset.objects.values_list("key", flat=True))

    def keep(self) -> list[str]:
        """A write key that was revoked since the backup stays so, and one that was made since still works."""
        for name, address, credentials in self._logins:
            Source.objects.filter(name=name, address=address).update(credentials=credentials)
        restored = Dataset.objects.in_bulk(self._datasets, field_name="key")
        WriteKey.objects.filter(dataset__in=restored.values()).delete()
        for key in self._keys:
            if dataset := restored.get(key.dataset.key):
                key.pk, key.dataset = None, dataset
                key.save()
        lacking = Source.objects.filter(has_credentials=True, credentials="")
        return [f'The source "{each}" needs its address and password again.' for each in lacking]
