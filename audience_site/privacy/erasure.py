"""Takes a person out of the records that belong to no one dataset."""

from django.db.models import Q

import meeseeks_core as mc
from audience_site.accounts.models import AuditEntry
from audience_site.datasets.changes import previews
from audience_site.datasets.holders import RECORDS, holder, redact
from audience_site.datasets.models import Dataset
from audience_site.jobs.models import Alert, Job, Status


@holder(RECORDS)
def redact_audit_log(dataset: Dataset, person: mc.Traces) -> int:
    """All but the other datasets' entries, since this one may have had other names."""
    others = {each.name for each in Dataset.objects.live()} - {dataset.name} - _earlier_names(dataset)
    elsewhere = AuditEntry.objects.filter(Q(detail__dataset__in=list(others)) | Q(subject__in=others))
    return len(redact(AuditEntry.objects.exclude(pk__in=elsewhere), ["subject", "detail"], person))


@holder(RECORDS)
def redact_jobs(dataset: Dataset, person: mc.Traces) -> int:
    previews(dataset).delete()
    ended = Job.objects.exclude(status__in=[Status.QUEUED, Status.RUNNING])
    return len(redact(ended, ["title", "note", "error", "arguments", "result"], person))


@holder(RECORDS)
def redact_alerts(dataset: Dataset, person: mc.Traces) -> int:
    return len(redact(Alert.objects.all(), ["problem"], person))


def _earlier_names(dataset: Dataset) -> set[str]:
    names = {dataset.name}
    for entry in AuditEntry.objects.filter(action="renamed dataset"):  # the newest first
        if entry.subject in names:
            names.add(entry.detail.get("was", ""))
    return names
