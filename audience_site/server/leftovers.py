"""Killed processes leave half-written files, which hold personal data."""

from django.db.models import QuerySet

from audience_site.exports import files
from audience_site.exports.models import STOPPED, Export
from audience_site.imports.models import Import
from audience_site.platform import home


def abandon(exports: QuerySet[Export]) -> None:
    """For exports that nothing is writing any more."""
    for export in exports.filter(finished=None, failure=""):
        files.remove(export)
        Export.objects.filter(pk=export.pk, failure="").update(failure=export.problem or STOPPED)


def clear_up_after_requests() -> None:
    """Only while no web process runs."""
    abandon(Export.objects.filter(job=None).exclude(via=Export.Via.COMMAND))
    received = set(Import.objects.values_list("token", flat=True))
    for path in [*home.folder("incoming").iterdir(), *home.folder("uploads").iterdir()]:
        if path.name not in received:
            path.unlink(missing_ok=True)
