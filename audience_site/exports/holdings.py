from audience_site.datasets.lifecycle import ON_DELETE
from audience_site.datasets.models import Dataset
from audience_site.exports import files


@ON_DELETE.add
def remove_files(dataset: Dataset) -> None:
    for export in dataset.exports.all():
        files.remove(export)
