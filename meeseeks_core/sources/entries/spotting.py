"""Finding IDs, email addresses and phone numbers in text that people typed or pasted."""

import re
from collections.abc import Collection, Iterator

import polars as pl

from meeseeks_core.sources.entries.people import People
from meeseeks_core.sources.guessing.sample import PHONE

_DOMAIN = r"[\w-]*[^\W_](?:\.[\w-]*[^\W_])*"
_ADDRESS = rf"[\w+][\w.+'’%#$!*^~-]*@{_DOMAIN}"
_ONLY_AN_ADDRESS = rf"^\w[\w.+'%#$!*^~=&/-]*@{_DOMAIN}$"
_DISGUISED_AT = r"(?i)\s*(?:@|＠|%40|\[at\]|\(at\))\s*"
_DATE = r"^(?:[12]\d{3}[-./]\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./][12]\d{3})(?:$|[ T])"
_ONE_WORD = r"^[\w+][\w.|=-]*\w$|^\w$"

_NUMBER = re.compile(r"(?<![\w.-])\+?\(?\d(?:[ ().-]{0,3}\d){6,14}(?![\w-])")
_ASIDE = re.compile(r"\([^()]*[^\W\d][^()]*\)")
_PUNCTUATION = "\"'“”‘’()[]{}<>.:!*•-"


def addresses(cells: pl.Series) -> pl.Series:
    """For each cell, a list of the addresses in it."""
    if cells.str.contains(_ONLY_AN_ADDRESS).all():
        return _singly(cells)
    cell = pl.col("cell").str.replace_all(r"\p{Cf}", "")
    undisguised = cell.str.replace_all(_DISGUISED_AT, "@").str.extract_all(_ADDRESS)
    found = (
        pl.when(cell.str.contains(_ONLY_AN_ADDRESS))
        .then(pl.concat_list(cell))
        .when(cell.str.count_matches(_ADDRESS) >= cell.str.count_matches(_DISGUISED_AT))
        .then(cell.str.extract_all(_ADDRESS))
        .otherwise(undisguised)
    )
    return cells.to_frame("cell").select(found.list.unique(maintain_order=True).fill_null([])).to_series()


def have_addresses(cells: pl.Series) -> pl.Series:
    return addresses(cells).list.len() > 0


def are_phones(cells: pl.Series) -> pl.Series:
    return (cells.str.contains(PHONE) & ~cells.str.contains(_DATE)).fill_null(False)


def are_words(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_ONE_WORD).fill_null(False)


def entries(cells: pl.Series, people: People) -> pl.DataFrame:
    """Each `entry` and the `row` of its cell. One that is not `sure` is only text that could be an ID."""
    frame = cells.to_frame("entry").with_row_index("row").drop_nulls()
    texts = frame["entry"]
    is_contact = texts.str.contains(_ONLY_AN_ADDRESS) | are_phones(texts)
    is_plain = (is_contact | are_words(texts)) & ~texts.str.contains(r"^\d+( \d+)+$")
    plain = frame.with_columns(sure=is_contact).filter(is_plain)
    return pl.concat([plain, _untidy(frame.filter(~is_plain), people)]).sort("row", maintain_order=True)


def _singly(cells: pl.Series) -> pl.Series:
    return cells.to_frame("cell").select(pl.concat_list("cell").list.drop_nulls()).to_series()


def _untidy(frame: pl.DataFrame, people: People) -> pl.DataFrame:
    cells = frame["entry"]
    pieces = [_pieces(cell) for cell in cells]
    words = {word for own in pieces for piece in own for word in (piece, *_words(piece))}
    candidates = pl.Series([*words, *cells], dtype=pl.String)
    ids = set(candidates.filter(people.know(candidates, "id")))
    rows = [
        (row, entry, sure)
        for row, cell, found, own in zip(frame["row"], cells, addresses(cells).to_list(), pieces, strict=True)
        for entry, sure in ([(cell, True)] if cell in ids else _in_cell(cell, found, own, ids, people))
    ]
    return pl.DataFrame(rows, {"row": pl.UInt32, "entry": pl.String, "sure": pl.Boolean}, orient="row")


def _pieces(cell: str) -> list[str]:
    bare = re.sub(r"(?i)\b(?:tel|sms|callto):", " ", _ASIDE.sub(" ", cell))
    return [text for piece in re.split(r"[,;|\t\r\n]| / ", bare) if (text := piece.strip())]


def _words(piece: str) -> list[str]:
    return [word for each in piece.split() if "@" not in each and (word := each.strip(_PUNCTUATION))]


def _in_cell(
    cell: str, found: list[str], pieces: list[str], ids: Collection[str], people: People
) -> list[tuple[str, bool]]:
    rest = [each for piece in pieces for each in _in_piece(piece, ids, bool(found), people)]
    return [*((address, True) for address in found), *rest] or [(cell, False)]


def _in_piece(
    piece: str, ids: Collection[str], has_address: bool, people: People
) -> Iterator[tuple[str, bool]]:
    words = _words(piece)
    numbers = [each for each in _NUMBER.findall(" ".join(piece.split())) if not re.match(_DATE, each)]
    is_one_number = bool(re.match(PHONE, piece)) and (people.have("phone") or piece.startswith("+"))
    if piece in ids or (is_one_number and numbers):
        yield piece, True
    elif has_address:  # a bare number beside an address is more likely its place in the list
        yield from ((word, True) for word in words if word in ids and not word.isdigit())
        yield from ((number, True) for number in numbers if f"{number}@" not in piece)
    elif not piece.startswith(("+", "(")) and any(word in ids for word in words[:1] + _lettered(words)):
        yield from ((word, True) for word in words if word in ids or re.search(r"\d", word))
    elif numbers:
        yield from ((number, True) for number in numbers)
    else:
        yield piece, False


def _lettered(words: list[str]) -> list[str]:
    return [word for word in words if not word.isdigit()]
