from collections.abc import Iterable

from audience_site.campaigns.lookalikes.models import Lookalike
from audience_site.datasets.models import Dataset
from audience_site.datasets.uses import USES, Use


@USES.add
def seeds(dataset: Dataset) -> Iterable[Use]:
    for each in Lookalike.objects.filter(audience__dataset=dataset).select_related("audience__dataset"):
        yield Use(
            "lookalike of", str(each), each.get_absolute_url(), each.audience.reference, "Delete that first."
        )
