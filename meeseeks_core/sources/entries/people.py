"""What the list is for, and what the dataset can say about a file's cells."""

from dataclasses import dataclass

import polars as pl

from meeseeks_core.fields import kind_of
from meeseeks_core.reading.snapshot import Snapshot
from meeseeks_core.sources.guessing.headings import says

_NOBODY = pl.DataFrame(schema={"index": pl.Int64, "id": pl.String})


@dataclass(frozen=True)
class EntryChoice:
    columns: list[str]
    field: str | None
    kind: str | None  # "id", "email" or "phone", when the list matches on that alone
    anywhere: bool


class People:
    """With no snapshot, it knows nobody."""

    def __init__(self, snapshot: Snapshot | None) -> None:
        self._snapshot = snapshot
        self._kinds: dict[str, str] = {}
        if snapshot:
            spec = snapshot.spec
            self._kinds = {each.name: each.kind for each in spec.fields if kind_of(each).finds_people}
            self._kinds["id"] = "email" if spec.id_kind == "email" else "id"

    def kind_of(self, field: str | None) -> str | None:
        if field is None:
            return None
        if self._snapshot:
            return self._kinds.get(self._snapshot.spec.field(field).name)
        return next((kind for kind in ("email", "phone") if says(field, kind)), "id")

    def have(self, kind: str) -> bool:
        return kind in self._kinds.values()

    def matches(self, values: pl.Series, *kinds: str) -> pl.DataFrame:
        """The `index` of a value and the `id` of its person, in the fields of these kinds or in all."""
        if not self._snapshot or not values.count():
            return _NOBODY
        fields = [name for name, kind in self._kinds.items() if kind in kinds or not kinds]
        found = (self._snapshot.match(name, values).cast(_NOBODY.schema) for name in fields)
        return pl.concat([_NOBODY, *found])

    def know(self, values: pl.Series, *kinds: str) -> pl.Series:
        return pl.int_range(len(values), eager=True).is_in(self.matches(values, *kinds)["index"].implode())
