"""One email address. A malformed one is kept, but is not valid."""

import polars as pl

from meeseeks_core.fields.keyed import Keyed
from meeseeks_core.folding import fold_all
from meeseeks_core.spec import Spec


class Email(Keyed):
    name = "email"
    description = "an email address"

    def keys(self, entries: pl.Series, spec: Spec) -> pl.Series:
        return fold_all(entries)

    def are_valid(self, keys: pl.Series) -> pl.Series:
        return is_email(keys)


def is_email(texts: pl.Series) -> pl.Series:
    return texts.str.contains(r"^\s*[^@\s,;<>]+@[^@\s,;<>.]+(\.[^@\s,;<>.]+)+\s*$")
