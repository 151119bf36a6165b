from django import template

import meeseeks_core as mc
from audience_site.datasets.models import Dataset

register = template.Library()


@register.simple_tag
def sampling_fields(dataset: Dataset) -> dict[str, list[mc.Field]]:
    single = [each for each in dataset.open().spec.fields if not mc.kind_of(each).several]
    return {"stratify": [each for each in single if mc.kind_of(each).is_category], "one_per": single}
