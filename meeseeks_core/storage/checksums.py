"""Checksums: on a whole blob, and on each page of an array so that a few rows can be read alone."""

from typing import Any

import numpy as np
import orjson
import xxhash
from numpy.typing import NDArray

from meeseeks_core.errors import DataDamaged, StorageError

FORMAT = 3  # of everything in Redis; stamped on the roster and on each manifest
_READABLE = (2, FORMAT)

PAGE = 256
SEALED_PAGE = PAGE + 8
_WORDS = PAGE // 8
# A page's checksum is its number plus a sum of its words times odd weights. A change to any one word
# changes it, and numpy works it out for millions of pages without a Python loop.
_WEIGHTS = np.array([xxhash.xxh3_64_intdigest(bytes([word])) | 1 for word in range(_WORDS)], np.uint64)


def seal(data: bytes) -> bytes:
    return data + xxhash.xxh3_64_digest(data)


def unseal(sealed: bytes) -> memoryview | None:
    data = memoryview(sealed)[:-8]
    return data if xxhash.xxh3_64_digest(data) == sealed[-8:] else None


def seal_record(record: object) -> bytes:
    return seal(orjson.dumps({"format": FORMAT, "record": record}))


def unseal_record(sealed: bytes | None, what: str) -> dict[str, Any]:
    data = unseal(sealed or b"")
    if data is None:
        raise DataDamaged(f"{what} is damaged. Restore it from a backup.")
    stored = orjson.loads(data)
    if stored["format"] not in _READABLE:
        found = stored["format"]
        raise StorageError(f"{what} has format {found}, and this Meeseeks reads {FORMAT}. See its changelog.")
    return dict(stored["record"])


def seal_pages(array: NDArray[Any]) -> bytes:
    data, pages = np.ascontiguousarray(array).view(np.uint8), -(-array.nbytes // PAGE)
    sealed, full = np.zeros((pages, SEALED_PAGE), np.uint8), len(data) // PAGE
    sealed[:full, :PAGE] = data[: full * PAGE].reshape(-1, PAGE)
    sealed[full:, : len(data) % PAGE] = data[full * PAGE :]
    words = sealed.view(np.uint64)
    words[:, _WORDS] = _checksums(words[:, :_WORDS], np.arange(pages))
    return sealed.tobytes()


def unseal_pages(sealed: bytes, numbers: NDArray[np.int64]) -> NDArray[np.uint8] | None:
    """A row of data for each of the pages with these numbers, or None if any is damaged or absent."""
    if len(sealed) != len(numbers) * SEALED_PAGE:
        return None
    pages = np.frombuffer(sealed, np.uint64).reshape(-1, _WORDS + 1)
    if not np.array_equal(_checksums(pages[:, :_WORDS], numbers), pages[:, _WORDS]):
        return None
    return pages[:, :_WORDS].view(np.uint8)


def _checksums(words: NDArray[np.uint64], numbers: NDArray[np.int64]) -> NDArray[np.uint64]:
    sums: NDArray[np.uint64] = np.einsum("ij,j->i", words, _WEIGHTS)
    return sums + (numbers + 1).astype(np.uint64)
