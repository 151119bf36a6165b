"""Whom the "never export" rules cover, and what only an admin may change, so that it stays that way."""

from dataclasses import replace

import meeseeks_core as mc
from audience_site.audiences import resolve
from audience_site.audiences.models import Audience
from audience_site.datasets.models import Dataset
from meeseeks_core.destinations.syncing import CHANNELS as CHANNELS


def checked_channel(channel: str) -> str:
    if channel and channel not in CHANNELS:
        raise mc.BadInput(f"The channel must be one of: {', '.join(CHANNELS)}.")
    return channel


def suppressed(dataset: Dataset, channel: str = "") -> mc.Query | None:
    """Everyone under a rule that applies to the channel, ready to count. With no channel, all rules do."""
    rules = definition(dataset, channel)
    return rules if rules is None else widened(rules)


def definition(dataset: Dataset, channel: str = "") -> mc.Query | None:
    """The rules as they are written, with their audiences expanded."""
    rules = _rules(dataset, channel)
    return rules if rules is None else resolve.expand(dataset, rules).active()


def covered_by(dataset: Dataset, rule: mc.Query) -> mc.Query:
    return widened(resolve.expand(dataset, rule))


def widened(rule: mc.Query, negated: bool = False) -> mc.Query:
    """With its lists matching any ID, email or phone. Not those under `not`: more people would get out."""
    if isinstance(rule, mc.InList):
        return replace(rule, anywhere=not negated)
    if isinstance(rule, mc.InRank):  # more people to rank among would push others out
        return rule
    negated ^= isinstance(rule, mc.Not)
    return rule.with_children([widened(child, negated) for child in rule.children])


def never_export_lists(dataset: Dataset) -> set[str]:
    """The IDs of the lists from which taking someone off could let them be exported."""
    clauses = _clauses(dataset)
    ranked = (each for rank in clauses if isinstance(rank, mc.InRank) for each in rank.references())
    widened_lists = {each.name for each in clauses if isinstance(each, mc.InList) and each.anywhere}
    return widened_lists | {each.name for each in ranked if each.to == "list"}


def consent_lists(dataset: Dataset) -> set[str]:
    """The IDs of the lists to which adding someone could let them be exported: `not list "Consented"`."""
    return {each.name for each in _clauses(dataset) if isinstance(each, mc.InList) and not each.anywhere}


def protects(audience: Audience) -> bool:
    rules = _rules(audience.dataset)
    return rules is not None and audience in resolve.AudienceCatalog(audience.dataset).reached_from(rules)


def _rules(dataset: Dataset, channel: str = "") -> mc.Query | None:
    marked = dataset.never_export.select_related("audience")
    rules = tuple(rule.query for rule in marked if not channel or rule.channel in ("", channel))
    return mc.Or(rules) if rules else None


def _clauses(dataset: Dataset) -> list[mc.Query]:
    people = suppressed(dataset)
    return [] if people is None else list(people.walk())
