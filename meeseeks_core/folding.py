"""The form in which values are compared: whatever their letter case, Unicode form or outer spaces."""

from collections.abc import Sequence
from unicodedata import normalize

import polars as pl

# Unicode's White_Space, which is what polars strips. Python's default strips four more characters.
SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def fold(text: str) -> str:
    """
    >>> fold(" Straße ") == fold("STRASSE")
    True
    """
    return normalize("NFC", normalize("NFD", text.strip(SPACES)).casefold())


def fold_all(texts: pl.Series) -> pl.Series:
    # polars has no case folding, but for ASCII it is the same as lower-casing.
    folded = texts.str.strip_chars().str.to_lowercase()
    beyond_ascii = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    if beyond_ascii.is_empty():
        return folded
    return folded.scatter(beyond_ascii, [fold(text) for text in texts.gather(beyond_ascii).to_list()])


def contain_any(texts: pl.Series, pieces: Sequence[str]) -> pl.Series:
    return texts.str.contains_any(pl.lit(list(pieces), pl.List(pl.String)))
