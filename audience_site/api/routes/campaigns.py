import math
from dataclasses import asdict
from datetime import date, datetime
from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Router, Schema, Status
from pydantic import Field

import meeseeks_core as mc
from audience_site.accounts.roles import ADMIN, MARKETER
from audience_site.api.base import Call, Input, QueryForm, audience_at, dataset_named, needs, query_of
from audience_site.audiences import resolve, splits
from audience_site.audiences.models import Audience, TrackedAudience
from audience_site.campaigns import experiments, goals, membership, priorities, results, sends
from audience_site.campaigns.models import Cap, Experiment, Priority
from audience_site.campaigns.verdicts import Verdict
from audience_site.platform import limits

router = Router(tags=["Campaigns"])


class ExperimentOut(Schema):
    id: int
    name: str
    audience_id: int | None = Field(description="null for a global holdout.")
    created: datetime
    ended: datetime | None


class ShareIn(Input):
    name: str = Field(max_length=splits.GROUP_CHARACTERS, pattern=r"\S")
    percent: float = Field(ge=0.01, le=100)
    holdout: bool = False


class SplitIn(Input):
    name: str = Field(max_length=splits.NAME_CHARACTERS, pattern=r"\S", examples=["Spring offer"])
    groups: list[ShareIn] = Field(
        examples=[[{"name": "Mail", "percent": 90}, {"name": "Held", "percent": 10, "holdout": True}]]
    )
    seed: int | None = Field(None, ge=0, lt=2**63, description="By default one is drawn.")


class GoalIn(Input):
    converted: QueryForm
    days: int | None = Field(
        None,
        description="If given, `converted` picks events, which count for so long after each person's entry.",
    )
    value: str = Field(
        "", description="A number field or a formula. With `days`, the events' amounts by default."
    )


class IntervalOut(Schema):
    estimate: float
    low: float | None = Field(description="95%, for one look. null with too few people.")
    high: float | None


class GroupOut(Schema):
    name: str
    people: int
    converted: int
    rate: float | None
    mean: float | None
    rate_difference: IntervalOut | None
    mean_difference: IntervalOut | None
    extra_conversions: IntervalOut | None
    extra_value: IntervalOut | None
    verdict: Verdict | None = Field(description="It allows for repeated looks. null for the control.")
    by_day: dict[int, float]


class ResultsOut(Schema):
    converted: str
    days: int | None
    value: str
    is_final: bool
    are_sizes_off: bool
    groups: list[GroupOut]


class HoldoutIn(Input):
    percent: float = Field(examples=[5])


class CapIn(Input):
    sends: int = Field(examples=[2])
    days: int = Field(examples=[7])


class PriorityIn(Input):
    name: str = Field(examples=["This week"])
    audiences: list[str] = Field(description="Their names, the most important first.", examples=[[]])


class OrderIn(Input):
    audiences: list[str] = Field(examples=[[]])
    version: int = Field(description="The version that this is based on.", examples=[1])


class LevelOut(Schema):
    source: str
    audience: str = Field(description="The audience of those who go to this level. Export or sync it.")
    matches: int
    gets: int
    can_go: int
    lost_to: dict[str, int]


class PrioritySummary(Schema):
    id: int
    name: str
    version: int


class PriorityOut(PrioritySummary):
    levels: list[LevelOut]


class DayOut(Schema):
    day: date
    entered: int
    left: int
    changes: list[str] = Field(description="The audiences whose definitions changed that day.")


@router.get("/{dataset}/experiments", **needs(MARKETER, list[ExperimentOut]))
def list_experiments(request: Call, dataset: str) -> Any:
    experiments.running(chosen := dataset_named(dataset))
    return chosen.experiments.all()


@router.post("/{dataset}/audiences/{int:id}/experiments", **needs(MARKETER, {201: ExperimentOut}))
def start_an_experiment(request: Call, dataset: str, id: int, body: SplitIn) -> Any:
    """Splits the audience. Its holdout is in force at once."""
    shares = [each.model_dump() | {"name": each.name.strip()} for each in body.groups]
    split = splits.create(request.auth, audience_at(dataset, id), body.name.strip(), shares, body.seed)
    return Status(201, experiments.of(split))


@router.get("/{dataset}/experiments/{int:id}/results", **needs(MARKETER, ResultsOut))
def get_results(request: Call, dataset: str, id: int) -> Any:
    experiment = _experiment(dataset, id)
    with experiment.dataset.open().snapshot() as snapshot:
        if (report := results.report(snapshot, experiment)) is None:
            raise mc.BadInput("The experiment has no goal yet. Choose one.")
        converted, value = goals.in_words(snapshot, experiment, report.goal)
    goal = {"converted": str(converted), "days": report.goal.days, "value": value}
    flags = {"is_final": report.is_final, "are_sizes_off": report.are_sizes_off}
    return goal | flags | {"groups": list(map(_group, report.rows))}


@router.put("/{dataset}/experiments/{int:id}/goal", **needs(MARKETER, ResultsOut))
def choose_a_goal(request: Call, dataset: str, id: int, body: GoalIn) -> Any:
    goals.choose(request.auth, _experiment(dataset, id), query_of(body.converted), body.days, body.value)
    return get_results(request, dataset, id)


@router.post("/{dataset}/experiments/{int:id}/end", **needs(MARKETER, ExperimentOut))
def end_an_experiment(request: Call, dataset: str, id: int) -> Any:
    """Releases its holdout. A global holdout takes an admin."""
    experiments.end(request.auth, experiment := _experiment(dataset, id))
    return experiment


@router.post("/{dataset}/global-holdout", **needs(ADMIN, {201: ExperimentOut}))
def start_a_global_holdout(request: Call, dataset: str, body: HoldoutIn) -> Any:
    return Status(201, experiments.start_global_holdout(request.auth, dataset_named(dataset), body.percent))


@router.get("/{dataset}/cap", **needs(MARKETER, CapIn))
def get_the_cap(request: Call, dataset: str) -> Any:
    cap = get_object_or_404(Cap, dataset=dataset_named(dataset))
    return {"sends": cap.sends, "days": cap.days}


@router.put("/{dataset}/cap", **needs(ADMIN, CapIn))
def set_the_cap(request: Call, dataset: str, body: CapIn) -> Any:
    sends.set_cap(request.auth, dataset_named(dataset), body.sends, body.days)
    return body


@router.delete("/{dataset}/cap", **needs(ADMIN, {204: None}))
def lift_the_cap(request: Call, dataset: str) -> Any:
    sends.lift_cap(request.auth, dataset_named(dataset))
    return Status(204, None)


@router.post("/{dataset}/exports/{int:id}/sent", **needs(MARKETER, {204: None}))
def mark_an_export_as_sent(request: Call, dataset: str, id: int) -> Any:
    sends.mark_sent(request.auth, get_object_or_404(dataset_named(dataset).exports, pk=id))
    return Status(204, None)


@router.get("/{dataset}/priorities", **needs(MARKETER, list[PrioritySummary]))
def list_priority_groups(request: Call, dataset: str) -> Any:
    return dataset_named(dataset).priorities.all()


@router.post("/{dataset}/priorities", **needs(MARKETER, {201: PriorityOut}))
def create_a_priority_group(request: Call, dataset: str, body: PriorityIn) -> Any:
    sources = _audiences(dataset, body.audiences)
    return Status(201, _levels(priorities.create(request.auth, dataset_named(dataset), body.name, sources)))


@router.get("/{dataset}/priorities/{int:id}", **needs(MARKETER, PriorityOut))
def get_a_priority_group(request: Call, dataset: str, id: int) -> Any:
    return _levels(_priority(dataset, id))


@router.put("/{dataset}/priorities/{int:id}", **needs(MARKETER, PriorityOut))
def arrange_a_priority_group(request: Call, dataset: str, id: int, body: OrderIn) -> Any:
    priority = _priority(dataset, id)
    priorities.arrange(request.auth, priority, _audiences(dataset, body.audiences), body.version)
    return _levels(priority)


@router.delete("/{dataset}/priorities/{int:id}", **needs(MARKETER, {204: None}))
def delete_a_priority_group(request: Call, dataset: str, id: int) -> Any:
    priorities.delete(request.auth, _priority(dataset, id))
    return Status(204, None)


@router.get("/{dataset}/audiences/{int:id}/history", **needs(MARKETER, list[DayOut]))
def get_membership_history(request: Call, dataset: str, id: int) -> Any:
    """Answers 404 for an audience that is not tracked."""
    tracked = get_object_or_404(TrackedAudience, audience=audience_at(dataset, id))
    with tracked.audience.dataset.open().snapshot() as snapshot:
        return membership.by_day(snapshot, tracked, limits.HISTORY_DAYS)


@router.post("/{dataset}/audiences/{int:id}/history", **needs(MARKETER, {202: None, 204: None}))
def record_membership(request: Call, dataset: str, id: int) -> Any:
    """Tracks the audience from now on, and records it at once. Answers 202 if a job is doing that."""
    return Status(202 if membership.track(request.auth, audience_at(dataset, id)) else 204, None)


@router.delete("/{dataset}/audiences/{int:id}/history", **needs(MARKETER, {204: None}))
def delete_membership_history(request: Call, dataset: str, id: int) -> Any:
    membership.untrack(request.auth, audience_at(dataset, id))
    return Status(204, None)


def _experiment(dataset: str, id: int) -> Experiment:
    return get_object_or_404(dataset_named(dataset).experiments, pk=id)


def _priority(dataset: str, id: int) -> Priority:
    return get_object_or_404(dataset_named(dataset).priorities, pk=id)


def _audiences(dataset: str, names: list[str]) -> list[Audience]:
    return list(map(resolve.AudienceCatalog(dataset_named(dataset)).find, names))


def _group(row: results.Row) -> dict[str, Any]:
    figures = {name: getattr(row.result, name) for name in ("people", "converted", "rate", "mean")}
    return figures | {
        "name": row.group.name,
        "rate_difference": _interval(row.result.rate_difference),
        "mean_difference": _interval(row.result.mean_difference),
        "extra_conversions": _interval(row.extra_conversions),
        "extra_value": _interval(row.extra_value),
        "verdict": row.verdict,
        "by_day": row.curve,
    }


def _interval(interval: mc.Interval | None) -> dict[str, float | None] | None:
    """JSON has no infinity."""
    return (
        {end: at if math.isfinite(at) else None for end, at in asdict(interval).items()} if interval else None
    )


def _levels(priority: Priority) -> dict[str, Any]:
    with priority.dataset.open().snapshot() as snapshot:
        standings = priorities.standings(snapshot, priority)
    levels = [
        {name: getattr(each, name) for name in ("matches", "gets", "can_go")}
        | {"source": each.level.source.name, "audience": each.level.audience.name}
        | {"lost_to": {above.name: count for above, count in each.losses}}
        for each in standings
    ]
    return {"id": priority.pk, "name": priority.name, "version": priority.version, "levels": levels}
