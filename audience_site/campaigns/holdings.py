"""How campaigns take part in the gate, in splits, exports and syncs, and what they depend on."""

from collections.abc import Iterable
from contextlib import suppress

import polars as pl
from django.utils import timezone

import meeseeks_core as mc
from audience_site.audiences import gate, holdouts, saving, splits
from audience_site.audiences.models import Audience, Split
from audience_site.campaigns import experiments, goals, priorities, sends
from audience_site.campaigns.models import Cap, Experiment, Level
from audience_site.connections import hooks
from audience_site.connections.models import Sync
from audience_site.datasets.models import Dataset
from audience_site.datasets.uses import USES, Use
from audience_site.exports import running
from audience_site.exports.models import Export

hooks.before_saving(sends.refuse_feedback)


@gate.POLICIES.add
def global_holdout_and_cap(dataset: Dataset) -> dict[str, mc.Query]:
    policies = {}
    if holdout := experiments.global_holdouts(dataset).first():
        policies["global_holdout"] = holdout.control.people
    if cap := Cap.objects.filter(dataset=dataset).first():
        policies["capped"] = cap.reached
    return policies


@holdouts.RELATED.add
def other_levels(audiences: set[Audience]) -> Iterable[Audience]:
    """Someone who is held back from one level must not reach another, even when the order changes."""
    levels = Level.objects.filter(priority__levels__audience__in=audiences).distinct()
    return [each.audience for each in levels.select_related("audience")]


@splits.ON_KEEPING.add
def enrol(split: Split) -> None:
    with suppress(mc.BadInput):  # while a rule is broken nobody can be sent to, so they enter later
        experiments.enrol(experiments.of(split))


@splits.ON_ENDING.add
def keep_results(split: Split) -> None:
    Experiment.objects.filter(pk=experiments.of(split).pk, ended=None).update(ended=timezone.now())


@running.BEFORE_TAKING.add
def enrol_for_export(export: Export) -> None:
    """A draft does not name its audience, but is sent to its groups."""
    if not export.is_exclusion:
        query = export.query | export.audience.reference if export.audience else export.query
        experiments.enrol_before_sending(export.dataset, query)


@hooks.on_added
def count_sends(sync: Sync, batch_id: str, ids: pl.Series) -> None:
    if not sync.is_exclusion:
        experiments.enrol_before_sending(sync.dataset, sync.query)  # first: the send may cap them
        sends.note_added(sync, batch_id, ids)


@saving.AFTER_SAVING.add
def check_audience(audience: Audience) -> None:
    priorities.refuse_edit(audience)
    for sync in audience.dataset.syncs.exclude(audience=None):
        sends.refuse_feedback(sync)


@USES.add
def goals_and_levels(dataset: Dataset) -> Iterable[Use]:
    for each in dataset.experiments.all():
        if goal := goals.stored(each):
            yield Use("experiment", each.name, each.get_absolute_url(), goal.query, "Change its goal first.")
    for level in Level.objects.filter(priority__dataset=dataset).select_related(
        "priority__dataset", "audience"
    ):
        yield Use(
            "priority group", level.priority.name, level.priority.get_absolute_url(), level.audience.reference
        )
