"""Every change to a list, with its checks and its line in the audit log. No user means the command line."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import polars as pl

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences import holdouts, resolve, rules
from audience_site.audiences.lists.entries import is_never_export, notes_on, unmatched_among
from audience_site.audiences.models import Audience
from audience_site.datasets.models import Dataset
from audience_site.datasets.summary import contact_fields
from audience_site.datasets.uses import refuse_if_used
from audience_site.jobs.models import Job
from audience_site.jobs.receipts import audited
from audience_site.jobs.running import start
from audience_site.platform.errors import Forbidden

ENTRIES_TRIED = 1_000
FROZEN_AT_ONCE = 300_000  # a request leaves more people than this to a job


class NeedsConfirmation(mc.BadInput):
    def __init__(self, name: str, count: int) -> None:
        super().__init__(f'"{name}" is a never-export list. Entries that this would take off it: {count:,}.')
        self.count = count


@dataclasses.dataclass(frozen=True)
class Outcome:
    action: str  # "created", "replaced", "added to" or "removed from"
    list: mc.ListInfo
    report: mc.ListReport
    anywhere: bool  # it matches on the ID and every email and phone field
    unmatched: pl.Series  # of the entries that were put on it
    notes: Sequence[str]


def look_up(dataset: Dataset, name: str) -> mc.ListInfo | None:
    """By name, in any letter case, or by permanent ID."""
    return next(
        (each for each in dataset.open().lists if mc.fold(name) in (each.id, mc.fold(each.name))), None
    )


def find(dataset: Dataset, name: str) -> mc.ListInfo:
    if found := look_up(dataset, name):
        return found
    raise mc.UnknownList(name, (each.name for each in dataset.open().lists))


def check_new_name(dataset: Dataset, name: str) -> None:
    _check_name(name)
    if taken := look_up(dataset, name):
        raise mc.BadInput(f'There is already a list called "{taken.name}". Choose another name.')


def replace(
    user: User | None, dataset: Dataset, name: str, entries: pl.Series, match_on: str | None = None
) -> Outcome:
    """Creates the list if it is new. A never-export list is added to instead: an upload never shrinks one."""
    stored = look_up(dataset, name)
    if is_never_export(dataset, stored):
        return add(user, dataset, name, entries, match_on)
    _guard_growth(user, dataset, name, stored)
    _guard_record(dataset, stored)
    name, field = stored.name if stored else name, _field_for(dataset, stored, entries, match_on)
    save = partial(dataset.open().save_list, name, entries, match_on=field, keep_previous=True)
    return _change(user, dataset, "replaced" if stored else "created", name, save, entries)


def add(
    user: User | None, dataset: Dataset, name: str, entries: pl.Series, match_on: str | None = None
) -> Outcome:
    stored = look_up(dataset, name)
    _guard_growth(user, dataset, name, stored)
    name, field = stored.name if stored else name, _field_for(dataset, stored, entries, match_on)
    if stored and is_never_export(dataset, stored):
        field = stored.match_on  # its entries match on every field
    elif stored and field != stored.match_on:
        raise mc.BadInput(
            f'"{name}" matches on {stored.match_on or "the ID"}, so what is added to it must too.'
        )
    save = partial(dataset.open().add_to_list, name, entries, match_on=field)
    return _change(user, dataset, "added to" if stored else "created", name, save, entries)


def remove(
    user: User | None, dataset: Dataset, name: str, entries: pl.Series, confirmed: int | None = None
) -> Outcome:
    """From a never-export list, only if `confirmed` is the number that it takes off."""
    stored, db = find(dataset, name), dataset.open()
    _guard_record(dataset, stored)
    if is_never_export(dataset, stored):
        _require_admin(
            user, f'"{stored.name}" is a never-export list, so only an admin can take anyone off it.'
        )
        count = db.remove_from_list(stored.name, entries, dry_run=True).changed
        if count and count != confirmed:
            raise NeedsConfirmation(stored.name, count)
    return _change(
        user, dataset, "removed from", stored.name, partial(db.remove_from_list, stored.name, entries)
    )


def put_back(user: User | None, dataset: Dataset, name: str) -> mc.ListInfo:
    """Undoes the last replacement. Nobody comes off a list that has since been marked never-export."""
    stored = find(dataset, name)
    _guard_growth(user, dataset, name, stored)
    _guard_record(dataset, stored)
    with audited(user, "put back list", stored.name, dataset=dataset.name):
        dataset.open().put_back_list(stored.id, keep_current=is_never_export(dataset, stored))
    return find(dataset, stored.id)


def freeze(
    user: User | None, dataset: Dataset, name: str, query: mc.Query, progress: mc.Progress | None = None
) -> mc.ListInfo:
    """A new list of the people who match now."""
    check_new_name(dataset, name)
    catalog, db = resolve.AudienceCatalog(dataset), dataset.open()
    with db.snapshot() as snapshot:
        query = catalog.with_ids(snapshot, query)
    note = partial(holdouts.note_frozen, catalog, query)
    db.freeze_list(name, catalog.expand(query), progress=progress, before_commit=note)
    frozen = find(dataset, name)
    audit.record(user, "froze list", frozen.name, dataset=dataset.name, size=frozen.size)
    return frozen


def start_freezing(user: User, dataset: Dataset, name: str, query: mc.Query) -> mc.ListInfo | Job:
    """Freezes a few people now, and leaves many to a job."""
    check_new_name(dataset, name)
    if not _are_many(dataset, query):
        return freeze(user, dataset, name, query)
    with dataset.open().snapshot() as snapshot:
        document = resolve.AudienceCatalog(dataset).with_ids(snapshot, query).to_json()
    return start(freeze_job, f"Freezing {name}", user, key=dataset.key, name=name, query=document)


def is_slow_to_freeze(audience: Audience) -> bool:
    return _are_many(audience.dataset, audience.reference)


def _are_many(dataset: Dataset, query: mc.Query) -> bool:
    return dataset.open().count(resolve.expand(dataset, query)) > FROZEN_AT_ONCE


def freeze_job(job: Job, key: str, name: str, query: dict[str, Any]) -> str:
    """Returns the list's ID."""
    job.row().update(arguments={"key": key})  # the query may name people
    dataset = Dataset.objects.filter(key=key).first()
    if dataset is None:
        raise mc.BadInput("The dataset has been deleted.")
    return freeze(
        job.user, dataset, name, mc.Query.from_json(query), partial(job.progress, note="Freezing")
    ).id


def rename(user: User | None, dataset: Dataset, name: str, new_name: str) -> None:
    stored = find(dataset, name)
    if is_never_export(dataset, stored):
        # Programs send opt-outs to it by name, and would start a new list that keeps nobody out.
        _require_admin(user, f'"{stored.name}" is a never-export list, so only an admin can rename it.')
    _check_name(new_name)
    with audited(user, "renamed list", stored.name, dataset=dataset.name, to=new_name):
        dataset.open().rename_list(stored.name, new_name)


def delete(user: User | None, dataset: Dataset, name: str) -> None:
    stored = find(dataset, name)
    refuse_if_used(dataset, stored)
    with audited(user, "deleted list", stored.name, dataset=dataset.name, size=stored.size):
        dataset.open().drop_list(stored.name)


def _field_for(
    dataset: Dataset, stored: mc.ListInfo | None, entries: pl.Series, chosen: str | None
) -> str | None:
    """The name of the field to match on, or `None` for the ID."""
    if stored and not chosen:
        return stored.match_on
    with dataset.open().snapshot() as snapshot:
        name = (
            snapshot.spec.field(chosen).name if chosen else _best_match(snapshot, entries.head(ENTRIES_TRIED))
        )
    return None if name == "id" else name


def _best_match(snapshot: mc.Snapshot, entries: pl.Series) -> str:
    """What finds the most people. If none does, addresses wait for an email and the rest for an ID."""

    def score(field: mc.Field) -> tuple[int, bool]:
        telltale = mc.kind_of(field).telltale if field.id != "id" or snapshot.spec.id_kind == "email" else ""
        looks_alike = bool(telltale) and 2 * entries.str.contains(telltale, literal=True).sum() > len(entries)
        return snapshot.match(field.id, entries)["index"].n_unique(), looks_alike

    return max([snapshot.spec.field("id"), *contact_fields(snapshot.spec)], key=score).name


def _check_name(name: str) -> None:
    if re.search(r"[\x00-\x1f]", name.strip()):
        raise mc.BadInput("A list's name must be one line of plain text.")


def _guard_growth(user: User | None, dataset: Dataset, name: str, stored: mc.ListInfo | None) -> None:
    if stored is None:
        _check_name(name)
    elif stored.id in rules.consent_lists(dataset):
        _require_admin(
            user, f'Only people on "{stored.name}" may be exported, so only an admin can add to it.'
        )


def _guard_record(dataset: Dataset, stored: mc.ListInfo | None) -> None:
    if stored and holdouts.records_a_holdout(dataset, stored.id):
        raise mc.BadInput(
            f'"{stored.name}" records who was in an experiment with a holdout, so nobody can come off it. '
            "End the split first, which releases its holdout."
        )


def _require_admin(user: User | None, reason: str) -> None:
    if user and not user.is_admin:
        raise Forbidden(reason)


def _change(
    user: User | None,
    dataset: Dataset,
    action: str,
    name: str,
    write: Callable[[], mc.ListReport],
    added: pl.Series | None = None,
) -> Outcome:
    with audited(user, f"{action} list", name, dataset=dataset.name) as detail:
        report = write()
        detail.update(changed=report.changed, size=report.size)
    stored, unmatched = find(dataset, name), pl.Series(dtype=pl.String)
    if added is not None and report.unknown:
        unmatched = unmatched_among(dataset, stored, added)
    if (anywhere := is_never_export(dataset, stored)) and added is not None:
        matched = report.matched + report.unknown - len(unmatched)
        report = dataclasses.replace(report, matched=matched, unknown=len(unmatched))
    return Outcome(action, stored, report, anywhere, unmatched, notes_on(dataset, stored, unmatched))
