"""Imports a file as one all-or-nothing write."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import closing, suppress
from typing import IO, TYPE_CHECKING, Any, Protocol

from meeseeks_core.common.arguments import allow
from meeseeks_core.sources.importing.loading import Load
from meeseeks_core.sources.importing.report import ImportReport, Rejections
from meeseeks_core.sources.importing.screening import Screen
from meeseeks_core.sources.options import Options
from meeseeks_core.sources.planning.inference import SchemaInference
from meeseeks_core.sources.readers.opening import Files, open_table

if TYPE_CHECKING:
    from collections.abc import Iterator
    from contextlib import AbstractContextManager

    from meeseeks_core.sources.planning.plan import ImportPlan
    from meeseeks_core.sources.readers.table import RowBatch
    from meeseeks_core.storage.lease import Lease
    from meeseeks_core.writing.draft import Progress
    from meeseeks_core.writing.transaction import Transaction


class Writable(Protocol):
    def lease(self) -> Lease: ...

    def transaction(self, *, dry_run: bool, lease: Lease) -> AbstractContextManager[Transaction]: ...


class _PlanChanged(Exception):
    """Later rows show that the first ones were read in the wrong way."""


def import_file(
    db: Writable,
    path: Files,
    *,
    dry_run: bool = False,
    progress: Progress | None = None,
    rejected_to: IO[bytes] | None = None,
    before_commit: Callable[[Transaction, ImportReport], None] = lambda tx, report: None,
    screen: Screen | None = None,
    **options: Any,
) -> ImportReport:
    """Reads a file into the dataset. `options` are those of `Options`.

    The first rows suggest a plan, which every later batch is checked against. If one overturns it,
    the rest of the file is only scanned, and the import starts again with what the whole file shows.
    """
    allow(Callable, progress=progress, before_commit=before_commit)
    chosen = Options.of(options)
    with db.lease() as lease:
        table, inference = open_table(path, chosen), None
        while True:
            with suppress(_PlanChanged), db.transaction(dry_run=dry_run, lease=lease) as tx:
                if inference is None or inference.spec.fields != tx.spec.fields:
                    inference = SchemaInference(table, tx.spec)
                plan = _unambiguous_plan(inference, progress)
                with closing(Load(tx, inference, plan, Rejections(rejected_to), screen)) as load:
                    load.write(_while_plan_holds(inference, plan, progress))
                    report = load.finish(dry_run)
                if screen:
                    screen.approve(tx, report)
                before_commit(tx, report)
                return report


def _unambiguous_plan(inference: SchemaInference, progress: Progress | None) -> ImportPlan:
    if inference.plan().questions:  # later rows may answer them
        _drain(_reporting(inference, progress))
    plan = inference.plan()
    if plan.questions:
        raise plan.questions[0]
    return plan


def _while_plan_holds(
    inference: SchemaInference, plan: ImportPlan, progress: Progress | None
) -> Iterator[RowBatch]:
    batches = _reporting(inference, progress)
    for batch in batches:
        if _overturns(inference.plan(), plan):
            _drain(batches)
            raise _PlanChanged
        yield batch
    if _overturns(inference.plan(), plan):
        raise _PlanChanged


def _overturns(latest: ImportPlan, plan: ImportPlan) -> bool:
    return latest != plan or bool(latest.questions)


def _reporting(inference: SchemaInference, progress: Progress | None) -> Iterator[RowBatch]:
    for batch in inference.batches():
        yield batch
        if progress:
            progress(inference.table.done, inference.table.size)


def _drain(batches: Iterator[RowBatch]) -> None:
    for _ in batches:
        pass
