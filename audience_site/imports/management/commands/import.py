import json
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from audience_site.datasets.models import Dataset
from audience_site.imports import arguments, running
from audience_site.imports.consent import Decider
from audience_site.imports.models import Import
from audience_site.platform.commands import Command as Base
from audience_site.platform.engine import store
from audience_site.platform.terminal import progress_bar
from meeseeks_core import sources

_STANDARD_INPUT = Path("-")


class Command(Base):
    help = "Create or update a dataset from CSV, TSV, xlsx, JSON or Parquet files."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="- is standard input")
        parser.add_argument("--dataset", metavar="NAME", help="default: a new one, named after the file")
        parser.add_argument("--dry-run", action="store_true", help="print the report and write nothing")
        parser.add_argument("--rejected", type=Path, metavar="FILE", help="save the rejected rows as CSV")
        parser.add_argument("--json", action="store_true", help="print the report as JSON")
        parser.add_argument(
            "--no-consent-rules",
            action="store_true",
            help='make no "never export" rule of a new consent column',
        )
        arguments.add_options(parser)

    def handle(
        self, *, files: list[Path], dataset: str | None, dry_run: bool, rejected: Path | None, **given: Any
    ) -> None:
        if rejected and (rejected.is_dir() or not rejected.parent.is_dir()):
            raise CommandError(f"--rejected needs a file's name in a folder that exists, not {rejected}.")
        if files[0] == _STANDARD_INPUT and not dataset:
            raise CommandError("Standard input has no name to give a dataset. Name one with --dataset.")
        record = _record(files, (dataset or "").strip(), arguments.options_from(given))
        inputs: list[sources.File] = [sys.stdin.buffer if each == _STANDARD_INPUT else each for each in files]
        consent = Decider(makes_rules=not given["no_consent_rules"])
        with progress_bar("Importing") as progress:
            try:
                report = running.run(
                    record, inputs, dry_run=dry_run, progress=progress, consent=consent, copy=rejected
                )
            except sources.Question as question:
                raise CommandError(f"{question.problem} {arguments.with_flags(question.remedy)}") from None
        self.stdout.write(_as_json(report) if given["json"] else f"Dataset: {record.target}\n{report}")
        for line in consent.lines(dry_run):
            (self.stderr if given["json"] else self.stdout).write(line)


def _record(files: list[Path], dataset: str, options: sources.Options) -> Import:
    names = ["standard input" if each == _STANDARD_INPUT else each.name for each in files]
    record = Import(
        filename=", ".join(names)[:255],
        dataset_name=dataset or running.name_after(names[0]),
        options=options.to_json(),
    )
    if record.dataset_name in store().datasets():
        if not dataset:
            raise CommandError(
                f'There is already a dataset "{record.target}". Name it, or another, with --dataset.'
            )
        record.dataset = Dataset.objects.named(dataset)
    return record


def _as_json(report: sources.ImportReport) -> str:
    return json.dumps(report.to_json() | {"rejections": [each._asdict() for each in report.rejections[:]]})
