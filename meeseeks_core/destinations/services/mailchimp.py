"""A tag in Mailchimp. Only contacts whom it already has are tagged, since adding one asserts consent."""

from base64 import b64encode
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

import orjson

from meeseeks_core.destinations.services.addressing import ByEmail
from meeseeks_core.destinations.services.base import Batch, Receipt
from meeseeks_core.destinations.services.http import Answer, HttpDestination
from meeseeks_core.destinations.services.settings import API_URL, Setting

NOT_A_CONTACT = "Not a contact in the Mailchimp audience."


class Mailchimp(HttpDestination):
    name = "mailchimp"
    label = "Mailchimp"
    description = "Keeps a tag on contacts that Mailchimp already has. It never adds or subscribes anyone."
    settings = (
        Setting(
            "api_key",
            "API key",
            secret=True,
            pattern=r"[A-Za-z0-9]+-[a-z]+[0-9]+",
            expected="the whole key, with its ending such as -us21",
        ),
        Setting(
            "audience_id",
            "Audience ID",
            "From the audience's settings.",
            pattern=r"[A-Za-z0-9]+",
            expected="letters and digits",
        ),
        API_URL,
    )
    target = Setting(
        "target",
        "Tag",
        "It is made if it is not there yet.",
        pattern=r"[^\x00-\x1f]{1,100}",
        expected="at most 100 characters",
    )
    batch_size = 500
    rates = {1: 10}
    answer_seconds = 120
    addressing = ByEmail()
    is_service = True

    def add(self, batch: Batch) -> Receipt:
        answer = self._call("POST", f"/segments/{self._tag}", {"members_to_add": batch.emails})
        self.expect(answer, "total_added")
        rejected = dict.fromkeys(batch.emails, NOT_A_CONTACT)  # it passes over those without a word
        for member in answer.json.get("members_added", []):
            rejected.pop(member["email_address"].lower(), None)
        for error in answer.json.get("errors", []):
            rejected |= dict.fromkeys(map(str.lower, error["email_addresses"]), self.quote(error["error"]))
        return Receipt(batch.ids_with({each: why for each, why in rejected.items() if "already" not in why}))

    def remove(self, batch: Batch) -> Receipt:
        """Its errors here are about people who did not have the tag."""
        answer = self._call("POST", f"/segments/{self._tag}", {"members_to_remove": batch.emails})
        self.expect(answer, "total_removed")
        return Receipt()

    def test(self) -> str:
        name = self.expect(self._call("GET", "?fields=name"), "name")
        return f'Mailchimp knows the audience as "{self.quote(name)}".'

    def asks_to_wait(self, answer: Answer) -> float | None:
        """It can also throttle with a bare 403."""
        return 0 if answer.status == 403 and not answer.json else super().asks_to_wait(answer)

    def complaint(self, body: dict[str, Any]) -> str:
        return self.quote(body.get("detail", ""))

    @cached_property
    def _tag(self) -> int:
        found = self.expect(self._call("GET", f"/tag-search?{urlencode({'name': self.list_name})}"), "tags")
        for tag in found:
            if tag["name"].casefold() == self.list_name.casefold():
                return int(tag["id"])
        made = self._call("POST", "/segments", {"name": self.list_name, "static_segment": []})
        return int(self.expect(made, "id"))

    def _call(self, method: str, path: str, body: object = None) -> Answer:
        key = self.value("api_key")
        host = self.value("api_url").rstrip("/") or f"https://{key.rpartition('-')[2]}.api.mailchimp.com"
        login = b64encode(f"meeseeks:{key}".encode()).decode()
        headers = {"Authorization": f"Basic {login}", "Content-Type": "application/json"}
        url = f"{host}/3.0/lists/{self.value('audience_id')}{path}"
        return self.call(method, url, headers, None if body is None else orjson.dumps(body))
