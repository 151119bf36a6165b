from collections.abc import Iterable

from audience_site.audiences.gate import BARRED_IDS
from audience_site.datasets.models import Dataset


@BARRED_IDS.add
def being_erased(dataset: Dataset) -> Iterable[str]:
    """An erasure has to wait for a running import, and the person must not go out meanwhile."""
    return dataset.erasures.exclude(person="").values_list("person", flat=True)
