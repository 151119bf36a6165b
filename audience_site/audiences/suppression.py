"""Adding and lifting "never export" rules."""

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences import rules
from audience_site.audiences.models import Audience, NeverExport
from audience_site.datasets.models import Dataset


class MatchesNobody(mc.BadInput):
    """A rule that leaves nobody out is more often a mistake than not."""


def mark(
    user: User | None, dataset: Dataset, thing: mc.ListInfo | Audience, *, confirmed: bool = False
) -> None:
    subject = {"audience": thing} if isinstance(thing, Audience) else {"list_id": thing.id}
    people = dataset.open().count(rules.covered_by(dataset, NeverExport(**subject).query))
    if not people and not confirmed:
        raise MatchesNobody(
            f'"{thing.name}" matches nobody in this dataset, so today it would leave nobody out.'
        )
    NeverExport.objects.get_or_create(dataset=dataset, **subject, defaults={"user": user})
    audit.record(user, "marked as never export", thing.name, dataset=dataset.name, people=people)


def lift(user: User | None, rule: NeverExport, name: str) -> None:
    rule.delete()
    audit.record(user, "lifted never export", name, dataset=rule.dataset.name)
