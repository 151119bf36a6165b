"""The account of an import."""

import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import IO, Any, NamedTuple, overload

import polars as pl

from meeseeks_core.destinations.spreadsheet import write_csv
from meeseeks_core.sources.guessing.consent import Consent
from meeseeks_core.sources.planning.plan import FieldMapping
from meeseeks_core.sources.readers.table import RowBatch, as_text

_SHOWN = 10


class Rejection(NamedTuple):
    line: int
    reason: str


class Rejections(Sequence[Rejection]):
    """Each rejected row's line and reason. There can be millions."""

    def __init__(self, file: IO[bytes] | None = None) -> None:
        self._file = file
        self._rows = pl.DataFrame(schema={"line": pl.Int64, "reason": pl.String})
        if file:
            file.seek(0)
            file.truncate()

    def add(self, batch: RowBatch) -> None:
        reasons = f"{batch.origin}: " + batch.faults if batch.origin else batch.faults
        rows = pl.DataFrame({"line": batch.lines, "reason": reasons})
        if self._file:
            cells = rows.hstack([as_text(each).alias(str(n)) for n, each in enumerate(batch.cells.values())])
            text = io.BytesIO()
            write_csv([cells], text, header=["Line", "Reason", *batch.cells])
            self._file.write(text.getvalue().partition(b"\n")[2] if len(self) else text.getvalue())
        self._rows.vstack(rows, in_place=True)

    def __len__(self) -> int:
        return self._rows.height

    @overload
    def __getitem__(self, index: int) -> Rejection: ...
    @overload
    def __getitem__(self, index: slice) -> list[Rejection]: ...
    def __getitem__(self, index: int | slice) -> Rejection | list[Rejection]:
        if isinstance(index, slice):
            return [Rejection(*row) for row in self._rows[index].iter_rows()]
        return Rejection(*self._rows.row(range(len(self))[index]))

    def __repr__(self) -> str:
        return f"Rejections({self[:_SHOWN]}{' ...' if len(self) > _SHOWN else ''})"


@dataclass(frozen=True)
class ImportReport:
    """`read` is the sum of `created`, `updated`, `merged`, `skipped` and `rejected`."""

    read: int
    created: int
    updated: int
    merged: int  # rows for a person already met in the file
    skipped: int  # by the row filter
    rejected: int
    removed: int  # people absent from the file, with `replace`
    rejections: Sequence[Rejection]
    id_column: str | None
    columns: tuple[FieldMapping, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    dry_run: bool
    orders_replaced: int = 0  # stored orders whose key the file brings
    orders_removed: int = 0  # stored orders that the row filter skips, with `filtered="remove"`
    events_removed: int = 0  # by `replace_events`, or since the file brings them again in another time zone
    consents: tuple[Consent, ...] = ()  # the "never export" rules that its columns suggest

    @property
    def kinds(self) -> dict[str, str]:
        return {column.name: column.kind for column in self.columns}

    def to_json(self) -> dict[str, Any]:
        """Everything but the rejections, of which there can be too many."""
        plain = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "rejections"}
        lists = {name: list(map(asdict, getattr(self, name))) for name in ("columns", "consents")}
        return plain | {"version": 1} | lists

    def __str__(self) -> str:
        names = [
            "read",
            "created",
            "updated",
            "merged",
            "skipped",
            "rejected",
            *["removed"] * bool(self.removed),
        ]
        lines = ["Dry run: nothing was written."] if self.dry_run else []
        lines += [f"{name:<9}{getattr(self, name):>12,}" for name in names]
        stored = {
            name: getattr(self, name) for name in ("orders_replaced", "orders_removed", "events_removed")
        }
        lines += [f"Stored {name.replace('_', ' ')}: {count:,}" for name, count in stored.items() if count]
        lines += ["", f"ID: {self.id_column or 'the number of the row'}"]
        width = max((len(column.name) for column in self.columns), default=0)
        lines += [f"  {each.name:<{width}}  {each.kind:<8}  {each.why}" for each in self.columns]
        remarks = [*self.notes, *(f"Warning: {warning}" for warning in self.warnings)]
        remarks += [f"Rejected line {line}: {reason}" for line, reason in self.rejections[:_SHOWN]]
        remarks += [f"... and {self.rejected - _SHOWN:,} more."] if self.rejected > _SHOWN else []
        return "\n".join([*lines, "", *remarks]).rstrip()
