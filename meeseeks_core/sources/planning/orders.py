"""Orders of several lines, of which shops write the status, the customer and the like on the first alone."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from meeseeks_core.sources.guessing.headings import says
from meeseeks_core.sources.readers.table import RowBatch, Table, as_text

_GLANCE = 5_000
_ORDER = pl.col("order")


class Orders:
    def __init__(self, table: Table) -> None:
        self._table = table
        self.shared: set[str] = set()  # the columns that are about the order, not the line

    def completed(self, batches: Iterator[RowBatch]) -> Iterator[RowBatch]:
        """Each line gets the cells that another line of its order has for all of them."""
        before: RowBatch | None = None
        shared: list[str] = []
        for batch in batches:
            if key := self._chosen_key() or key_column(batch):
                lines = _Lines(batch, before, key, self._table)
                shared = shared or lines.shared_columns()
                before = batch = self._noted(lines.completed(shared), key, shared) if shared else batch
            yield batch

    def _chosen_key(self) -> str | None:
        keys = (each.get("key") for each in self._table.options.events.values())
        return next(map(self._table.column, filter(None, keys)), None)

    def _noted(self, batch: RowBatch, key: str, shared: list[str]) -> RowBatch:
        self.shared |= set(shared)
        named = ", ".join(f'"{heading}"' for heading in shared[:5])
        named += f" and {len(shared) - 5} more" if len(shared) > 5 else ""
        self._table.note(f'Rows with the same "{key}" are one order. They share its {named}, counted once.')
        return batch


def key_column(batch: RowBatch) -> str | None:
    """Shopify heads its order numbers "Name"."""
    names = [name for name, cells in batch.cells.items() if cells.dtype != pl.List]
    has_lines = any(says(name, "order line") for name in names)
    numbered = [
        name for name in names if says(name, "name") and has_lines and _are_numbered(batch.cells[name])
    ]
    return next(iter([name for name in names if says(name, "order key")] + numbered), None)


def _are_numbered(cells: pl.Series) -> bool:
    return cells.count() > 0 and as_text(cells.head(100)).str.contains(r"^\S*\d\S*$").all()


class _Lines:
    """A batch, after the last row of the one before, since an order can straddle them."""

    def __init__(self, batch: RowBatch, before: RowBatch | None, key: str, table: Table) -> None:
        self._batch, chosen = batch, (table.options.id_column or "").casefold()
        plain = [name for name, cells in batch.cells.items() if cells.dtype != pl.List and name != key]
        self._labels = {name: str(n) for n, name in enumerate(plain)}  # polars takes some names for patterns
        self._people = [
            self._labels[each]
            for each in plain
            if each.casefold() == chosen or says(each, "person id", "email")
        ]
        labels = self._labels | {key: "order"}
        self._rows = pl.DataFrame({label: batch.cells[name] for name, label in labels.items()})
        if before and before.origin == batch.origin:
            last = pl.DataFrame(
                {label: before.cells[name][-1:] for name, label in labels.items() if name in before.cells}
            )
            self._rows = pl.concat([last, self._rows], how="diagonal_relaxed")

    def shared_columns(self) -> list[str]:
        return self._shared_among(self._rows.head(_GLANCE)) and self._shared_among(self._rows)

    def completed(self, shared: list[str]) -> RowBatch:
        rows = self._of_one_person(self._rows)
        labels = {name: self._labels[name] for name in shared if name in self._labels}
        given = pl.col(list(labels.values()))
        orders = rows.drop_nulls("order").group_by("order").agg(given.drop_nulls().first())
        taken = rows.select("order").join(orders, "order", "left", maintain_order="left")
        size = len(self._batch)
        cells = {name: rows[label].fill_null(taken[label]).tail(size) for name, label in labels.items()}
        later = rows.select(_ORDER.is_not_null() & ~_ORDER.is_first_distinct()).to_series().tail(size)
        return replace(self._batch.with_cells(cells), later=later)

    def _shared_among(self, rows: pl.DataFrame) -> list[str]:
        """Those filled on at most one line of each order, provided that one is so on exactly one."""
        rows = self._of_one_person(rows).filter(_ORDER.is_not_null() & _ORDER.is_duplicated())
        if rows.is_empty():
            return []
        counts = rows.group_by("order").agg(pl.all().count())
        labels = {name: label for name, label in self._labels.items() if not says(name, "order line")}
        once = [name for name, label in labels.items() if (counts[label] <= 1).all()]
        is_habit = any((counts[labels[name]] == 1).all() for name in once)
        totals = [name for name in labels if says(name, "order total") and _agree(rows, labels[name])]
        return list(dict.fromkeys([*(once if is_habit else ()), *totals]))

    def _of_one_person(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A number that two people have, as when each one's first order is 1, is no order's."""
        agree = [pl.col(each).drop_nulls().n_unique().over("order") <= 1 for each in self._people]
        return (
            rows.with_columns(pl.when(pl.all_horizontal(agree)).then(_ORDER).alias("order"))
            if agree
            else rows
        )


def _agree(rows: pl.DataFrame, label: str) -> bool:
    return rows.select("order", label).drop_nulls().unique()["order"].is_unique().all()
