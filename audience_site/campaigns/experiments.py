"""Starting and ending experiments, and recording when each person enters one."""

import uuid
from datetime import datetime

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences import holdouts, splits
from audience_site.audiences.gate import gate_for
from audience_site.audiences.models import Split
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.campaigns import balance
from audience_site.campaigns.models import Experiment
from audience_site.datasets.models import Dataset
from audience_site.jobs.models import Job
from audience_site.jobs.running import start
from audience_site.platform.errors import Forbidden

LARGEST_GLOBAL_PERCENT = 50


def of(split: Split) -> Experiment:
    """Made when it is first needed, since a copied split has none, nor has one from an earlier release."""
    same = {name: getattr(split, name) for name in ("audience", "name", "seed", "shares", "user", "created")}
    own = {"dataset": split.audience.dataset, "log": split.log}
    return Experiment.objects.get_or_create(split=split, defaults=same | own)[0]


def running(dataset: Dataset) -> list[Experiment]:
    splits = Split.objects.filter(audience__dataset=dataset).select_related("audience__dataset", "user")
    return [*map(of, splits), *global_holdouts(dataset)]


def global_holdouts(dataset: Dataset) -> QuerySet[Experiment]:
    """One at most."""
    return dataset.experiments.filter(audience=None, ended=None)


@transaction.atomic
def start_global_holdout(user: User | None, dataset: Dataset, percent: float) -> Experiment:
    """It is in force from here on, though its people are recorded by a job."""
    if not 0.01 <= percent <= LARGEST_GLOBAL_PERCENT:
        raise mc.BadInput(f"A global holdout is from 0.01% to {LARGEST_GLOBAL_PERCENT}% of everyone.")
    Dataset.objects.select_for_update().get(pk=dataset.pk)
    if global_holdouts(dataset).exists():
        raise mc.BadInput("There is a global holdout already. End it first.")
    shares = [
        {"name": "Everyone else", "percent": 100 - percent, "holdout": False},
        {"name": "Global holdout", "percent": percent, "holdout": True},
    ]
    log = f"experiment {uuid.uuid4().hex}"
    experiment = dataset.experiments.create(
        user=user, name="Global holdout", seed=mc.draw_seed(), shares=shares, log=log
    )
    audit.record(user, "started global holdout", dataset, dataset=dataset.name, percent=percent)
    start(enrol_job, "Recording who is in the global holdout", user, experiment_id=experiment.pk)
    return experiment


@transaction.atomic
def end(user: User | None, experiment: Experiment) -> None:
    """Releases its holdout. Nobody more enters it, and its results stay."""
    if experiment.audience is None and user and not user.is_admin:
        raise Forbidden("Only an admin can end the global holdout.")
    if experiment.ended:
        return
    experiment.set(ended=timezone.now())
    if experiment.split:
        splits.end(user, experiment.split)
    elif experiment.audience is None:
        audit.record(user, "ended global holdout", experiment.dataset, dataset=experiment.dataset.name)


def enrol_job(job: Job, experiment_id: int) -> None:
    if experiment := Experiment.objects.filter(pk=experiment_id).first():
        enrol(experiment)


def enrol_before_sending(dataset: Dataset, query: mc.Query) -> None:
    """Or someone who was sent to, bought, and so left the audience might never be counted."""
    if not (experiments := running(dataset)):
        return
    sources = holdouts.sources_of(AudienceCatalog(dataset), query)
    for each in experiments:
        if (each.audience is None or each.audience in sources) and not is_starting(each):
            enrol(each)


def is_starting(experiment: Experiment) -> bool:
    """Whether a job is still recording its first entrants, who may be millions."""
    if experiment.balance is not None:
        return False
    own = Job.objects.of(enrol_job).filter(arguments__experiment_id=experiment.pk).first()
    job = splits.latest_job(experiment.split) if experiment.split else own
    return job is not None and not job.is_over


def enrol(experiment: Experiment, at: datetime | None = None) -> None:
    """Records those who could be sent to now but for its own holdout, and have not entered yet."""
    db, catalog = experiment.dataset.open(), AudienceCatalog(experiment.dataset)
    with db.snapshot() as snapshot:
        gate = gate_for(snapshot, catalog, experiment.people, sparing_seed=experiment.seed)
        gate.check(snapshot)
        first = None if snapshot.records(experiment.log) else _first_lists(experiment, snapshot)
    if first is not None:
        db.record(experiment.log, gate.admit(first), at=experiment.created)
    db.record(experiment.log, gate.admit(catalog.expand(experiment.people)) - mc.InLog(experiment.log), at=at)
    if experiment.balance is None:
        with db.snapshot() as snapshot:
            experiment.set(balance=balance.measure(snapshot, experiment))


def _first_lists(experiment: Experiment, snapshot: mc.Snapshot) -> mc.Query | None:
    """A split from before entries were recorded has only the lists that were kept when it was made."""
    wanted = experiment.split.list_ids[: len(experiment.shares)] if experiment.split else []
    kept = tuple(mc.InList(each.id) for each in snapshot.lists if each.id in wanted)
    return mc.Or(kept) if len(kept) == len(experiment.shares) else None
