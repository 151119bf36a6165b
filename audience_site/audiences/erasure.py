"""Takes a person out of audiences, and out of lists' names and reports. The engine sees to their entries."""

from django.contrib.sessions.models import Session
from django.db import transaction

import meeseeks_core as mc
from audience_site.audiences.mentions import Rewriter
from audience_site.audiences.models import Audience, Version
from audience_site.datasets.holders import RECORDS, holder, redact
from audience_site.datasets.models import Dataset


@holder("Audiences that named the person, and now use a list", writes_to_shards=True, is_last=True)
def move_into_lists(dataset: Dataset, person: mc.Traces) -> int:
    """Computed fields change last, as whatever tests them is compared with what it was."""
    rewriter, changed = Rewriter(dataset, person), 0
    for row in (*dataset.audiences.all(), *Version.objects.filter(audience__dataset=dataset)):
        if (query := rewriter.cleared(row.query)) != row.query:
            unedited = type(row)._default_manager.filter(pk=row.pk, definition=row.definition)
            changed += unedited.update(definition=query.to_json()) * isinstance(row, Audience)
    rewriter.clear_formulas()
    return changed


@holder(RECORDS)
def redact_names(dataset: Dataset, person: mc.Traces) -> int:
    with transaction.atomic():
        renamed = redact(dataset.audiences.all(), ["name", "description", "tags"], person)
        for audience in dataset.audiences.filter(pk__in=renamed):
            _keep_name_unique(audience)
    versions = Version.objects.filter(audience__dataset=dataset)
    return len(renamed) + len(redact(versions, ["name", "description"], person))


def _keep_name_unique(audience: Audience) -> None:
    name = audience.name[:200]
    if audience.dataset.audiences.filter(folded_name=mc.fold(name)).exclude(pk=audience.pk).exists():
        name = f"{name[:180]} ({audience.pk})"
    Audience.objects.filter(pk=audience.pk).update(name=name, folded_name=mc.fold(name))


@holder("Lists renamed", writes_to_shards=True)
def rename_lists(dataset: Dataset, person: mc.Traces) -> int:
    db = dataset.open()
    named = [each for each in db.lists if person.is_in(each.name)]
    for each in named:
        db.rename_list(each.id, f"{person.redact(each.name)[:180]} ({each.id})")
    return len(named)


@holder(RECORDS)
def drop_reports(dataset: Dataset, person: mc.Traces) -> int:
    """The report of an upload quotes entries, and waits in the session until it is shown."""
    for session in Session.objects.iterator():
        if (data := session.get_decoded()).pop("list_report", None):
            unchanged = Session.objects.filter(pk=session.pk, session_data=session.session_data)
            unchanged.update(session_data=Session.objects.encode(data))
    return 0
