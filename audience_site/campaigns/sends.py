"""Recording who was sent to, and capping how often anyone is."""

import polars as pl
from django.db import transaction
from django.utils import timezone

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import User
from audience_site.audiences.resolve import AudienceCatalog
from audience_site.campaigns.models import Cap, SentBatch
from audience_site.connections.models import Sync
from audience_site.datasets.models import Dataset
from audience_site.exports import files
from audience_site.exports.models import Export
from audience_site.platform import limits


@transaction.atomic
def set_cap(user: User | None, dataset: Dataset, sends: int, days: int) -> Cap:
    if not (0 < sends <= limits.CAP_SENDS and 0 < days <= limits.HISTORY_DAYS):
        raise mc.BadInput(f"A cap is from 1 to {limits.CAP_SENDS} sends, in 1 to {limits.HISTORY_DAYS} days.")
    cap, _ = Cap.objects.update_or_create(
        dataset=dataset, defaults={"user": user, "sends": sends, "days": days}
    )
    audit.record(user, "set cap", cap, dataset=dataset.name)
    return cap


@transaction.atomic
def lift_cap(user: User | None, dataset: Dataset) -> None:
    for cap in Cap.objects.filter(dataset=dataset):
        audit.record(user, "lifted cap", cap, dataset=dataset.name)
        cap.delete()


def mark_sent(user: User | None, export: Export) -> None:
    """A second time changes nothing."""
    if export.sent:
        return
    if export.is_exclusion:
        raise mc.BadInput("An exclusion file reaches nobody, so it cannot be marked as sent.")
    if export.status != "ready":
        raise mc.BadInput("Only an export whose files are still kept can be marked as sent.")
    db, held = export.dataset.open(), _in_held_files(export)
    for ids in files.members(export):
        db.record_ids(mc.SENDS, ids.filter(~ids.is_in(held.implode())), key=f"export {export.key.hex}")
    export.sent = timezone.now()
    if Export.objects.filter(pk=export.pk, sent=None).update(sent=export.sent):
        audit.record(user, "marked as sent", export, dataset=export.dataset.name, export=export.pk)


def _in_held_files(export: Export) -> pl.Series:
    """A holdout's file is for reference. Nothing is sent to it."""
    shares = export.split.held_shares if export.split and export.with_holdout else []
    people = mc.Or(tuple(shares)) if shares else ~mc.everyone()
    return pl.concat(rows["id"] for rows in export.dataset.open().rows(people))


def note_added(sync: Sync, batch_id: str, ids: pl.Series) -> None:
    """A run's batches share one record. The run is known by the one before it, as it is saved only later."""
    record = f"sync {sync.key.hex} {sync.runs.values_list('pk', flat=True).first()}"
    batch, _ = SentBatch.objects.get_or_create(
        batch_id=batch_id, defaults={"dataset": sync.dataset, "record": record}
    )
    sync.dataset.open().record_ids(mc.SENDS, ids, key=batch.record)


def refuse_feedback(sync: Sync) -> None:
    """Each add would change who is in the audience, and so bring a removal, and later an add again."""
    clauses = AudienceCatalog(sync.dataset).walk(sync.query, active=True)
    if not sync.is_exclusion and any(isinstance(each, mc.InLog) for each in clauses):
        raise mc.BadInput(
            f'"{sync.audience}" cannot both use sends() and be synced by "{sync}", whose own adds are sends. '
            "Set a cap on the Campaigns page instead."
        )
