from collections.abc import Iterable

from audience_site.audiences.holdouts import LEARNED
from audience_site.audiences.models import Audience
from audience_site.campaigns.lookalikes.models import Lookalike
from audience_site.datasets.models import Dataset
from audience_site.datasets.uses import USES, Use


@LEARNED.add
def scores(dataset: Dataset) -> dict[str, Audience]:
    """Those who score highest are the seed's own people, so its holdouts follow the score."""
    learned = Lookalike.objects.filter(audience__dataset=dataset).exclude(field_id="")
    return {each.field_id: each.audience for each in learned.select_related("audience")}


@USES.add
def seeds(dataset: Dataset) -> Iterable[Use]:
    for each in Lookalike.objects.filter(audience__dataset=dataset).select_related("audience__dataset"):
        yield Use(
            "lookalike of", str(each), each.get_absolute_url(), each.audience.reference, "Delete that first."
        )
