from typing import Any

from django import template

from audience_site.campaigns.lookalikes.models import Lookalike
from audience_site.datasets.models import Dataset

register = template.Library()


@register.inclusion_tag("campaigns/lookalikes/_list.html")
def lookalikes_card(dataset: Dataset) -> dict[str, Any]:
    rows = Lookalike.objects.filter(audience__dataset=dataset).select_related("audience__dataset")
    return {"lookalikes": rows.order_by("audience__folded_name")}
