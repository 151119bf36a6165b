"""One email address. A malformed one is kept, but is not valid."""

import polars as pl

from meeseeks_core.fields.keyed import Keyed
from meeseeks_core.folding import fold_all
from meeseeks_core.spec import Spec


class Email(Keyed):
    name = "email"
    description = "an email address"
    telltale = "@"

    def keys(self, entries: pl.Series, spec: Spec) -> pl.Series:
        return email_keys(entries)

    def are_valid(self, keys: pl.Series) -> pl.Series:
        return is_email(keys)


def bare_addresses(texts: pl.Series) -> pl.Series:
    """`Ann <a@example.com>`, as mail programs write it, is the address in the brackets."""
    if not texts.str.contains("<", literal=True).any():
        return texts
    return texts.str.replace(r"^[^<>]*<\s*([^<>\s]+@[^<>\s]+)\s*>\s*$", "$1")


def email_keys(texts: pl.Series) -> pl.Series:
    """The form in which addresses are compared."""
    return fold_all(bare_addresses(texts))


def is_email(texts: pl.Series) -> pl.Series:
    if not (marked := texts.str.contains("@", literal=True)).any():  # as in most columns of IDs
        return marked
    return texts.str.contains(r"^\s*[^@\s,;<>]+@[^@\s,;<>.]+(\.[^@\s,;<>.]+)+\s*$")
