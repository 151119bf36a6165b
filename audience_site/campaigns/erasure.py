"""Takes a person out of experiments, and the names of priority groups. The engine sees to their logs."""

from dataclasses import replace

import meeseeks_core as mc
from audience_site.audiences.mentions import Rewriter
from audience_site.campaigns import goals
from audience_site.datasets.holders import RECORDS, holder, redact
from audience_site.datasets.models import Dataset


@holder("Experiments whose goal or value named the person, and must be chosen again", writes_to_shards=True)
def clear_goals(dataset: Dataset, person: mc.Traces) -> int:
    """Lists keep a condition's results as they were. They cannot stand in for events or amounts."""
    rewriter, altered = Rewriter(dataset, person), 0
    for experiment in dataset.experiments.all():
        if goal := goals.stored(experiment):
            is_timed = goal.days is not None
            converted = (rewriter.blanked if is_timed else rewriter.cleared)(goal.converted)
            valued = None if goal.valued is None else rewriter.blanked(goal.valued)
            altered += (is_timed and converted != goal.converted) or (
                goal.valued is not None and rewriter.alters(goal.valued)
            )
            unedited = dataset.experiments.filter(pk=experiment.pk, goal=experiment.goal)
            unedited.update(goal=replace(goal, converted=converted, valued=valued).to_json())
    return altered


@holder(RECORDS)
def redact_names(dataset: Dataset, person: mc.Traces) -> int:
    experiments = redact(dataset.experiments.all(), ["name", "balance"], person)
    return len(experiments) + len(redact(dataset.priorities.all(), ["name"], person))
