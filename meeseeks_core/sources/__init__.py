"""Sources of people and events. `import meeseeks_core` leaves this out, as its libraries load slowly."""

from meeseeks_core.sources.entries import Entries, read_entries
from meeseeks_core.sources.fetching import open_origin
from meeseeks_core.sources.fetching.origin import Address, Delivery, Origin, SourceFailed
from meeseeks_core.sources.guessing.consent import Consent, foresee_consent, refusals_in
from meeseeks_core.sources.guessing.encodings import CODE_PAGES
from meeseeks_core.sources.importing.preview import Preview, preview
from meeseeks_core.sources.importing.report import ImportReport, Rejection
from meeseeks_core.sources.importing.running import import_file
from meeseeks_core.sources.importing.screening import Screen
from meeseeks_core.sources.options import (
    EVERY_FILE,
    FORM_OPTIONS,
    IGNORE,
    STANDARD_MISSING,
    Options,
    Question,
)
from meeseeks_core.sources.planning.plan import FieldMapping
from meeseeks_core.sources.planning.proposals import propose
from meeseeks_core.sources.readers.opening import File, Files, open_table
from meeseeks_core.sources.readers.table import as_text
from meeseeks_core.writing.gathering import can_gather

__all__ = [
    "CODE_PAGES",
    "EVERY_FILE",
    "FORM_OPTIONS",
    "IGNORE",
    "STANDARD_MISSING",
    "Address",
    "Consent",
    "Delivery",
    "Entries",
    "FieldMapping",
    "File",
    "Files",
    "ImportReport",
    "Options",
    "Origin",
    "Preview",
    "Question",
    "Rejection",
    "Screen",
    "SourceFailed",
    "as_text",
    "can_gather",
    "foresee_consent",
    "import_file",
    "open_origin",
    "open_table",
    "preview",
    "propose",
    "read_entries",
    "refusals_in",
]
