"""Every change to a sync, with its checks and its line in the audit log."""

from collections.abc import Sequence

from django.db import transaction

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences.models import Audience, SplitGroup
from audience_site.connections import names, planning, running
from audience_site.connections.hooks import BEFORE_SAVING, SOURCES
from audience_site.connections.models import Destination, Sync, SyncRun
from audience_site.datasets.models import Dataset
from audience_site.jobs import schedules
from audience_site.jobs.models import Job
from audience_site.platform.errors import Forbidden


class UnknownSourceOfDataset(mc.UnknownName):
    noun = "source of this dataset"


def draft(
    user: User | None,
    name: str,
    audience: Audience,
    destination: Destination,
    *,
    target: str = "",
    fields: Sequence[str] = (),
    group: str = "",
    is_exclusion: bool = False,
) -> Sync:
    """One that has been checked, but not saved."""
    sync = Sync(user=user, name=name, dataset=audience.dataset, audience=audience, destination=destination)
    names.check(sync)
    spec = sync.dataset.open().spec
    read = destination.service.addressing.fields(spec, fields)
    sync.fields = [spec.field(each).id for each in read] if fields else []
    sync.target, sync.is_exclusion = _target(destination, target), is_exclusion
    if is_exclusion:
        _check_exclusion(user, destination)
    if group or (len(groups_of(audience)) > 1 and not is_exclusion):
        chosen = _group(audience, group)
        sync.group, sync.group_definition = chosen.name, chosen.people.to_json()
    planning.account(sync, SyncRun())
    return sync


@transaction.atomic
def create(user: User | None, sync: Sync, *, every: str = "", after: str = "", paused: bool = False) -> Sync:
    sync.is_paused = paused
    _set_timing(sync, every, after)
    for check in BEFORE_SAVING:
        check(sync)
    sync.save()
    keep_schedule(sync)
    _audit(user, "added sync", sync, audience=str(sync.audience), destination=str(sync.destination))
    return sync


@transaction.atomic
def reschedule(user: User | None, sync: Sync, *, every: str = "", after: str = "") -> None:
    _set_timing(sync, every, after)
    sync.save(update_fields=["cron", "after"])
    keep_schedule(sync)
    _audit(user, "scheduled sync", sync, when=timing(sync))


@transaction.atomic
def pause(user: User | None, sync: Sync, paused: bool = True) -> None:
    """Opt-outs and erasures are passed on all the same."""
    sync.set(is_paused=paused)
    keep_schedule(sync)
    _audit(user, "paused sync" if paused else "resumed sync", sync)


def start(user: User | None, sync: Sync, *, force: bool = False, again: bool = False) -> Job:
    if not (job := schedules.start_now(sync.schedule_key, user, force=force, again=again)):
        raise mc.BadInput(f'"{sync}" is running. Wait until it has ended.')
    return job


@transaction.atomic
def end(user: User | None, sync: Sync) -> None:
    """Its next run removes everyone from the destination, and then deletes it."""
    if sync.has_lost_ledger:
        raise mc.BadInput(
            f'"{sync}" does not know whom it has sent. An admin can delete it and leave them there.'
        )
    _refuse_if_running(sync)
    sync.set(is_ending=True)
    _audit(user, "ended sync", sync)


def abandon(user: User | None, sync: Sync) -> None:
    """Those whom it has sent stay at the destination, where no opt-out or erasure reaches them."""
    if user and not user.is_admin and (sync.has_run or sync.ledger.exists):
        raise Forbidden("Only an admin can delete a sync and leave its people at the destination.")
    _refuse_if_running(sync)
    with sync.ledger.locked():
        running.discard(sync)
    _audit(user, "deleted sync", sync)


def drop_unstarted(user: User, audience: Audience, destination: Destination, name: str) -> None:
    """One that the user has only previewed, so that going back lets its choices be changed."""
    own = audience.syncs.filter(user=user, destination=destination, name=" ".join(name.split()))
    for each in own.filter(is_paused=True, has_run=False):
        abandon(user, each)


def keep_schedule(sync: Sync) -> None:
    cron, after = ("", "") if sync.is_paused else (sync.cron, sync.after)
    place = {"dataset": sync.dataset.key, "url": sync.get_absolute_url()}
    arguments = {"key": sync.key.hex}
    schedules.keep(
        sync.schedule_key, running.run_job, f'The sync "{sync}"', arguments, cron=cron, after=after, **place
    )


def job_of(sync: Sync) -> Job | None:
    """Its run that is under way."""
    schedule = schedules.find(sync.schedule_key)
    return schedule.job if schedule and schedule.is_busy else None


def timing(sync: Sync) -> str:
    if not sync.after:
        return schedules.in_words(sync.cron)
    source = source_of(sync)
    return f'After the source "{source}"' if source else "After a source that has been deleted"


def sources_of(dataset: Dataset) -> dict[str, str]:
    return {name: key for listed in SOURCES for name, key in listed(dataset).items()}


def source_of(sync: Sync) -> str | None:
    return next((name for name, key in sources_of(sync.dataset).items() if key == sync.after), None)


def groups_of(audience: Audience) -> list[SplitGroup]:
    """Those of its newest split that are not held back."""
    split = audience.splits.first()
    return [each for each in split.groups if not each.holdout] if split else []


def _group(audience: Audience, name: str) -> SplitGroup:
    groups = {mc.fold(each.name): each for each in groups_of(audience)}
    if mc.fold(name) in groups:
        return groups[mc.fold(name)]
    choices = ", ".join(each.name for each in groups.values())
    problem = f"is split, so the sync must name one of these groups: {choices}" if groups else "has no groups"
    raise mc.BadInput(f'"{audience}" {problem}.')


def _target(destination: Destination, target: str) -> str:
    if (setting := destination.service.target) is None:
        if target:
            raise mc.BadInput(f'"{destination}" has no lists, so it takes no target.')
        return ""
    target = setting.checked(target)
    if other := destination.syncs.filter(target__iexact=target).first():
        raise mc.BadInput(
            f'The sync "{other}" already keeps that one, and each would remove the other\'s people.'
        )
    return target


def _check_exclusion(user: User | None, destination: Destination) -> None:
    if user and not user.is_admin:
        raise Forbidden("Only an admin can make an exclusion, since it sends people who have opted out.")
    if destination.service.addressing.channel != "ads":
        raise mc.BadInput("An exclusion is always hashed. Choose an ad platform.")


def _set_timing(sync: Sync, every: str, after: str) -> None:
    if every and after:
        raise mc.BadInput("A sync runs on a schedule or after a source, not both.")
    sync.cron, sync.after = schedules.checked(every), _source_key(sync.dataset, after) if after else ""


def _source_key(dataset: Dataset, name: str) -> str:
    sources = sources_of(dataset)
    for each, key in sources.items():
        if mc.fold(each) == mc.fold(name):
            return key
    raise UnknownSourceOfDataset(name, sources)


def _refuse_if_running(sync: Sync) -> None:
    if job_of(sync):
        raise mc.BadInput(f'"{sync}" is running. Cancel the run, or wait until it has ended.')


def _audit(user: User | None, action: str, sync: Sync, **detail: object) -> None:
    audit.record(user, action, sync, dataset=sync.dataset.name, **detail)
