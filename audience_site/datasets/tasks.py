from contextlib import suppress
from datetime import timedelta

from audience_site.jobs.periodic import every
from audience_site.platform.engine import store
from meeseeks_core import DataDamaged

last_seen: dict[str, str] = {}  # each dataset's version
found_tidy: dict[str, str] = {}  # the version that had nothing to do, the longest ago first


@every(timedelta(seconds=5))
def tidy_idle_datasets() -> None:
    """Idle means not written since the last look. Tidying a busy one would only delay its writers."""
    versions = store().versions()
    idle = versions.items() & last_seen.items()
    last_seen.clear()
    last_seen.update(versions)
    found_tidy.pop(next(iter(found_tidy), ""), None)  # one at a time, since time alone makes work too
    for name, version in idle - found_tidy.items():
        with suppress(DataDamaged):  # its pages say so, and the other datasets must not wait for it
            if not store().open(name).tidy():
                found_tidy[name] = version
