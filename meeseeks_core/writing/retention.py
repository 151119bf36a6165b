"""The day by which events past their retention are deleted. Reads hide them by the clock alone.

Deleting cannot be undone, and a clock can be wrong. So a dataset notes each day on which it is written or
tidied, and believes a leap forward only once the clock has run on from there for some days.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import date

from meeseeks_core.storage.manifest import Manifest

_MARK = "retention-clock-1"
_DAYS_OF_DOUBT = 3


@dataclass(frozen=True)
class Clock:
    believed: date
    doubted: date | None = None  # the day that it leapt to

    @staticmethod
    def of(manifest: Manifest, today: date) -> Clock:
        if not manifest.spec.has_retention:
            return Clock(today)
        noted = manifest.marks.get(_MARK, date.min.isoformat())
        believed, *doubted = map(date.fromisoformat, noted.split())
        return Clock(believed, *doubted)._on(today)

    def noted_in(self, manifest: Manifest) -> Manifest:
        marks = {key: value for key, value in manifest.marks.items() if key != _MARK}
        if manifest.spec.has_retention:
            marks[_MARK] = " ".join(day.isoformat() for day in (self.believed, self.doubted) if day)
        return replace(manifest, marks=marks)

    def _on(self, today: date) -> Clock:
        if (today - self.believed).days <= 1:
            return Clock(today)
        if self.doubted is None or today < self.doubted:
            return Clock(self.believed, today)
        since = (today - self.doubted).days
        if since > _DAYS_OF_DOUBT:  # another leap, which confirms only the one before
            return Clock(self.doubted, today)
        return Clock(today) if since == _DAYS_OF_DOUBT else self
