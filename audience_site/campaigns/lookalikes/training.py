"""Every change to a lookalike."""

from collections.abc import Sequence
from dataclasses import asdict

from django.db import transaction
from django.utils import timezone

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences import computed, resolve, saving
from audience_site.audiences.models import Audience
from audience_site.campaigns.lookalikes.models import Lookalike
from audience_site.datasets.uses import InUse, users_of
from audience_site.jobs import schedules
from audience_site.jobs.models import Job
from audience_site.platform.errors import Forbidden
from audience_site.platform.names import first_unused, numbered

OUTCOME_FORMAT = 1
USUAL, BROADEST = 5, 30  # percent


@transaction.atomic
def keep(
    user: User | None, audience: Audience, ignored: Sequence[str] | None = None, cron: str | None = None
) -> Lookalike:
    """A choice that is None stays as it was."""
    dataset, spec = audience.dataset, audience.dataset.open().spec
    lookalike = Lookalike.objects.get_or_create({"user": user}, audience=audience)[0]
    if (
        user
        and (field := spec.find(lookalike.field_id))
        and (reason := computed.barrier(dataset, field, user))
    ):
        raise Forbidden(reason)
    if ignored is not None:
        lookalike.ignored = [spec.field(each).id for each in ignored]
        lookalike.save(update_fields=["ignored"])
    if cron is None:
        cron = schedule.cron if (schedule := schedules.find(lookalike.key)) else ""
    title, url = f'Finding people like "{audience}"', lookalike.get_absolute_url()
    schedules.keep(lookalike.key, train, title, {"pk": lookalike.pk}, dataset=dataset.key, url=url, cron=cron)
    audit.record(user, "saved lookalike", lookalike, dataset=dataset.name, schedule=cron or None)
    return lookalike


def train(job: Job, pk: int) -> None:
    row = Lookalike.objects.filter(pk=pk)
    if (lookalike := row.select_related("audience__dataset").first()) is None:
        return
    audience, db = lookalike.audience, lookalike.audience.dataset.open()
    report = db.add_score(
        lookalike.field_id if db.spec.find(lookalike.field_id) else _unused_name(db.spec, audience),
        like=resolve.expand(audience.dataset, audience.reference),
        ignore=list(filter(db.spec.find, lookalike.ignored)),
        progress=lambda done, total: job.progress(done, total, "Learning and scoring"),
    )
    outcome = {"format": OUTCOME_FORMAT, "version": audience.version, "report": asdict(report)}
    row.update(field_id=db.spec.field(report.field).id, outcome=outcome, trained=timezone.now())


def _unused_name(spec: mc.Spec, audience: Audience) -> str:
    stem = f"likeness to {audience.name}"[: mc.limits.NAME_CHARACTERS - 10]
    return first_unused(numbered(stem), (each.name for each in spec.fields))


def trained(audience: Audience) -> Lookalike:
    """Its lookalike, if that has a score."""
    lookalike = Lookalike.objects.filter(audience=audience).first()
    if not (lookalike and audience.dataset.open().spec.find(lookalike.field_id)):
        raise mc.BadInput(f'No score has been learned for "{audience}" yet.')
    return lookalike


def make_audience(user: User | None, lookalike: Lookalike, percent: int, name: str = "") -> Audience:
    if not 1 <= percent <= BROADEST:
        raise mc.BadInput(f"The share of people must be a whole number from 1 to {BROADEST}.")
    seed = lookalike.audience
    made = Audience(
        dataset=seed.dataset,
        name=name.strip() or _usual_name(lookalike, percent),
        description=f"The {percent}% of everyone else who are most like {seed}.",
    )
    return saving.save(made, lookalike.closest(percent), user)


def _usual_name(lookalike: Lookalike, percent: int) -> str:
    return f"Like {lookalike.audience.name[: mc.limits.NAME_CHARACTERS - 20]}, top {percent}%"


def delete(user: User | None, lookalike: Lookalike) -> None:
    """With its score."""
    dataset = lookalike.audience.dataset
    if field := dataset.open().spec.find(lookalike.field_id):
        if users := users_of(dataset, field):
            raise InUse(f"Its score is used by {', '.join(map(str, users))}. Take it out there first.")
        computed.drop(dataset, user, field)
    schedules.clear(lookalike.key)
    audit.record(user, "deleted lookalike", lookalike, dataset=dataset.name)
    lookalike.delete()
