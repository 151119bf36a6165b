"""Turns a consent column into a "never export" rule."""

from itertools import count

from django.db import transaction

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.audiences import saving, suppression
from audience_site.audiences.models import Audience
from audience_site.datasets.models import Dataset

DESCRIPTION = "They have not given their consent, and are never exported."


@transaction.atomic
def add_rule(user: User | None, dataset: Dataset, query: mc.Query, name: str, channel: str = "") -> Audience:
    """`query` is those who must not go out. Safe to repeat, and changes no audience that is there."""
    definition = dataset.open().with_ids(query).to_json()
    rules = dataset.audiences.exclude(never_export=None)
    audience = next((each for each in rules if each.definition == definition), None)
    if audience is None:
        new = Audience(dataset=dataset, name=_unused(dataset, name), description=DESCRIPTION)
        audience = saving.save(new, query, user)
    suppression.mark(user, dataset, audience, channel=channel, confirmed=True)
    return audience


def _unused(dataset: Dataset, name: str) -> str:
    taken, stem = set(dataset.audiences.values_list("folded_name", flat=True)), " ".join(name.split())[:180]
    names = (f"{stem} ({number})" if number > 1 else stem for number in count(1))
    return next(each for each in names if mc.fold(each) not in taken)
