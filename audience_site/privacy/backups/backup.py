"""A backup of everything: the engine's archive, with the site's database attached."""

import json
import re
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.contrib.sessions.models import Session
from django.core import serializers
from django.core.management.color import no_style
from django.core.serializers.json import DjangoJSONEncoder
from django.db import connection, transaction
from django.db.models import Model

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import FailedSignIn, Submission
from audience_site.api.models import Token
from audience_site.campaigns.restoring import Campaigns
from audience_site.connections.restoring import Connections
from audience_site.connections.sources.restoring import Credentials
from audience_site.datasets.holders import map_texts
from audience_site.datasets.models import Dataset
from audience_site.jobs.models import Job, Status
from audience_site.platform.engine import store
from audience_site.platform.models import Shard
from audience_site.privacy import erasing
from audience_site.privacy.backups import later
from audience_site.privacy.backups.upgrading import upgraded
from audience_site.privacy.models import Erasure

SITE = "site.json"
FORMAT = 2
SIGN_INS: list[type[Model]] = [Session, Token, FailedSignIn, Submission]

_SHARD_ADDRESS = re.compile(r"\b(rediss?(\+cluster)?|unix)://")
_MAY_NAME_A_SHARD = {"subject", "detail", "title", "error", "failure", "result", "unreached"}


def back_up(path: Path, progress: mc.Progress) -> dict[str, int]:
    """Returns each dataset's size."""
    sizes = store().back_up(path, attach=lambda: {SITE: _dump()}, progress=progress)
    audit.record(None, "made backup", path.name, datasets=list(sizes))
    return sizes


def restore(path: Path, replace: bool, progress: mc.Progress) -> list[str]:
    """Returns what it kept of the present home, and what it could not."""
    Job.objects.fail_abandoned()
    if job := Job.objects.filter(status=Status.RUNNING).first():
        raise mc.BadInput(f'"{job}" is running. Restore when it has ended.')
    before, kept = set(store().datasets().values()), []
    # The site's rows are committed only after the datasets have been.
    with ExitStack() as afterwards, store().restoring(path, overwrite=replace, progress=progress) as backup:
        opt_outs = [later.OptOuts(each) for each in backup.datasets if each.replaces]
        for each in opt_outs:
            each.carry_over()
        afterwards.enter_context(transaction.atomic())
        if SITE in backup:  # a backup made through the library has only datasets
            access, connections, credentials = later.Access(), Connections(), Credentials()
            campaigns = [Campaigns(each) for each in backup.datasets if each.is_continued]
            _load(backup[SITE])
            kept += [sentence for each in campaigns for sentence in each.keep()]
            kept += access.keep() + connections.keep() + credentials.keep()
        for each in opt_outs:
            each.mark()
        audit.record(None, "restored backup", path.name)
    for key in before - set(store().datasets().values()):
        mc.Feed.forget(settings.JOBS_URL, key)
    for loaded in backup.datasets:
        kept += _erase_again(loaded)
    return [*kept, *(sentence for each in opt_outs for sentence in each.trim()), *_unknown(backup.datasets)]


def _erase_again(loaded: mc.Loaded) -> list[str]:
    if not (people := loaded.erased).keys:
        return []
    erasing.erase_again(Dataset.objects.named(loaded.name), people)
    return [f'Those who were erased from "{loaded.name}" since the backup stay erased.']


def _unknown(datasets: list[mc.Loaded]) -> list[str]:
    names = ", ".join(each.name for each in datasets if not each.is_continued)
    advice = "Before anyone exports, repeat the opt-outs and erasures that came after the backup"
    return [f"{advice}, in: {names}. This home did not have them."] if names else []


def _kept_models() -> list[type[Model]]:
    ours = [model for model in apps.get_models() if model.__module__.startswith("audience_site.")]
    return [model for model in ours if model not in (Shard, *SIGN_INS)]


def _dump() -> bytes:
    with transaction.atomic():
        if connection.vendor == "postgresql":
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
        rows = serializers.serialize("python", _rows())
    for row in rows:
        for name in _MAY_NAME_A_SHARD & row["fields"].keys():
            row["fields"][name] = map_texts(row["fields"][name], _without_shards)
    return json.dumps({"format": FORMAT, "rows": rows}, cls=DjangoJSONEncoder).encode()


def _rows() -> Iterator[Model]:
    for model in _kept_models():
        for row in model._default_manager.order_by("pk"):
            if isinstance(row, Job) and not row.is_over:
                row.status, row.error = Status.FAILED, "It had not finished when the backup was made."
            if isinstance(row, Job):
                row.arguments = {}
            if not (isinstance(row, Erasure) and row.person):
                yield row


def _without_shards(text: str, key: str) -> str:
    return "(left out of the backup, as it names a shard)" if _SHARD_ADDRESS.search(text) else text


def _load(dump: bytes) -> None:
    document: dict[str, Any] = json.loads(dump)
    if document["format"] not in (1, FORMAT):
        raise mc.BadInput(f"The backup's site has format {document['format']}, which needs a newer Meeseeks.")
    models = _kept_models()
    labels = {model._meta.label_lower for model in models}
    links = [field.remote_field.through for model in models for field in model._meta.local_many_to_many]
    tables = [model._meta.db_table for model in (*models, *links, *SIGN_INS) if model]
    connection.ops.execute_sql_flush(connection.ops.sql_flush(no_style(), tables))
    stored = map(upgraded, document["rows"]) if document["format"] == 1 else document["rows"]
    rows = [row for row in stored if row["model"] in labels]
    for each in serializers.deserialize("python", rows, ignorenonexistent=True):
        each.save()
    connection.check_constraints(tables)  # now: at the commit, the datasets would already have been replaced
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
