"""The files that match a pattern in a folder or a bucket, each taken once, the oldest first."""

import glob
import mmap
import os
import re
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import xxhash

from meeseeks_core import limits
from meeseeks_core.errors import BadInput
from meeseeks_core.sources.fetching.origin import (
    CONNECT_SECONDS,
    Address,
    Delivery,
    Origin,
    Position,
    SourceFailed,
    driver,
)
from meeseeks_core.sources.options import Options
from meeseeks_core.sources.readers.input_file import BLOCK_BYTES

QUIET_SECONDS = 5.0  # a file in a folder that has changed more recently may be half written

_UNFINISHED = r"(?i)(^|/)(\.|~\$)[^/]*$|\.(tmp|temp|part|partial|filepart|crdownload)$"


class ListedFile(NamedTuple):
    modified: float
    name: str
    version: str
    size: int


class Folder(ABC):
    def __init__(self, address: Address) -> None:
        self.address = address

    @abstractmethod
    def files(self) -> Iterable[ListedFile]: ...

    @abstractmethod
    def read(self, file: ListedFile) -> Iterator[bytes]:
        """Raises `_Changed` if it is not, or is no longer, as it was listed."""


class _Changed(Exception):
    pass


class LocalFolder(Folder):
    def files(self) -> Iterator[ListedFile]:
        pattern = self.address.place
        if not pattern.startswith("/"):
            raise BadInput("A folder's address needs its full path, as in file:///data/orders-*.csv.")
        if not Path(folder := _fixed_part(pattern) or "/").is_dir():  # such as a disk that is not mounted
            raise SourceFailed(f"There is no folder {folder} on the server.")
        for path in map(Path, glob.iglob(pattern)):  # noqa: PTH207
            with suppress(FileNotFoundError):
                if path.is_file():
                    yield _listed(path)

    def read(self, file: ListedFile) -> Iterator[bytes]:
        time.sleep(min(max(file.modified + QUIET_SECONDS - time.time(), 0), QUIET_SECONDS))
        path = Path(file.name)
        with self.address.explaining(OSError), path.open("rb") as stream:
            while chunk := stream.read(BLOCK_BYTES):
                yield chunk
            if _listed(path) != file:
                raise _Changed


class Bucket(Folder):
    """An object appears only when it is whole."""

    def __init__(self, address: Address) -> None:
        super().__init__(address)
        if unknown := address.settings.keys() - {"endpoint", "region", "token"}:
            raise BadInput(f"A bucket takes endpoint, region and token, not {min(unknown)}.")
        if not (address.password or os.environ.get("AWS_SECRET_ACCESS_KEY")):
            raise BadInput("A bucket needs a key: s3://KEY:SECRET@bucket/*.csv, or the AWS_ variables.")
        bucket, _, self._pattern = address.place.partition("/")
        login = {"access_key_id": address.user, "secret_access_key": address.password}
        self._errors = (driver("obstore.exceptions", "s3").BaseError, OSError, ValueError)
        with address.explaining(*self._errors):
            self._store = driver("obstore.store", "s3").S3Store(
                bucket,
                config={**(login if address.password else {}), **address.settings},
                client_options={
                    "allow_http": True,  # only if the endpoint says so
                    "connect_timeout": timedelta(seconds=CONNECT_SECONDS),
                    "timeout": timedelta(minutes=2),
                },
                retry_config={"max_retries": 2},
            )

    def files(self) -> Iterator[ListedFile]:
        parts = self._pattern.split("/")
        with self.address.explaining(*self._errors):
            for page in self._store.list(_fixed_part(self._pattern) or None):
                for each in page:
                    if len(own := each["path"].split("/")) == len(parts) and all(
                        map(fnmatchcase, own, parts)
                    ):
                        yield ListedFile(
                            each["last_modified"].timestamp(), each["path"], each["e_tag"], each["size"]
                        )

    def read(self, file: ListedFile) -> Iterator[bytes]:
        """In ranges, so that the time limit is not one on the object's size."""
        with self.address.explaining(*self._errors):
            for start in range(0, file.size, BLOCK_BYTES):
                found = self._store.get(file.name, options={"range": (start, start + BLOCK_BYTES)})
                if found.meta["e_tag"] != file.version:
                    raise _Changed
                yield found.bytes()


FOLDERS: dict[str, type[Folder]] = {"file": LocalFolder, "s3": Bucket}


class NewFiles(Origin):
    defaults = {"blanks": "keep"}

    def sample(self) -> Delivery:
        return next(self.deliveries({}, Options()), Delivery("", None, {}))

    def deliveries(self, position: Position, options: Options) -> Iterator[Delivery]:
        """The position has each file's version and digest. One whose content changes is a new file."""
        folder = FOLDERS[self.address.scheme](self.address)
        files = sorted(each for each in folder.files() if each.size and not re.search(_UNFINISHED, each.name))
        taken = dict(position.get("files", {}))
        for file in files:
            version, digest = taken.get(file.name, (None, None))
            if version == file.version:
                continue
            limits.enforce(file.size, options.max_bytes, f"bytes in {file.name}")
            try:
                content = _copy(folder.read(file))
            except _Changed:
                return  # later files wait too, so that older data never lands on newer
            taken[file.name] = [file.version, latest := xxhash.xxh3_128_hexdigest(content)]
            name = file.name.rpartition("/")[2]
            yield Delivery(name, None if latest == digest else content, {"files": dict(taken)}, file.modified)


def _listed(path: Path) -> ListedFile:
    facts = path.stat()
    return ListedFile(facts.st_mtime, str(path), f"{facts.st_size}:{facts.st_mtime_ns}", facts.st_size)


def _fixed_part(pattern: str) -> str:
    """The folder that holds every match."""
    return re.split(r"[*?\[]", pattern)[0].rpartition("/")[0]


def _copy(chunks: Iterator[bytes]) -> mmap.mmap:
    with tempfile.TemporaryFile() as copy:
        copy.writelines(chunks)
        copy.flush()
        return mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ)
