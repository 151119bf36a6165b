"""Imports a file as one all-or-nothing write."""

from __future__ import annotations

from collections.abc import Callable
from typing import IO, TYPE_CHECKING, Any

from meeseeks_core.arguments import allow
from meeseeks_core.files.loading import Load
from meeseeks_core.files.options import Options
from meeseeks_core.files.reader import File, open_table
from meeseeks_core.files.report import ImportReport, Rejections
from meeseeks_core.files.survey import Survey

if TYPE_CHECKING:
    from collections.abc import Iterator

    from meeseeks_core import Database
    from meeseeks_core.files.plan import Plan
    from meeseeks_core.files.table import Batch
    from meeseeks_core.writing.draft import Progress


class _PlanChanged(Exception):
    """Later rows show that the first ones were read in the wrong way."""


def import_file(
    db: Database,
    path: File,
    *,
    dry_run: bool = False,
    progress: Progress | None = None,
    rejected_to: IO[bytes] | None = None,
    **options: Any,
) -> ImportReport:
    """Reads a file into the dataset. `options` are those of `Options`.

    The first rows suggest a plan, which every later batch is checked against. If one overturns it,
    the rest of the file is only surveyed, and the import starts again with what the whole file shows.
    """
    allow(Callable, progress=progress)
    table, survey = open_table(path, Options.of(options)), None
    while True:
        try:
            with db.transaction(dry_run=dry_run) as tx:
                if survey is None or survey.spec.fields != tx.spec.fields:
                    survey = Survey(table, tx.spec)
                plan = _unambiguous_plan(survey, progress)
                load = Load(tx, survey, plan, Rejections(rejected_to))
                load.write(_while_plan_holds(survey, plan, progress))
                return load.finish(dry_run)
        except _PlanChanged:
            continue


def _unambiguous_plan(survey: Survey, progress: Progress | None) -> Plan:
    if survey.plan().questions:  # later rows may answer them
        _drain(_reporting(survey, progress))
    plan = survey.plan()
    if plan.questions:
        raise plan.questions[0]
    return plan


def _while_plan_holds(survey: Survey, plan: Plan, progress: Progress | None) -> Iterator[Batch]:
    batches = _reporting(survey, progress)
    for batch in batches:
        if _overturns(survey.plan(), plan):
            _drain(batches)
            raise _PlanChanged
        yield batch
    if _overturns(survey.plan(), plan):
        raise _PlanChanged


def _overturns(latest: Plan, plan: Plan) -> bool:
    return latest != plan or bool(latest.questions)


def _reporting(survey: Survey, progress: Progress | None) -> Iterator[Batch]:
    source = survey.table.source
    for batch in survey.batches():
        yield batch
        if progress:
            progress(source.done, source.size)


def _drain(batches: Iterator[Batch]) -> None:
    for _ in batches:
        pass
