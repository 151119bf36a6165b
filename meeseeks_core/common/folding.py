"""The form in which values are compared: whatever their letter case, Unicode form or spacing characters."""

import re
from collections.abc import Callable, Sequence
from unicodedata import normalize

import polars as pl
import pyarrow.compute as pc

# Unicode's White_Space, which is what polars strips. Python's default strips four more characters.
SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
ODD_SPACE = "[\xa0\u2000-\u200a\u202f\u205f\u3000]"  # such as the no-break space, which nobody types
# Byte-order, zero-width and direction marks, and the soft hyphen.
INVISIBLE = "\xad\u034f\u061c\u180e\ufeff" + "".join(
    chr(code)
    for span in (range(0x200B, 0x2010), range(0x202A, 0x202F), range(0x2060, 0x2070))
    for code in span
)
_ODD_SPACE = re.compile(ODD_SPACE)


def fold(text: str) -> str:
    """
    >>> fold(" Straße ") == fold("STRASSE")
    True
    """
    text = _fold_case(text)
    return text if text.isascii() else _ODD_SPACE.sub(" ", text)


def fold_all(texts: pl.Series) -> pl.Series:
    return _each(texts, fold)


def fold_keys(texts: pl.Series) -> pl.Series:
    """Inner spaces stay: people and lists are stored under the hashes of these."""
    return _each(texts, _fold_case)


def _fold_case(text: str) -> str:
    text = text.strip(SPACES)
    return text.lower() if text.isascii() else normalize("NFC", normalize("NFD", text).casefold())


def _each(texts: pl.Series, folding: Callable[[str], str]) -> pl.Series:
    # Arrow has no case folding, but for ASCII it is the same as lower-casing.
    array = texts.to_arrow()
    folded = pl.Series(texts.name, pc.ascii_lower(pc.ascii_trim_whitespace(array)))
    beyond_ascii = pc.indices_nonzero(pc.invert(pc.string_is_ascii(array))).to_numpy()
    if not len(beyond_ascii):
        return folded
    return folded.scatter(beyond_ascii, list(map(folding, texts[beyond_ascii].to_list())))


def visible(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(f"[{INVISIBLE}]", "") if _has_invisible(texts) else texts


def trimmed(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars(SPACES + INVISIBLE if _has_invisible(texts) else None)


def _has_invisible(texts: pl.Series) -> bool:
    is_ascii = texts.str.len_bytes().sum() == texts.str.len_chars().sum()
    return not is_ascii and texts.str.contains(f"[{INVISIBLE}]").any()


def contain_any(texts: pl.Series, pieces: Sequence[str]) -> pl.Series:
    return texts.str.contains_any(pl.lit(list(pieces), pl.List(pl.String)))
