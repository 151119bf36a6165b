"""A full disk shows itself in disguise: Redis exits, and SQLite reports an I/O error."""

import shutil

from django.conf import settings
from django.template.defaultfilters import filesizeformat

# Not 0: Redis takes back the write that did not fit.
FULL_BELOW_BYTES = 64 << 20


def problem() -> str:
    free = shutil.disk_usage(settings.HOME).free
    if free >= FULL_BELOW_BYTES:
        return ""
    return f"The disk that holds {settings.HOME} is full: {filesizeformat(free)} left. Free some space."


def explain(failure: object) -> str:
    """For a failure of storage, whose likeliest cause then comes first."""
    return f"{problem()} {failure}".strip()
