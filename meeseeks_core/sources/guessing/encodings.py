"""Which encoding a file's text is in."""

import codecs
import re

import charset_normalizer

from meeseeks_core.errors import BadInput
from meeseeks_core.sources.options import Question

_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_HALF_OF_A_PAIR = rb"(?s)(?:.[\xd8-\xdb]|[\xd8-\xdb].)\Z"  # a UTF-16 character, cut in two
# What other code pages look like when read as Windows-1252.
_NOT_WESTERN = (
    r"[^\0-\x7f\s€–—‘’“”«»…•·]{4}|(?<![A-Za-z])[À-ÿ]{3}(?![A-Za-z])|[ƒˆ‡˜\ufffd]"  # another script
    r"|[A-Za-z][³¹¿±¾¶][a-z]|[£¯][a-zó]{2}"  # Polish
    r"|ø[áí]|[áí][øè]|è[áí]|[a-z]ì[a-z]"  # Czech
    r"|Ý[a-z]{3}|[a-z]þ\b|ý[a-z]*ý"  # Turkish
)
CODE_PAGES = {
    "cp1252": "Western European (Windows-1252)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp932": "Japanese (Shift JIS)",
    "gb18030": "Chinese (GB 18030)",
    "cp949": "Korean (Windows-949)",
}


def evident(start: bytes, name: str | None) -> str | None:
    """The encoding that was named, or a wide one, which shows in the first bytes."""
    if not name and (start[:2] in _WIDE_MARKS or start.count(0) > len(start) // 8):
        sample = re.sub(_HALF_OF_A_PAIR, b"", start)
        if not (found := charset_normalizer.from_bytes(sample, cp_isolation=_WIDE, threshold=1).best()):
            raise wrong_encoding()
        name = found.encoding
    return _usual_name(name) if name else None


def guess(text: bytes) -> str:
    """A few accented names are too little for a detector to choose by: it reads "Muñoz" as Polish."""
    lines = [line for line in text.splitlines() if not line.isascii()][:200]
    if 2 * sum(map(is_utf8, lines)) >= len(lines):
        return "utf-8"
    strange = [line for line in lines if re.search(_NOT_WESTERN, line.decode("cp1252", "replace"))]
    if 10 * len(strange) > len(lines):
        problem = "The file is neither UTF-8 nor Western European. Which encoding was it saved in?"
        raise Question("encoding", problem, CODE_PAGES)
    return "cp1252"


def wrong_encoding() -> Question:
    problem = "Some of the file's text is not valid in its encoding. Which encoding was it saved in?"
    return Question("encoding", problem, CODE_PAGES)


def _usual_name(encoding: str) -> str:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise BadInput(f'There is no encoding "{encoding}".') from None
    return codecs.lookup(encoding).name


def is_utf8(text: bytes) -> bool:
    try:
        return text.isascii() or bool(text.decode())
    except UnicodeError:
        return False
