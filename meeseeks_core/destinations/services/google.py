"""A Customer Match list in Google Ads, through the Data Manager API."""

import re
import time
from typing import Any

import orjson

from meeseeks_core.destinations.ads import Google
from meeseeks_core.destinations.services.addressing import Hashed
from meeseeks_core.destinations.services.base import Batch, Receipt, of_kind
from meeseeks_core.destinations.services.http import HttpDestination
from meeseeks_core.destinations.services.settings import API_URL, Setting, digits, other_address

_IDENTIFIERS = 10  # of one person
_POSTAL = ("givenName", "familyName", "regionCode", "postalCode")
_MEMBER = re.compile(r"audience_?members\[(\d+)\]", re.IGNORECASE)


class GoogleAds(HttpDestination):
    name = "google"
    label = "Google Ads"
    description = "Keeps a Customer Match list, with hashed emails, phones and names."
    settings = (
        digits("account_id", "Customer ID", "Of the Google Ads account, without hyphens."),
        digits(
            "manager_id",
            "Manager's customer ID",
            "If you reach it through a manager account.",
            required=False,
        ),
        Setting("client_id", "OAuth client ID"),
        Setting("client_secret", "OAuth client secret", secret=True),
        Setting(
            "refresh_token", "Refresh token", "With the scope googleapis.com/auth/datamanager.", secret=True
        ),
        Setting("terms", "Customer Match terms", choices={"accepted": "We have accepted them"}),
        Setting(
            "consent",
            "Consent to ad personalisation",
            "Google uses people in the EEA only if you state this.",
            required=False,
            choices={"granted": "Everyone who is sent has given it"},
        ),
        API_URL,
        other_address("token_url", "OAuth token address"),
    )
    target = digits("target", "List ID", "The ID of a Customer Match list, from Audience manager.")
    batch_size = 10_000
    rates = {60: 300}
    addressing = Hashed(Google())
    is_service = True

    _token, _expires = "", float("-inf")

    def add(self, batch: Batch) -> Receipt:
        more = {"termsOfService": {"customerMatchTermsOfServiceStatus": "ACCEPTED"}}
        if self.value("consent"):
            more["consent"] = dict.fromkeys(("adUserData", "adPersonalization"), "CONSENT_GRANTED")
        return self._send("ingest", batch, more)

    def remove(self, batch: Batch) -> Receipt:
        return self._send("remove", batch, {})

    def test(self) -> str:
        self._access_token()
        return "Google accepted the credentials. Access to a list shows only when a sync runs."

    def complaint(self, body: dict[str, Any]) -> str:
        error = body.get("error", "")
        return self.quote(error.get("message", "") if isinstance(error, dict) else error, [self._token])

    def _send(self, verb: str, batch: Batch, more: dict[str, Any]) -> Receipt:
        members = [{"userData": {"userIdentifiers": _identifiers(each)}} for each in batch.addresses]
        body = {"destinations": [self._list()], "audienceMembers": members, "encoding": "HEX", **more}
        url = f"{self.value('api_url').rstrip('/') or 'https://datamanager.googleapis.com'}/v1/audienceMembers:{verb}"
        headers = {"Authorization": f"Bearer {self._access_token()}", "Content-Type": "application/json"}
        answer = self.call("POST", url, headers, orjson.dumps(body), allowing=400)
        if answer.status != 400:
            self.expect(answer, "requestId")
            return Receipt()
        if not (rejected := batch.ids_at(self._faulty(answer.json))):
            raise self.refusal(answer)
        return Receipt(rejected, applied=False)

    def _faulty(self, body: dict[str, Any]) -> dict[int, str]:
        details = body.get("error", {}).get("details", [])
        faults = (fault for each in details for fault in each.get("fieldViolations", []))
        found = ((_MEMBER.search(fault.get("field", "")), fault.get("description", "")) for fault in faults)
        return {int(member[1]): self.quote(reason) for member, reason in found if member}

    def _list(self) -> dict[str, Any]:
        ids = {"operatingAccount": self.value("account_id"), "loginAccount": self.value("manager_id")}
        accounts = {role: {"accountType": "GOOGLE_ADS", "accountId": id} for role, id in ids.items() if id}
        return {**accounts, "productDestinationId": self.list_name}

    def _access_token(self) -> str:
        if time.monotonic() > self._expires:
            url = self.value("token_url") or "https://oauth2.googleapis.com/token"
            grant = {key: self.value(key) for key in ("client_id", "client_secret", "refresh_token")}
            answer = self.send_form("POST", url, {}, grant_type="refresh_token", **grant)
            self._token = self.expect(answer, "access_token")
            self._expires = time.monotonic() + answer.json.get("expires_in", 0) / 2
        return self._token


def _identifiers(addresses: list[str]) -> list[dict[str, Any]]:
    postal = (dict(zip(_POSTAL, each.split("|", 3), strict=True)) for each in of_kind("postal", addresses))
    found: list[dict[str, Any]] = [{"emailAddress": each} for each in of_kind("email", addresses)]
    found += [{"phoneNumber": each} for each in of_kind("phone", addresses)]
    return [*found, *({"address": each} for each in postal)][:_IDENTIFIERS]
