"""What audiences, splits and rules depend on."""

from collections.abc import Iterable

from django.db import transaction
from django.urls import reverse

import meeseeks_core as mc
from audience_site.audiences import holdouts, refusals, rules, saving
from audience_site.audiences.models import Audience, Split
from audience_site.datasets.lifecycle import COUNTS
from audience_site.datasets.models import Dataset
from audience_site.datasets.uses import PINNED_USES, RUNNING_USES, USES, Use


@saving.AFTER_SAVING.add
def follow_edited_rules(audience: Audience) -> None:
    if rules.protects(audience):
        transaction.on_commit(lambda: refusals.keep(audience.dataset))


@COUNTS.add
def count_audiences(dataset: Dataset) -> dict[str, int]:
    return {"audiences": dataset.audiences.count()}


@USES.add
def saved_audiences(dataset: Dataset) -> Iterable[Use]:
    for each in dataset.audiences.all():
        kind = "archived audience" if each.archived else "audience"
        yield Use(kind, each.name, each.get_absolute_url(), each.query)


@USES.add
def computed_fields(dataset: Dataset) -> Iterable[Use]:
    for each in dataset.open().spec.computed_fields:
        url = reverse("audiences:edit_computed", args=[dataset.name, each.id])
        yield Use("computed field", each.name, url, mc.Formula.parse(each.formula or "").events)


@USES.add
def splits_with_holdouts(dataset: Dataset) -> Iterable[Use]:
    """Deleting the audience, or a list that records who was in it, would release people."""
    for audience in holdouts.with_holdouts(dataset):
        url = reverse("campaigns:splits", args=[dataset.name, audience.pk])
        for split in audience.splits.all():
            if split.held_shares:
                lists = dict.fromkeys([*split.list_ids, *holdouts.records_of(audience)])
                needed = mc.Or((audience.reference, *map(mc.InList, lists)))
                yield Use(
                    "split", split.name, url, needed, "End the split first, which releases its holdout."
                )


@RUNNING_USES.add
def experiments(dataset: Dataset) -> Iterable[Use]:
    for split in Split.objects.filter(audience__dataset=dataset).select_related("audience"):
        url = reverse("campaigns:splits", args=[dataset.name, split.audience.pk])
        yield Use("experiment", split.name, url, split.audience.reference)


@USES.add
def each_rule(dataset: Dataset) -> Iterable[Use]:
    return [_rule(dataset, each.query) for each in dataset.never_export.select_related("audience")]


@PINNED_USES.add
def all_rules(dataset: Dataset) -> Iterable[Use]:
    """Channel by channel, since being under one's rule does not keep a person out of another."""
    covered = dict.fromkeys(rules.suppressed(dataset, channel) for channel in rules.CHANNELS)
    return [_rule(dataset, people) for people in covered if people is not None]


def _rule(dataset: Dataset, query: mc.Query) -> Use:
    return Use("rule", "Never export", reverse("exports:suppression", args=[dataset.name]), query)
