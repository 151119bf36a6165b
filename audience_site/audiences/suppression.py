"""Adding and lifting "never export" rules."""

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences import refusals, rules
from audience_site.audiences.models import Audience, NeverExport
from audience_site.datasets.models import Dataset


class MatchesNobody(mc.BadInput):
    """A rule that leaves nobody out is more often a mistake than not."""


def mark(
    user: User | None,
    dataset: Dataset,
    thing: mc.ListInfo | Audience,
    *,
    channel: str = "",
    confirmed: bool = False,
) -> None:
    rules.checked_channel(channel)
    subject = {"audience": thing} if isinstance(thing, Audience) else {"list_id": thing.id}
    people = dataset.open().count(rules.covered_by(dataset, NeverExport(**subject).query))
    if not people and not confirmed:
        raise MatchesNobody(
            f'"{thing.name}" matches nobody in this dataset, so today it would leave nobody out.'
        )
    rule = impose(dataset, channel, user, **subject)
    refusals.keep(dataset)
    detail = {"dataset": dataset.name, "people": people, "channel": rule.channel or None}
    audit.record(user, "marked as never export", thing.name, **detail)


def impose(dataset: Dataset, channel: str, user: User | None = None, **subject: object) -> NeverExport:
    """A rule that is wanted on a second channel applies to everything: marking never lets anyone out."""
    rule, _ = dataset.never_export.get_or_create(**subject, defaults={"user": user, "channel": channel})
    if rule.channel not in ("", channel):
        rule.channel = ""
        rule.save(update_fields=["channel"])
    return rule


def lift(user: User | None, rule: NeverExport, name: str) -> None:
    rule.delete()
    refusals.stop_keeping(rule)
    audit.record(user, "lifted never export", name, dataset=rule.dataset.name)
