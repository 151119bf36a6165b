"""A list in Klaviyo. Consent has calls of its own there, and none of them is made."""

import re
import time
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import urlencode, urlsplit

import orjson

from meeseeks_core.destinations.services.addressing import ByEmail
from meeseeks_core.destinations.services.base import Batch, DeliveryFailed, Receipt, TryAgain
from meeseeks_core.destinations.services.http import Answer, HttpDestination, retrying
from meeseeks_core.destinations.services.settings import API_URL, Setting

_JOBS = "/api/profile-bulk-import-jobs"
_UNFINISHED = ("queued", "processing")
_PROFILE = re.compile(r"/profiles/data/(\d+)")
_LOOKED_UP_AT_ONCE = 100
_REMOVED_AT_ONCE = 1_000
_IMPORT_SECONDS = 900


class Klaviyo(HttpDestination):
    name = "klaviyo"
    label = "Klaviyo"
    description = "Keeps a list, by email address. It never subscribes anyone."
    settings = (
        Setting("api_key", "Private API key", "It must read and write lists and profiles.", secret=True),
        API_URL,
    )
    target = Setting(
        "target",
        "List ID",
        "From the list's settings.",
        pattern=r"[A-Za-z0-9]+",
        expected="letters and digits",
    )
    batch_size = 10_000
    rates = {1: 10, 60: 150}
    addressing = ByEmail()
    is_service = True

    def add(self, batch: Batch) -> Receipt:
        self._let_imports_end(batch)
        answer = self._call("POST", _JOBS, self._import_job(emails := batch.emails), allowing=400)
        if answer.status == 400:
            if not (rejected := batch.ids_with(self._faulty(answer.json, emails))):
                raise self.refusal(answer)
            return Receipt(rejected, applied=False)
        return self._outcome(f"{_JOBS}/{self.expect(answer, 'data')['id']}", batch)

    def remove(self, batch: Batch) -> Receipt:
        self._let_imports_end(batch)
        profiles = [{"type": "profile", "id": id} for id in self._profile_ids(batch.emails)]
        path = f"/api/lists/{self.list_name}/relationships/profiles"
        for start in range(0, len(profiles), _REMOVED_AT_ONCE):
            self._call("DELETE", path, profiles[start : start + _REMOVED_AT_ONCE])
        return Receipt()

    def test(self) -> str:
        self.expect(self._call("GET", "/api/lists"), "data")
        return "Klaviyo accepted the key, and it can read lists."

    def complaint(self, body: dict[str, Any]) -> str:
        return self.quote(" ".join(each.get("detail", "") for each in body.get("errors", [])))

    def _import_job(self, emails: list[str]) -> dict[str, Any]:
        profiles = [{"type": "profile", "attributes": {"email": each}} for each in emails]
        return {
            "type": "profile-bulk-import-job",
            "attributes": {"profiles": {"data": profiles}},
            "relationships": {"lists": {"data": [{"type": "list", "id": self.list_name}]}},
        }

    def _faulty(self, body: dict[str, Any], emails: list[str]) -> dict[str, str]:
        found = ((_PROFILE.search(str(each.get("source"))), each) for each in body.get("errors", []))
        return {emails[int(place[1])]: self.quote(error.get("detail")) for place, error in found if place}

    def _outcome(self, job: str, batch: Batch) -> Receipt:
        self._wait_until(lambda: self._get(job)["data"]["attributes"]["status"] not in _UNFINISHED)
        if (state := self._get(job)["data"]["attributes"])["status"] != "complete":
            raise TryAgain("Klaviyo cancelled an import.")
        if not (failed := state.get("failed_count")):
            return Receipt()
        errors = (each["attributes"] for each in self._pages(f"{job}/import-errors"))
        reasons = {(each.get("original_payload") or {}).get("email", ""): each["detail"] for each in errors}
        rejected = batch.ids_with({email: self.quote(reason) for email, reason in reasons.items()})
        return Receipt(rejected, unnamed=max(failed - len(rejected), 0))

    def _let_imports_end(self, batch: Batch) -> None:
        """One whose answer was lost could otherwise add people after they had been removed."""
        if batch.in_doubt:
            self._wait_until(lambda: not self._get(f"{_JOBS}?{_any_of('status', _UNFINISHED)}")["data"])

    def _wait_until(self, has_ended: Callable[[], bool]) -> None:
        began = time.monotonic()
        while not has_ended():
            if (waited := time.monotonic() - began) > _IMPORT_SECONDS:
                raise DeliveryFailed(
                    f"Klaviyo has not finished an import in {_IMPORT_SECONDS // 60} minutes."
                )
            time.sleep(min(0.1 + waited / 2, 10))

    def _profile_ids(self, emails: list[str]) -> Iterator[str]:
        for start in range(0, len(emails), _LOOKED_UP_AT_ONCE):
            wanted = _any_of("email", emails[start : start + _LOOKED_UP_AT_ONCE])
            found = self._pages(f"/api/profiles?{wanted}&{urlencode({'page[size]': _LOOKED_UP_AT_ONCE})}")
            yield from (each["id"] for each in found)

    def _pages(self, path: str) -> Iterator[dict[str, Any]]:
        """Only the query of a link is used, so that the key goes to no other host."""
        while True:
            yield from (page := self._get(path))["data"]
            if not (following := page.get("links", {}).get("next")):
                return
            path = f"{urlsplit(path).path}?{urlsplit(following).query}"

    def _get(self, path: str) -> dict[str, Any]:
        """Tried again by itself, which spares importing the batch again."""

        def attempt() -> dict[str, Any]:
            self.expect(answer := self._call("GET", path), "data")
            return answer.json

        return retrying(attempt)

    def _call(self, method: str, path: str, data: object = None, allowing: int | None = None) -> Answer:
        headers = {
            "Authorization": f"Klaviyo-API-Key {self.value('api_key')}",
            "revision": "2026-07-15",
            "Accept": "application/vnd.api+json",
            "Content-Type": "application/vnd.api+json",
        }
        url = (self.value("api_url").rstrip("/") or "https://a.klaviyo.com") + path
        return self.call(
            method, url, headers, None if data is None else orjson.dumps({"data": data}), allowing
        )


def _any_of(name: str, values: object) -> str:
    return urlencode({"filter": f"any({name},{orjson.dumps(values).decode()})"})
