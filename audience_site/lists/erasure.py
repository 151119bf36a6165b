"""Takes a person out of lists' names and reports. The engine sees to their entries."""

from django.contrib.sessions.models import Session

import meeseeks_core as mc
from audience_site.datasets.holders import RECORDS, holder
from audience_site.datasets.models import Dataset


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
