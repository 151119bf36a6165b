"""The orders of which a row filter skips every row."""

from collections.abc import Iterator

import polars as pl

from meeseeks_core.sources.importing.spilling import SpillFiles


class SkippedOrders(SpillFiles):
    """An order's rows can be anywhere in the file, so every row's order is noted."""

    def note(self, people: pl.DataFrame, orders: pl.Series, is_kept: pl.Series) -> None:
        """`people` has each row's `id`, and the `key` by which IDs are compared."""
        self.add(people.with_columns(order=orders, is_kept=is_kept).drop_nulls().unique())

    def by_person(self) -> Iterator[pl.DataFrame]:
        """Each `id`, with a list of `keys`."""
        for spill in self:
            orders = spill.group_by("key", "order").agg(pl.first("id"), pl.any("is_kept"))
            yield orders.filter(~pl.col("is_kept")).group_by("key").agg(pl.first("id"), keys="order")
