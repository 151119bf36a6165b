"""One email address. A malformed one is kept, but is not valid."""

import polars as pl

from meeseeks_core.common.folding import fold_keys, visible
from meeseeks_core.fields.base import without
from meeseeks_core.fields.key import KeyKind, Spelling
from meeseeks_core.spec import Spec


class Email(KeyKind):
    name = "email"
    description = "an email address"
    telltale = "@"

    def keys(self, entries: pl.Series, spec: Spec) -> pl.Series:
        return email_keys(entries)

    def stored_keys(self, cells: pl.Series, spec: Spec) -> pl.Series:
        return fold_keys(bare_addresses(cells))  # `read` has cleaned them

    def are_valid(self, keys: pl.Series) -> pl.Series:
        return is_email(keys)

    def addresses(self, cells: pl.Series, spec: Spec, spelling: Spelling) -> pl.Series:
        return email_addresses(cells, spelling)


def bare_addresses(texts: pl.Series) -> pl.Series:
    """`Ann <a@example.com>`, as mail programs write it, is the address in the brackets."""
    if not texts.str.contains("<", literal=True).any():
        return texts
    return texts.str.replace(r"^[^<>]*<\s*([^<>\s]+@[^<>\s]+)\s*>\s*$", "$1")


def email_keys(texts: pl.Series) -> pl.Series:
    """The form in which addresses are compared."""
    return fold_keys(bare_addresses(visible(texts)))


def email_addresses(texts: pl.Series, spelling: Spelling) -> pl.Series:
    keys = email_keys(without(texts, ~texts.str.contains(r"[^@\s]@[^@\s]")))
    return spelling(keys) if spelling else keys


def as_google_spells(addresses: pl.Series) -> pl.Series:
    """Gmail ignores dots, and anything after a plus."""
    is_gmail = addresses.str.ends_with("@gmail.com") | addresses.str.ends_with("@googlemail.com")
    local, domain = addresses.filter(is_gmail).str.splitn("@", 2).struct.unnest()
    plain = local.str.replace(r"\+.*", "").str.replace_all(".", "", literal=True)
    return addresses.clone().scatter(is_gmail.arg_true(), plain + "@" + domain)


SPELLINGS: dict[str, Spelling] = {"google": as_google_spells}  # by the name of the file format


def is_email(texts: pl.Series) -> pl.Series:
    if not (marked := texts.str.contains("@", literal=True)).any():  # as in most columns of IDs
        return marked
    return texts.str.contains(r"^\s*[^@\s,;<>]+@[^@\s,;<>.]+(\.[^@\s,;<>.]+)+\s*$")
