from contextlib import suppress
from datetime import timedelta

from audience_site.datasets.engine import store
from audience_site.jobs.periodic import every
from meeseeks_core import DataDamaged

last_seen: dict[str, object] = {}


@every(timedelta(seconds=5))
def tidy_idle_datasets() -> None:
    """Idle means not written since the last look. Tidying a busy one would only delay its writers."""
    for name, key in store().datasets().items():
        with suppress(DataDamaged):  # its pages say so, and the other datasets must not wait for it
            db = store().open(name)
            with db.snapshot() as view:
                was_idle, last_seen[key] = last_seen.get(key) == view.version, view.version
            if was_idle:
                db.tidy()
