"""Takes a person out of uploads, their reports and the feed."""

from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl
from django.db.models import Q, QuerySet

import meeseeks_core as mc
from audience_site.datasets.holders import RECORDS, holder, redact
from audience_site.datasets.models import Dataset
from audience_site.imports.feed.feeds import open_feed
from audience_site.imports.models import Import
from audience_site.platform import home
from meeseeks_core import sources


@holder("Uploads and files of rejected rows cleared")
def purge_files(dataset: Dataset, person: mc.Traces) -> int:
    """Also those that a deleted dataset left."""
    purged = 0
    for record in _imports(dataset):
        purged += _purge_upload(record, person) or _purge_rows(
            record.rejected_rows, _id_column(record), person
        )
    known = set(Import.objects.values_list("token", flat=True))
    orphans = [path for path in home.folder("rejected").glob("*.csv") if path.stem not in known]
    return purged + sum(_purge_rows(path, None, person) for path in orphans)


@holder(RECORDS)
def redact_records(dataset: Dataset, person: mc.Traces) -> int:
    """Reports quote cells, and a row filter can name someone."""
    for record in _imports(dataset).filter(options__has_key="where"):
        options = record.options | {"where": person.redact(record.options["where"] or "")}
        Import.objects.filter(pk=record.pk).update(options=options)
    return len(redact(_imports(dataset), ["filename", "report"], person))


def _imports(dataset: Dataset) -> QuerySet[Import]:
    return Import.objects.filter(Q(dataset=dataset) | Q(dataset=None))


def _id_column(record: Import) -> str | None:
    facts = record.report or record.outcome.get("forecast") or record.options
    known: str | None = facts.get("id_column")
    if known or not record.upload.exists():
        return known
    spec = record.dataset.open().spec if record.dataset else mc.Spec()
    try:
        return sources.preview(record.upload, spec, **record.options).id_column
    except mc.BadInput:
        return None


def _purge_upload(record: Import, person: mc.Traces) -> bool:
    if not record.upload.exists() or not _may_hold(record, person):
        return False
    if record.job and record.is_busy:
        record.job.cancel()
    record.upload.unlink(missing_ok=True)
    record.rejected_rows.unlink(missing_ok=True)
    return True


def _may_hold(record: Import, person: mc.Traces) -> bool:
    """It is read with no header, as that may be wrong, and may be the person's row."""
    reading = {name: record.options.get(name) for name in ("encoding", "delimiter")}
    heading, ids = _id_column(record), set[str]()
    try:
        table = sources.open_table(record.upload, sources.Options(header=False, **reading))
        for batch in table.batches():
            columns = {name: sources.as_text(cells) for name, cells in batch.cells.items()}
            ids = ids or {name for name, cells in columns.items() if heading in (name, *cells.head(100))}
            for name, cells in columns.items():
                if _places(cells, person, person.is_in, person.is_id if name in (ids or columns) else None):
                    return True
    except mc.BadInput:
        return True
    return len(table.sheets) > 1


def _purge_rows(path: Path, heading: str | None, person: mc.Traces) -> bool:
    """Their rows go. Another person's row only loses its mention of them."""
    if not path.exists() or not path.stat().st_size:
        return False
    table = pl.read_csv(path, has_header=False, infer_schema=False, glob=False)
    header, rows = table.head(1), table.slice(1)
    ids = next((rows[cell.name] for cell in header.get_columns()[2:] if cell[0] == heading and heading), None)
    mentions = {cells.name: _places(cells, person, person.is_in) for cells in rows.get_columns()[1:]}
    theirs = {row for places in mentions.values() for row in places if ids is None or not ids[row]}
    theirs.update(() if ids is None else _places(ids, person, person.is_named_by))
    if not theirs and not any(mentions.values()):
        return False
    rows = rows.with_columns(_redacted(rows[name], places, person) for name, places in mentions.items())
    kept = pl.concat([header, rows.filter(~pl.int_range(pl.len()).is_in(list(theirs)))])
    with mc.whole_file(path) as file:
        kept.write_csv(file, include_header=False, include_bom=True, line_terminator="\r\n")
    return True


def _places(cells: pl.Series, person: mc.Traces, *tests: Callable[[str], bool] | None) -> list[int]:
    places: Iterable[int] = person.candidates(cells)
    return [place for place in places if any(test and test(cells[place]) for test in tests)]


def _redacted(cells: pl.Series, places: list[int], person: mc.Traces) -> pl.Series:
    return (
        cells.clone().scatter(places, [person.redact(cells[place]) for place in places]) if places else cells
    )


@holder("", writes_to_shards=True)
def apply_backlog(dataset: Dataset, person: mc.Traces) -> int:
    """Their updates are dropped on the way. Their opt-out reaches its list, and loses its text there."""
    with open_feed(dataset) as feed:
        feed.catch_up()
    return 0


@holder("Dead letters cleared of the person")
def purge_dead_letters(dataset: Dataset, person: mc.Traces) -> int:
    with open_feed(dataset) as feed:
        feed.catch_up()  # with what came while the shards were being rewritten
        return feed.purge_dead_letters(person)
