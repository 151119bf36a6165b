"""A file's bytes: unzipped, within the size limit, and as UTF-8 in blocks of whole lines."""

import codecs
import gzip
import io
import mmap
import tempfile
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import IO, BinaryIO, cast

import pyarrow as pa

from meeseeks_core import limits
from meeseeks_core.errors import BadInput, LimitExceeded
from meeseeks_core.sources.guessing import encodings
from meeseeks_core.sources.options import Options

BLOCK_BYTES = 16 << 20
HEAD_BYTES = 1 << 20


Content = Path | bytes | mmap.mmap

_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, NotImplementedError)


class InputFile:
    def __init__(self, content: Content, options: Options, member: zipfile.ZipInfo | None = None) -> None:
        """`member` picks one file out of a zip archive."""
        self.content, self.options, self._member = content, options, member
        try:
            with _opened(content) as file:
                self._is_gzip = file.read(2) == b"\x1f\x8b"
                self.size = member.compress_size if member else file.seek(0, io.SEEK_END)
        except OSError as error:
            raise BadInput(f'Cannot read "{content!s}": {error.strerror}.') from None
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

    def unpacked(self) -> Content:
        if self._is_gzip or self._member:
            return b"".join(self._chunks(BLOCK_BYTES, limits.WORKBOOK_BYTES))
        return self.content

    def seekable(self) -> BinaryIO:
        """For the formats that cannot be read from start to end."""
        return _opened(self.unpacked())

    def blocks(self, size: int | None = None) -> Iterator[bytes]:
        """The text as UTF-8. Each block ends with a line break."""
        rest = b""
        for chunk in self.utf8_chunks(size):
            # A CR at the very end may be half of a CRLF.
            cut = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            if cut:
                yield b"".join((rest, memoryview(chunk)[:cut]))
            rest = chunk[cut:] if cut else rest + chunk
            limits.enforce(len(rest), limits.ROW_BYTES, "bytes in one line")
        if rest:
            yield rest + b"\n"

    def _chunks(self, size: int, limit: int | None = None) -> Generator[bytes, None, None]:
        start = self._member.header_offset if self._member else 0
        with _opened(self.content) as file:
            try:
                stream = self._unpacking(file)
                while chunk := stream.read(size):
                    self.check_size(stream.tell(), limit)
                    self.done = min(file.tell() - start, self.size)
                    yield chunk
            except _DAMAGE as error:
                raise BadInput(f"The compressed file is damaged or cut short: {error}.") from None

    def _unpacking(self, file: BinaryIO) -> IO[bytes] | gzip.GzipFile:
        if self._member:
            return zipfile.ZipFile(file).open(self._member)
        return gzip.GzipFile(fileobj=file) if self._is_gzip else file

    def utf8_chunks(self, size: int | None = None) -> Iterator[bytes]:
        size = size or BLOCK_BYTES
        self.encoding = self.encoding or encodings.evident(self.head[:4096], self.options.encoding)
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
                    raise encodings.wrong_encoding() from None
            text = text if index else text.removeprefix(codecs.BOM_UTF8)
            yield text + b"\n" if is_last and not text.endswith(b"\n") else text

    def _guessed_encoding(self) -> str:
        done = self.done
        with closing(self._chunks(HEAD_BYTES)) as chunks:
            chunk = next((chunk for chunk in chunks if not chunk.isascii()), b"")
            chunk += next(chunks, b"").partition(b"\n")[0].partition(b"\r")[0]
        self.done = done
        return encodings.guess(chunk)


def spooled(stream: IO[bytes], options: Options) -> Content:
    """An import may read its file twice, so a pipe is copied, into a file that has no name to outlive it."""
    with tempfile.TemporaryFile() as copy:
        while chunk := stream.read(BLOCK_BYTES):
            copy.write(chunk)
            limits.enforce(copy.tell(), options.max_bytes, "bytes in the file")
        copy.flush()
        return mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ) if copy.tell() else b""


def _opened(content: Content) -> BinaryIO:
    if isinstance(content, mmap.mmap):
        return cast(BinaryIO, io.BufferedReader(pa.BufferReader(content)))
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")
