"""Imports what is new at a source. How far it has been read moves only with a commit."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, Self

from django.utils import timezone

import meeseeks_core as mc
from audience_site.audiences.lists import changes as lists
from audience_site.audiences.lists.entries import is_never_export
from audience_site.connections.sources.models import Source
from audience_site.imports import running as importing
from audience_site.imports.consent import Decider
from audience_site.imports.models import Import
from audience_site.jobs.models import Job, running_job
from audience_site.jobs.running import freeing_the_worker
from meeseeks_core import sources

NOTHING_NEW = "Nothing new."
KEPT_IMPORTS = 200  # of each source
_FOR_A_NEW_DATASET = {"time_zone", "country", "id_kind"}


@dataclass(frozen=True)
class Reached:
    position: dict[str, Any] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)
    as_of: float | None = None
    mark: str = ""  # which the dataset has had since this was committed
    version: int = 1

    def after(self, delivery: sources.Delivery, columns: list[str]) -> Self:
        as_of = max(delivery.as_of, self.as_of or 0)
        return replace(self, position=dict(delivery.position), columns=columns, as_of=as_of)


def open_origin(source: Source) -> sources.Origin:
    return sources.open_origin(source.url, source.query, source.cursor)


def run_source(job: Job, source_id: int, force: bool = False) -> dict[str, Any]:
    """`force` accepts changed columns, and a replace that removes over a fifth of the people."""
    source, began = Source.objects.ready().filter(pk=source_id).first(), timezone.now()
    if source is None:
        raise mc.BadInput("The source has been deleted.")
    job.progress(0, None, "Looking for new data")
    with _outside_the_job(), freeing_the_worker():
        reports = list(filter(None, _Run(source, job, force).reports()))
    Source.objects.filter(pk=source.pk).update(checked=began)
    for old in {*source.imports.all()[KEPT_IMPORTS:], *source.imports.filter(report__isnull=True)}:
        old.discard()
    return {"report": "\n\n".join(reports) or NOTHING_NEW}


class _Run:
    def __init__(self, source: Source, job: Job, force: bool) -> None:
        assert source.dataset
        self.source, self.dataset, self.job, self.force = source, source.dataset, job, force
        self.db = source.dataset.open()
        self.row = Source.objects.filter(pk=source.pk)
        self.reached = self._settled()

    def reports(self) -> Iterator[str]:
        options = sources.Options.of(self.source.options)
        for delivery in open_origin(self.source).deliveries(self.reached.position, options):
            try:
                yield self._take(delivery)
            except sources.Question as question:
                asked = {"option": question.option, "choices": list(question.choices.items())}
                self.job.row().update(result={"question": question.problem, **asked})
                raise mc.BadInput(f"{self._title(delivery)}: {question}") from None
            except mc.BadInput as error:
                raise mc.BadInput(f"{self._title(delivery)}: {error}") from None

    def _settled(self) -> Reached:
        """A mark that is neither one's means that the data was restored on its own: all is read again."""
        with self.db.snapshot() as snapshot:
            mark = snapshot.marks.get(self.source.key, "")
        known = (Reached(**each) for each in (self.source.reached, self.source.pending))
        reached = next((each for each in known if each.mark == mark), Reached(mark=mark))
        self.row.update(reached=asdict(reached))
        return reached

    def _take(self, delivery: sources.Delivery) -> str:
        if delivery.content is None:
            if self.source.query and self.source.options.get("replace"):
                raise mc.BadInput("There are no rows, and a replace never removes everyone.")
            reached, report = self.reached.after(delivery, self.reached.columns), ""
        elif self.source.list_name:
            reached, report = self._add_to_list(delivery, bytes(delivery.content))
        else:
            reached, report = self._import(delivery, delivery.content)
        self.reached = reached
        self.row.update(reached=asdict(reached), pending={})
        return report

    def _import(self, delivery: sources.Delivery, content: sources.File) -> tuple[Reached, str]:
        source, columns = self.source, columns_of(content, self.source.options)
        self._refuse_changed(columns)
        if source.options.get("number_rows") and not source.options.get("replace"):
            raise mc.BadInput("Rows are numbered from 1 in each run, so a source needs a column with IDs.")
        reached = replace(self.reached.after(delivery, columns), mark=secrets.token_hex(8))
        is_first = not self.reached.columns
        screen = sources.Screen(
            self.db, delivery.time_column, self.force, is_first, partial(self._mark, reached)
        )
        title = self._title(delivery)
        record = Import.objects.create(
            filename=title[:255], dataset=self.dataset, options=source.options, job=self.job
        )
        source.imports.add(record)
        consent = Decider(makes_rules=source.makes_rules)
        try:
            progress = partial(self.job.progress, note=f"Importing {delivery.name}")
            report = importing.run(
                record, content, dry_run=False, progress=progress, consent=consent, screen=screen
            )
        except BaseException:
            record.discard()
            raise
        source.options = lasting_options(source.options, report.id_column)
        source.makes_rules = True
        self.row.update(options=source.options, makes_rules=True)
        return reached, "\n".join([title, str(report), *consent.lines()])

    def _mark(self, reached: Reached, tx: mc.Transaction, report: sources.ImportReport) -> None:
        if tx.before.marks.get(self.source.key, "") != self.reached.mark:
            raise mc.WriteFailed("Another run of this source has overtaken this one.")
        self.row.update(pending=asdict(reached))
        tx.mark(self.source.key, reached.mark)

    def _add_to_list(self, delivery: sources.Delivery, content: bytes) -> tuple[Reached, str]:
        """Adding twice is harmless, so this needs no mark."""
        name, options = self.source.list_name, self.source.options
        stored, match_on = lists.look_up(self.dataset, name), options.get("match_on")
        if stored is None and self.reached.columns:
            raise mc.BadInput(
                f'The list "{name}" has been deleted or renamed. Make it again, or remove this source.'
            )
        with self.db.snapshot() as people:
            entries = sources.read_entries(
                content,
                columns=[options["id_column"]] if options.get("id_column") else [],
                match_on=match_on or ((stored.match_on or "id") if stored else None),
                anywhere=is_never_export(self.dataset, stored),
                people=people,
            )
        if entries.columns:
            self._refuse_changed(entries.columns)
        kept = sources.Screen(self.db).entries(entries.values)
        added = lists.add(None, self.dataset, name, kept, match_on).report.changed if len(kept) else 0
        counts = {"read": len(entries.values), "added": added, "rejected": len(entries.rejected)}
        lines = [self._title(delivery), *(f"{word:<9}{count:>12,}" for word, count in counts.items())]
        lines += [f"Rejected line {line}: {reason}" for line, reason in entries.rejected[:10]]
        return self.reached.after(delivery, entries.columns or self.reached.columns), "\n".join(lines)

    def _refuse_changed(self, columns: list[str]) -> None:
        old, new = ({each.casefold(): each for each in names} for names in (self.reached.columns, columns))
        changes = [f'"{name}" is gone' for key, name in old.items() if key not in new]
        changes += [f'"{name}" is new' for key, name in new.items() if key not in old]
        if old and changes and not self.force:
            raise mc.BadInput(
                f"The columns have changed: {', '.join(changes[:10])}. "
                "Nothing was imported. If that is right, force a run."
            )

    def _title(self, delivery: sources.Delivery) -> str:
        return self.source.name if self.source.query else f"{self.source}: {delivery.name}"


def columns_of(content: sources.File, options: dict[str, Any]) -> list[str]:
    return sources.open_table(content, sources.Options.of(options)).columns


def lasting_options(options: dict[str, Any], id_column: str | None) -> dict[str, Any]:
    """After an import: a few rows must not be guessed at anew, nor an admin's later changes be undone."""
    kept = {name: value for name, value in options.items() if name not in _FOR_A_NEW_DATASET}
    kinds = {
        heading: {name: each for name, each in given.items() if name != "kind" or each == sources.IGNORE}
        for heading, given in options.get("kinds", {}).items()
    }
    return sources.Options.of(kept | {"kinds": kinds, "id_column": id_column}).to_json()


@contextmanager
def _outside_the_job() -> Iterator[None]:
    """A job that fails after an audited write counts as done, but here another file may follow."""
    token = running_job.set(None)
    try:
        yield
    finally:
        running_job.reset(token)
