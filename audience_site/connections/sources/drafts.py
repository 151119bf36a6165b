"""A new source's first data goes through the import wizard, and the choices made there become its own."""

from dataclasses import asdict

from django.db import transaction

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.connections.sources import changes
from audience_site.connections.sources.models import Source
from audience_site.connections.sources.running import Reached, columns_of, lasting_options, open_origin
from audience_site.datasets.models import Dataset
from audience_site.imports import uploads
from audience_site.imports.models import Import
from audience_site.imports.running import refuse_taken_name
from audience_site.jobs.models import Job
from audience_site.jobs.running import start
from audience_site.platform import limits
from meeseeks_core import sources


def test(source: Source) -> sources.Preview:
    """Connects, and reads the first rows."""
    content = open_origin(source).sample().content
    if content is None:
        nothing = "the query gives no rows" if source.query else "no file matches the pattern"
        raise mc.BadInput(f"The connection works, but {nothing}.")
    return sources.preview(content, mc.Spec(), number_rows=True)


def begin(user: User, source: Source, dataset: Dataset | None, dataset_name: str) -> Import:
    if dataset is None:
        refuse_taken_name(dataset_name)
    with transaction.atomic():
        changes.forget_draft(source.name)
        source.draft = record = Import.objects.create(
            filename=source.name,
            user=user,
            dataset=dataset,
            dataset_name=dataset_name,
            options=changes.with_defaults(source, {}),
        )
        source.save()
        record.job = start(fetch_first, f"Reading {source}", user, source_id=source.pk)
        record.save(update_fields=["job"])
    return record


def fetch_first(job: Job, source_id: int) -> None:
    source = Source.objects.filter(pk=source_id).first()
    if source is None or source.draft is None:
        raise mc.BadInput("The source has been discarded.")
    job.progress(0, None, "Reading the first data")
    first = next(open_origin(source).deliveries({}, sources.Options(max_bytes=limits.UPLOAD_BYTES)), None)
    if first is None or first.content is None:
        raise mc.BadInput("There is nothing to read yet.")
    Source.objects.filter(pk=source_id).update(pending=asdict(Reached().after(first, [])))
    with mc.whole_file(source.draft.upload) as file:
        file.write(first.content)
    source.draft.options = uploads.proposed(source.draft, source.draft.options).to_json()
    source.draft.save(update_fields=["options"])


def screen_for(record: Import) -> sources.Screen | None:
    """The wizard has its own confirmation of who is removed."""
    if not (record.pk and record.dataset and (source := Source.objects.filter(draft=record).first())):
        return None
    return sources.Screen(record.dataset.open(), source.cursor or None, may_remove_many=True)


def finish(record: Import) -> None:
    """Once the import has a report. A choice to replace lasts only where each run reads everything."""
    if not (record.report and (source := Source.objects.filter(draft=record).first())):
        return
    options = record.options
    if source.cursor and changes.replaces(options):
        options = options | {"replace": False, "replace_events": None}
    source.options = changes.with_defaults(source, lasting_options(options, record.report["id_column"]))
    source.reached = source.pending | {"columns": columns_of(record.upload, options)}
    source.dataset, source.pending = record.dataset, {}
    with transaction.atomic():
        changes.start(record.user, source)
        source.imports.add(record)
