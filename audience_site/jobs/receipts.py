"""Keeps the audit log and jobs true to a write whose process dies just after its commit.

The commit itself stores a receipt on the shards. Whoever meets it first, the writer or the clock, logs it.
"""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from django.dispatch import Signal
from django.utils import timezone
from django.utils.module_loading import import_string

import meeseeks_core as mc
from audience_site.accounts.models import AuditEntry, User
from audience_site.jobs.models import Job, Status, running_job
from audience_site.platform.engine import store

applied = Signal()  # with a `job` that failed after its write, for what it would have done next


@dataclass
class Receipt:
    user: int | None
    action: str
    subject: str
    detail: dict[str, Any]
    job: int | None
    at: str = ""
    id: str = field(default_factory=lambda: secrets.token_hex(10))
    version: int = 1

    def issue(self) -> tuple[str, str]:
        self.at = self.at or timezone.now().isoformat()
        return self.id, json.dumps(asdict(self))

    def entry(self) -> dict[str, Any]:
        return {
            "at": self.at or timezone.now(),
            "user": User.objects.filter(pk=self.user).first() if self.user else None,
            "action": self.action,
            "subject": self.subject,
            "detail": self.detail,
        }


@contextmanager
def audited(user: User | None, action: str, subject: object, /, **detail: Any) -> Iterator[dict[str, Any]]:
    """`audit.record` for the write in the block. Yields the details. In a job, it is the last step."""
    receipt = Receipt(user.pk if user else None, action, str(subject), detail, running_job.get())
    with mc.write_options(receipt=receipt.issue):
        yield detail
    AuditEntry.objects.update_or_create(receipt=receipt.id, defaults=receipt.entry())


def settle() -> None:
    receipts = {id: Receipt(**json.loads(note)) for id, note in store().receipts().items()}
    logged = AuditEntry.objects.only("receipt").in_bulk(receipts, field_name="receipt")
    for id in receipts.keys() - logged.keys():
        AuditEntry.objects.get_or_create(receipt=id, defaults=receipts[id].entry())
    jobs = Job.objects.in_bulk({each.job for each in receipts.values() if each.job})
    for job in jobs.values():
        if job.status in (Status.FAILED, Status.CANCELLED):
            import_string(job.function)  # and with it the receivers beside it
            applied.send(Job, job=job)
            job.row().update(status=Status.DONE, error="")
    running = {job.pk for job in jobs.values() if not job.is_over}
    store().discard_receipts([id for id, each in receipts.items() if each.job not in running])
