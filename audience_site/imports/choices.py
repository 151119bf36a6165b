"""What `imports/_choices.html` shows."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from django.http import QueryDict

import meeseeks_core as mc
from audience_site.imports import filters
from audience_site.imports.columns import column_rows
from audience_site.imports.forms import ChoicesForm
from meeseeks_core import sources


def context(
    options: Mapping[str, Any],
    preview: sources.Preview,
    spec: mc.Spec,
    posted: QueryDict | None = None,
    asked: Iterable[sources.Question] = (),
) -> dict[str, Any]:
    """`posted` is the form as it was just sent, in which a choice may be half made."""
    questions = [*(each for each in preview.problems if isinstance(each, sources.Question)), *asked]
    rows, text = filters.split(options.get("where") or "")
    if posted:
        rows, text = filters.posted_rows(posted), str(posted.get("where", ""))
    shown = {**options, "where": text}
    if posted and posted.get("replace_events") == "days":
        shown["replace_events"] = f"{posted.get('first_day', '')}..{posted.get('last_day', '')}"
    spellings = {heading.casefold(): heading for heading in preview.headings}
    rows = [replace(row, column=spellings.get(row.column.casefold(), row.column)) for row in rows]
    columns = list(column_rows(preview, options, spec))
    examples = {column.heading: column.examples for column in columns}
    return {
        "preview": preview,
        "spec": spec,
        "form": ChoicesForm.showing(shown, preview, spec),
        "filter": [(row, examples.get(row.column, ())) for row in filters.with_blank_row(rows, posted)],
        "tests": filters.TESTS,
        "columns": columns,
        "kinds": [name for name, kind in mc.KINDS.items() if kind.stored],
        "questions": list({each.option: each for each in reversed(questions)}.values()),
        "errors": [each for each in preview.problems if not isinstance(each, sources.Question)],
    }
