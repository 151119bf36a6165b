from dataclasses import asdict
from datetime import datetime
from typing import Any

from django.shortcuts import get_object_or_404
from ninja import Router, Schema, Status
from pydantic import Field

from audience_site.accounts.roles import MARKETER
from audience_site.api.base import Call, Input, audience_at, needs
from audience_site.campaigns.lookalikes import training
from audience_site.campaigns.lookalikes.models import Lookalike
from audience_site.jobs import schedules

router = Router(tags=["Lookalikes"])
PATH = "/{dataset}/audiences/{int:id}/lookalike"


class LookalikeIn(Input):
    ignore: list[str] | None = Field(None, description="Fields not to learn from. By default, as before.")
    every: str | None = Field(None, description='A cron expression, or "" for never. By default, as before.')


class ReachIn(Input):
    percent: int = Field(training.USUAL, description=f"Of everyone else, from 1 to {training.BROADEST}.")
    name: str = ""


class DriverOut(Schema):
    field: str
    share: float
    sign: str


class ReportOut(Schema):
    alike: int
    others: int
    model: str
    auc: float = Field(description="On people whom it did not learn from, as are the gains.")
    gains: list[float] = Field(description="For N from 0 to 100, the share of the audience in the top N%.")
    drivers: list[DriverOut]
    giveaways: list[str]
    is_seed_small: bool
    beats_chance: bool


class LookalikeOut(Schema):
    field: str | None = Field(description="The number field that has the score, once it has been learned.")
    ignore: list[str]
    every: str
    is_learning: bool
    error: str = Field(description="Why it could not be learned the last time.")
    learned: datetime | None
    report: ReportOut | None
    warnings: list[str]


class MadeOut(Schema):
    id: int
    name: str
    size: int


@router.post(PATH, **needs(MARKETER, {202: LookalikeOut}))
def learn_a_lookalike(request: Call, dataset: str, id: int, body: LookalikeIn) -> Any:
    """Starts a job, unless one is under way. Get the lookalike until it is no longer learning."""
    lookalike = training.keep(request.auth, audience_at(dataset, id), body.ignore, body.every)
    schedules.start_now(lookalike.key, request.auth)
    return Status(202, get_a_lookalike(request, dataset, id))


@router.get(PATH, **needs(MARKETER, LookalikeOut))
def get_a_lookalike(request: Call, dataset: str, id: int) -> Any:
    # The job is read first, so that one which has ended has its report.
    schedule = schedules.find((lookalike := _find(dataset, id)).key)
    lookalike.refresh_from_db()
    spec, report = lookalike.audience.dataset.open().spec, lookalike.report
    flags = {name: getattr(report, name) for name in ("is_seed_small", "beats_chance") if report}
    return {
        "field": score.name if (score := spec.find(lookalike.field_id)) else None,
        "ignore": [field.name for field in map(spec.find, lookalike.ignored) if field],
        "every": schedule.cron if schedule else "",
        "is_learning": bool(schedule and schedule.is_busy),
        "error": schedule.job.error if schedule and schedule.job else "",
        "learned": lookalike.trained,
        "report": asdict(report) | flags if report else None,
        "warnings": lookalike.warnings,
    }


@router.post(f"{PATH}/audiences", **needs(MARKETER, {201: MadeOut}))
def save_the_closest(request: Call, dataset: str, id: int, body: ReachIn) -> Any:
    """Makes an ordinary audience, with nobody from this one in it."""
    lookalike = training.trained(audience_at(dataset, id))
    made = training.make_audience(request.auth, lookalike, body.percent, body.name)
    return Status(201, {"id": made.pk, "name": made.name, "size": made.versions.get().size})


@router.delete(PATH, **needs(MARKETER, {204: None}))
def delete_a_lookalike(request: Call, dataset: str, id: int) -> Any:
    """With its score, unless something uses that."""
    training.delete(request.auth, _find(dataset, id))
    return Status(204, None)


def _find(dataset: str, id: int) -> Lookalike:
    return get_object_or_404(Lookalike, audience=audience_at(dataset, id))
