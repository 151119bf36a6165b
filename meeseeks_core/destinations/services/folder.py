"""Files of changes, in a folder or an S3 bucket."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.util import find_spec
from io import BytesIO
from typing import TYPE_CHECKING, Any

from meeseeks_core.destinations.exporter import FORMATS
from meeseeks_core.destinations.services import http
from meeseeks_core.destinations.services.base import Batch, DeliveryFailed, Destination, Receipt, TryAgain
from meeseeks_core.destinations.services.settings import CHANNEL, Setting, other_address
from meeseeks_core.errors import BadInput

if TYPE_CHECKING:
    from obstore.store import ObjectStore

_PLAIN_FORMATS = {each.name: each.label for each in FORMATS.values() if not each.for_ads}
_PROBE = "meeseeks-connection-test"


class FolderDestination(Destination):
    name = "files"
    label = "Folder or bucket"
    description = "A file for each batch of people added or removed, in a folder or an S3 bucket."
    settings = (
        Setting(
            "url",
            "Place",
            "file:///a/folder on the server, or s3://bucket/prefix.",
            pattern=r"(file:///|s3://)[^\x00-\x1f@?#]+",
            expected="file:///a/folder or s3://bucket/prefix",
        ),
        Setting("format", "Format", "CSV, unless you choose another.", False, choices=_PLAIN_FORMATS),
        CHANNEL,
        Setting("access_key_id", "Access key ID", "For a bucket.", required=False, secret=True),
        Setting("secret_access_key", "Secret access key", "For a bucket.", required=False, secret=True),
        Setting("region", "Region", "For a bucket. us-east-1, unless you name another.", required=False),
        other_address("endpoint", "S3 endpoint"),
    )
    batch_size = 50_000

    def check(self) -> None:
        if not find_spec("obstore"):
            raise BadInput('Folders and buckets need an extra. Install it with: pip install ".[s3]"')
        if self.value("url").startswith("s3:") and not (
            self.value("access_key_id") and self.value("secret_access_key")
        ):
            raise BadInput("A bucket needs an access key ID and a secret access key.")

    def add(self, batch: Batch) -> Receipt:
        return self._write(batch, "added")

    def remove(self, batch: Batch) -> Receipt:
        return self._write(batch, "removed")

    def test(self) -> str:
        with self._store() as store:
            store.put(_PROBE, b"")
            store.delete(_PROBE)
        return "An empty file was written there, and deleted again."

    def _write(self, batch: Batch, change: str) -> Receipt:
        form, file = FORMATS[self.value("format") or "csv"], BytesIO()
        form.write(iter([batch.rows]), batch.spec, file)
        folder = re.sub(r"[^\w-]+", "-", self.sync)
        with self._store() as store:
            store.put(f"{folder}/{batch.id}-{change}.{form.extension}", file.getvalue())
        return Receipt()

    @contextmanager
    def _store(self) -> Iterator[ObjectStore]:
        self.check()  # with no keys, obstore would look for the machine's own
        from obstore import exceptions
        from obstore.store import from_url

        try:
            yield from_url(
                self.value("url"),
                **(self._bucket() if self.value("url").startswith("s3:") else {"mkdir": True}),
            )
        except exceptions.GenericError as error:
            raise TryAgain(self._failure(error)) from None
        except (exceptions.BaseError, OSError, ValueError) as error:
            raise DeliveryFailed(self._failure(error)) from None

    def _bucket(self) -> dict[str, Any]:
        keys = ("access_key_id", "secret_access_key", "region", "endpoint")
        return {
            "config": {key: self.value(key) for key in keys if self.value(key)},
            "retry_config": {"max_retries": 0},
            "client_options": {
                "allow_http": self.value("endpoint").startswith("http:"),
                "connect_timeout": timedelta(seconds=http.CONNECT_SECONDS),
                "timeout": timedelta(seconds=4 * http.ANSWER_SECONDS),
            },
        }

    def _failure(self, error: Exception) -> str:
        first_line = str(error).partition("\n")[0]
        return f"The file could not be written: {self.quote(first_line)}"
