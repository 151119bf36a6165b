"""The largest inputs that the engine takes. `docs/limits.md` lists them for users."""

from meeseeks_core.errors import LimitExceeded

QUERY_DEPTH = 100
QUERY_CLAUSES = 10_000
QUERY_CHARACTERS = 5_000_000
RANK_DEPTH = 10
SEQUENCE_STEPS = 10
CLAUSE_VALUES = 100_000
FIELDS = 1_000
PROPERTIES = 100
NAME_CHARACTERS = 200
ID_BYTES = 512
CELL_BYTES = 100_000
ROW_BYTES = 20_000_000
FILE_BYTES = 1_000_000_000_000
WORKBOOK_BYTES = 1_000_000_000
SHEET_CELLS = 100_000_000
ZIPPED_FILES = 1_000
FEED_MESSAGE_BYTES = 5_000_000
SAMPLE_SIZE = 1_000_000_000
HISTOGRAM_BINS = 1_000
FOLLOW_UP_DAYS = 1_000


def enforce(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise LimitExceeded(f"Too many {what}: {amount:,}. The limit is {limit:,}.")
