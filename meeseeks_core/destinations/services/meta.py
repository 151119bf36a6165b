"""A custom audience for Facebook and Instagram ads."""

import re
from itertools import zip_longest
from typing import Any

import orjson

from meeseeks_core.destinations.ads import Meta
from meeseeks_core.destinations.services.addressing import Hashed
from meeseeks_core.destinations.services.base import Batch, Receipt, of_kind
from meeseeks_core.destinations.services.http import Answer, HttpDestination
from meeseeks_core.destinations.services.settings import API_URL, Setting, digits

_SCHEMA = ["EMAIL", "PHONE", "FN", "LN", "ZIP", "COUNTRY"]
_THROTTLED = {4, 17, 613, 80003, 80004}  # its own codes, which come with HTTP 400
_MINUTES_TO_WAIT = re.compile(r'"estimated_time_to_regain_access"\s*:\s*(\d{1,4})')


class MetaAds(HttpDestination):
    name = "meta"
    label = "Meta"
    description = "Keeps a custom audience for Facebook and Instagram ads, with hashed emails and phones."
    settings = (
        digits("account_id", "Ad account ID", "Without act_."),
        Setting("access_token", "Access token", "A system user's, with ads_management.", secret=True),
        API_URL,
    )
    target = digits("target", "Audience ID", "The ID of a customer list audience, from Ads Manager.")
    batch_size = 3_333  # a person takes up to three of a call's 10,000 rows
    rates = {3600: 5_000}
    addressing = Hashed(Meta())
    is_service = True

    def add(self, batch: Batch) -> Receipt:
        return self._send("POST", batch)

    def remove(self, batch: Batch) -> Receipt:
        return self._send("DELETE", batch)

    def test(self) -> str:
        answer = self.call("GET", self._url(f"act_{self.value('account_id')}?fields=name"), self._headers())
        return f'Meta knows the ad account as "{self.quote(self.expect(answer, "name"))}".'

    def asks_to_wait(self, answer: Answer) -> float | None:
        error = answer.json.get("error", {})
        if error.get("code") not in _THROTTLED and not error.get("is_transient"):
            return super().asks_to_wait(answer)
        minutes = _MINUTES_TO_WAIT.findall(answer.headers.get("X-Business-Use-Case-Usage", ""))
        return 60 * max(map(int, minutes), default=0)

    def complaint(self, body: dict[str, Any]) -> str:
        return self.quote(body.get("error", {}).get("message", ""))

    def _send(self, method: str, batch: Batch) -> Receipt:
        rows = [row for each in batch.addresses for row in _rows(each)]
        payload = orjson.dumps({"schema": _SCHEMA, "data": rows}).decode()
        answer = self.send_form(
            method, self._url(f"{self.list_name}/users"), self._headers(), payload=payload
        )
        self.expect(answer, "num_received")
        return Receipt(unnamed=answer.json.get("num_invalid_entries", 0))

    def _url(self, path: str) -> str:
        return f"{self.value('api_url').rstrip('/') or 'https://graph.facebook.com'}/v27.0/{path}"

    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.value('access_token')}"}


def _rows(addresses: list[str]) -> list[list[str]]:
    """A row holds one of each kind."""
    kinds = (of_kind(kind, addresses) for kind in ("email", "phone", "postal"))
    rows = zip_longest(*kinds, fillvalue="")
    return [[email, phone, *(postal or "|||").split("|")] for email, phone, postal in rows]
