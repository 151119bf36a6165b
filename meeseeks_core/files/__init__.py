"""Reading people's files. `import meeseeks_core` does not load this package, as its libraries are slow to."""

from meeseeks_core.files.entries import Entries, read_entries
from meeseeks_core.files.importing import import_file
from meeseeks_core.files.options import IGNORE, STANDARD_MISSING, Options, Question
from meeseeks_core.files.plan import Column
from meeseeks_core.files.preview import Preview, preview
from meeseeks_core.files.reader import open_table
from meeseeks_core.files.report import ImportReport, Rejection
from meeseeks_core.files.source import CODE_PAGES
from meeseeks_core.files.table import as_text

__all__ = [
    "CODE_PAGES",
    "IGNORE",
    "STANDARD_MISSING",
    "Column",
    "Entries",
    "ImportReport",
    "Options",
    "Preview",
    "Question",
    "Rejection",
    "as_text",
    "import_file",
    "open_table",
    "preview",
    "read_entries",
]
