"""Which character stands between a text file's cells."""

import csv
import io
import re
from collections import Counter

from meeseeks_core.sources.guessing.header import HEAD_ROWS, TextRow

DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "pipes"}


def first_rows(text: str, delimiter: str) -> list[TextRow]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows: list[TextRow] = []
    try:
        for cells in reader:
            line = rows[-1].line + rows[-1].height if rows else 1
            rows.append(TextRow(line, cells, reader.line_num - line + 1))
            if len(rows) > HEAD_ROWS:
                break
    except csv.Error:  # a cell beyond the module's size limit, which the rows before it do not depend on
        pass
    return rows


def find_delimiter(text: str) -> str:
    """Python's own sniffer is misled by titles and by cells that hold several values."""
    fits = {delimiter: _fit(first_rows(text, delimiter)) for delimiter in DELIMITERS}
    best = max(fits, key=lambda delimiter: fits[delimiter])
    return best if fits[best] else ","


def _fit(rows: list[TextRow]) -> tuple[float, ...]:
    """How much the rows look like a table under a header. Higher is better, and empty is not at all."""
    rows = [row for row in rows if row.filled]
    widths = Counter(len(row.cells) for row in rows)
    width = max(widths, key=lambda each: widths[each] * min(each, 4), default=0)
    if width < 2:
        return ()
    start = next(index for index, row in enumerate(rows) if len(row.cells) >= max(2, width - 1))
    top, body = rows[start], rows[start + 1 :]
    mixed = any(other in cell for cell in top.cells for other in DELIMITERS)
    agreement = sum(len(row.cells) == width for row in body) / max(len(body), 1)
    return (agreement > 0.5 or not start, not top.has_values, not mixed, round(agreement, 1), -start, width)


def are_swallowed_rows(lines: list[str], delimiter: str, width: int) -> bool:
    """Whether the lines of one row are each a row, which a stray quote and an inch mark have joined."""
    rows = [line.split(delimiter) for line in lines if line.strip()]
    whole = [row for row in rows if len(row) == width]
    if width < 2 or len(whole) < max(2, 0.8 * len(rows)):
        return False
    shapes = {"@" if "@" in row[0] else re.sub(r"\d+", "#", row[0].strip('"')) for row in whole}
    return len(whole) * (width - 1) >= 8 or (len(shapes) == 1 and shapes != {""})
