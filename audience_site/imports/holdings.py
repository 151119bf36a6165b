from audience_site.datasets.lifecycle import ON_DELETE
from audience_site.datasets.models import Dataset


@ON_DELETE.add
def discard_uploads(dataset: Dataset) -> None:
    for record in dataset.imports.all():
        record.discard()
