"""Takes a person out of stored exports and their records."""

import meeseeks_core as mc
from audience_site.audiences.models import Split
from audience_site.datasets.holders import RECORDS, holder, redact, values_naming
from audience_site.datasets.models import Dataset
from audience_site.exports import files
from audience_site.exports.models import Export

WITHDRAWN = "Its files were deleted, because someone in them was erased. Export it again."


@holder("Stored exports deleted")
def withdraw_exports(dataset: Dataset, person: mc.Traces) -> int:
    unfinished = dataset.exports.filter(finished=None, failure="").exclude(job__status="queued")
    unfinished.update(failure=files.OVERTAKEN)
    withdrawn = 0
    for export in dataset.exports.iterator():
        if export.failure:
            files.remove(export)
        elif _holds(export, person):
            Export.objects.filter(pk=export.pk).update(failure=WITHDRAWN)
            files.remove(export)
            withdrawn += 1
    return withdrawn


@holder(RECORDS)
def redact_records(dataset: Dataset, person: mc.Traces) -> int:
    spec, nobody = dataset.open().spec, mc.field("id").any_of().to_json()
    naming = {each.pk for each in dataset.exports.iterator() if _names(each, person, spec)}
    dataset.exports.filter(pk__in=naming).update(definition=nobody, wording="")
    exports = redact(dataset.exports.all(), ["title", "failure", "files"], person)
    splits = redact(Split.objects.filter(audience__dataset=dataset), ["name"], person)
    return len(naming.union(exports)) + len(splits)


def _holds(export: Export, person: mc.Traces) -> bool:
    return any(any(map(person.is_id, ids.gather(person.candidates(ids)))) for ids in files.members(export))


def _names(export: Export, person: mc.Traces, spec: mc.Spec) -> bool:
    clauses = export.query.walk()
    return person.is_in(export.wording) or any(values_naming(person, each, spec) for each in clauses)
