"""IDs as callers know them, and as they are stored."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from meeseeks_core.common.folding import INVISIBLE, SPACES
from meeseeks_core.common.scalars import as_text
from meeseeks_core.errors import BadInput
from meeseeks_core.fields.base import quoted, text_series


@dataclass(frozen=True)
class Translation:
    """With no functions, the two are the same."""

    id_to_iid: Callable[[str], int] | None = None
    iid_to_id: Callable[[int], object] | None = None

    def __post_init__(self) -> None:
        if (self.id_to_iid is None) != (self.iid_to_id is None):
            raise BadInput("Give both id_to_iid and iid_to_id, or neither.")

    def inward(self, ids: pl.Series) -> pl.Series:
        return (
            text_series([each and self.stored_id(each) for each in ids.to_list()]) if self.id_to_iid else ids
        )

    def outward(self, ids: pl.Series) -> pl.Series:
        if self.iid_to_id is None:
            return ids
        try:
            return text_series([as_text(self.iid_to_id(int(each))) for each in ids.to_list()]).alias(ids.name)
        except Exception as error:
            raise BadInput(f"iid_to_id could not translate a stored ID: {error!r}") from error

    def stored_id(self, text: str) -> str:
        assert self.id_to_iid
        try:
            return str(int(as_text(self.id_to_iid(text.strip(SPACES + INVISIBLE)))))
        except Exception as error:
            raise BadInput(f"id_to_iid could not translate {quoted(text)}: {error!r}") from error
