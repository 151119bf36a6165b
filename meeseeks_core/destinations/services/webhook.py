"""A receiver of your own, called as Standard Webhooks says."""

import binascii
import hmac
import time
from base64 import b64decode, b64encode
from uuid import uuid4

import orjson

from meeseeks_core.destinations.services.base import Batch, Receipt
from meeseeks_core.destinations.services.http import HttpDestination
from meeseeks_core.destinations.services.settings import CHANNEL, WEB_ADDRESS, Setting
from meeseeks_core.errors import BadInput

_SHORTEST_KEY = 16
_MAKING_ONE = "Make one with: echo whsec_$(openssl rand -base64 32)"


class Webhook(HttpDestination):
    name = "webhook"
    label = "Webhook"
    description = "Signed calls to an address of yours, with who was added and who was removed."
    settings = (
        Setting(
            "url", "Address", secret=True, pattern=WEB_ADDRESS, expected="an http:// or https:// address"
        ),
        Setting(
            "secret", "Signing secret", f"The receiver checks each call with it. {_MAKING_ONE}", secret=True
        ),
        CHANNEL,
    )
    batch_size = 500
    rates = {1: 50}

    def check(self) -> None:
        if len(self._key()) < _SHORTEST_KEY:
            raise BadInput(
                f"The secret must be whsec_ and {_SHORTEST_KEY} bytes or more in base64. {_MAKING_ONE}"
            )

    def add(self, batch: Batch) -> Receipt:
        return self._post(batch.id, added=batch.rows.write_json())

    def remove(self, batch: Batch) -> Receipt:
        return self._post(batch.id, removed=batch.rows.write_json())

    def test(self) -> str:
        self._post(uuid4().hex)
        return "The receiver accepted a signed call that adds and removes nobody."

    def _post(self, batch_id: str, added: str = "[]", removed: str = "[]") -> Receipt:
        people = {"added": orjson.Fragment(added), "removed": orjson.Fragment(removed)}
        body, id, now = orjson.dumps({"sync": self.sync, **people}), f"msg_{batch_id}", int(time.time())
        signature = hmac.digest(self._key(), f"{id}.{now}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": str(now),
            "webhook-signature": f"v1,{b64encode(signature).decode()}",
        }
        self.call("POST", self.value("url"), headers, body)
        return Receipt()

    def _key(self) -> bytes:
        text = self.value("secret").removeprefix("whsec_").rstrip("=")
        try:
            return b64decode(text + "=" * (-len(text) % 4), validate=True)
        except binascii.Error:
            return b""
