"""A file's bytes: unzipped, within the size limit, and as UTF-8 in blocks of whole lines."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import charset_normalizer

from meeseeks_core import limits
from meeseeks_core.errors import BadInput, LimitExceeded
from meeseeks_core.files.options import Options, Question

BLOCK_BYTES = 16 << 20
HEAD_BYTES = 1 << 20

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


class Source:
    def __init__(self, content: Path | bytes, options: Options) -> None:
        self.content, self.options = content, options
        try:
            with self._open() as file:
                self.is_gzip = file.read(2) == b"\x1f\x8b"
                self.size = file.seek(0, io.SEEK_END)
        except OSError as error:
            cause = error.strerror or "It is a pipe, and an import may have to read its file twice"
            raise BadInput(f'Cannot read "{content!s}": {cause}.') from None
        self.done = 0  # how many of `size` bytes the latest pass has read
        self.check_size(self.size)
        self.encoding: str | None = None  # unknown for as long as all that has been read is ASCII

    def check_size(self, unzipped: int, limit: int | None = None) -> None:
        limit = min(limit or self.options.max_bytes, self.options.max_bytes)
        if unzipped > limit:
            raise LimitExceeded(f"The file is too large. The limit is {limit:,} bytes after decompression.")

    @cached_property
    def head(self) -> bytes:
        with closing(self._chunks(HEAD_BYTES)) as chunks:
            return next(chunks, b"")

    def whole(self) -> Path | bytes:
        """For the formats that cannot be read from start to end."""
        if not self.is_gzip:
            return self.content
        return b"".join(self._chunks(BLOCK_BYTES, limits.WORKBOOK_BYTES))

    def blocks(self, size: int | None = None) -> Iterator[bytes]:
        """The text as UTF-8. Each block ends with a line break."""
        rest = b""
        for chunk in self._utf8_chunks(size or BLOCK_BYTES):
            # A CR at the very end may be half of a CRLF.
            cut = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if cut:
                yield b"".join((rest, memoryview(chunk)[:cut]))
            rest = chunk[cut:] if cut else rest + chunk
            limits.enforce(len(rest), limits.ROW_BYTES, "bytes in one line")
        if rest:
            yield rest + b"\n"

    def wrong_encoding(self) -> Question:
        problem = "Some of the file's text is not valid in its encoding. Which encoding was it saved in?"
        return Question("encoding", problem, CODE_PAGES)

    def _open(self) -> BinaryIO:
        return io.BytesIO(self.content) if isinstance(self.content, bytes) else self.content.open("rb")

    def _chunks(self, size: int, limit: int | None = None) -> Generator[bytes, None, None]:
        with self._open() as file:
            stream = gzip.GzipFile(fileobj=file) if self.is_gzip else file
            try:
                while chunk := stream.read(size):
                    self.check_size(stream.tell(), limit)
                    self.done = file.tell()
                    yield chunk
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise BadInput(f"The compressed file is damaged or cut short: {error}.") from None

    def _utf8_chunks(self, size: int) -> Iterator[bytes]:
        self.encoding = self.encoding or self._evident_encoding()
        decoder = None
        for index, chunk in enumerate(self._chunks(size)):
            text, is_last = chunk, len(chunk) < size
            if not (self.encoding or chunk.isascii()):
                self.encoding = self._guessed_encoding()
            if self.encoding and self.encoding != "utf-8":
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                try:
                    text = decoder.decode(chunk, is_last).encode()
                except UnicodeError:
                    raise self.wrong_encoding() from None
            text = text if index else text.removeprefix(codecs.BOM_UTF8)
            yield text + b"\n" if is_last and not text.endswith(b"\n") else text

    def _evident_encoding(self) -> str | None:
        name, start = self.options.encoding, self.head[:4096]
        if not name and (start[:2] in _WIDE_MARKS or start.count(0) > len(start) // 8):
            sample = re.sub(_HALF_OF_A_PAIR, b"", start)
            if not (found := charset_normalizer.from_bytes(sample, cp_isolation=_WIDE, threshold=1).best()):
                raise self.wrong_encoding()
            name = found.encoding
        return _usual_name(name) if name else None

    def _guessed_encoding(self) -> str:
        """A few accented names are too little for a detector to choose by: it reads "Muñoz" as Polish."""
        done = self.done
        with closing(self._chunks(HEAD_BYTES)) as chunks:
            chunk = next((chunk for chunk in chunks if not chunk.isascii()), b"")
            chunk += next(chunks, b"").partition(b"\n")[0].partition(b"\r")[0]
        self.done, lines = done, [line for line in chunk.splitlines() if not line.isascii()][:200]
        if 2 * sum(map(is_utf8, lines)) >= len(lines):
            return "utf-8"
        strange = [line for line in lines if re.search(_NOT_WESTERN, line.decode("cp1252", "replace"))]
        if 10 * len(strange) > len(lines):
            problem = "The file is neither UTF-8 nor Western European. Which encoding was it saved in?"
            raise Question("encoding", problem, CODE_PAGES)
        return "cp1252"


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
