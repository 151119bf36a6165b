"""Services on loopback that hold callers to the published shapes and limits, and can misbehave.

Each has `members`: who is in its list, by ID, email address or hash.
"""

import base64
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(b"a stand-in's own 32 byte secret!").decode()
KEY = "k3y0fThe5tandIn-us1"
HASH = re.compile(r"[0-9a-f]{64}")
HANG_SECONDS = 2


class StandIn:
    """`trouble` is called with each request, and may name a way to fail it."""

    target = ""

    def __init__(self):
        self.members, self.ever, self.requests, self.violations = set(), set(), [], []
        self.offered = set()  # whom it has been asked to add
        self.trouble = lambda request: None
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.stand_in, self._server.handle_error = self, lambda *_: None
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        assert self.violations == []

    def respond(self, request):
        with self._lock:
            self.requests.append(request)
            trouble = self.trouble(request)
            if isinstance(trouble, tuple):
                return trouble
            if trouble == "throttle":
                return self.throttled()
            request.half = trouble == "half"  # applies only some of it
            try:
                answer = self.answer(request)
            except Exception as error:
                self.violations.append(repr(error))
                return 418, {}
        if trouble == "hang":  # applied, but the caller has given up
            time.sleep(HANG_SECONDS)
        if trouble == "drop":  # applied, but never answered
            raise ConnectionAbortedError
        return (503, {}) if trouble == "half" else answer

    def throttled(self):
        return 429, {}, {"Retry-After": "0"}

    def change(self, request, added=(), removed=()):
        self.offered.update(added)
        self.apply(request, added, removed)

    def apply(self, request, added=(), removed=()):
        step = 2 if request.half else 1
        self.members -= set(list(removed)[::step])
        self.members |= set(list(added)[::step])
        self.ever |= self.members


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        body, url = self.rfile.read(size := int(self.headers.get("Content-Length", 0))), urlsplit(self.path)
        if len(body) < size:  # the caller was killed
            return
        request = SimpleNamespace(
            method=self.command,
            path=url.path,
            query=dict(parse_qsl(url.query)),
            headers=self.headers,
            body=body,
        )
        status, answer, *headers = self.server.stand_in.respond(request)
        content = b"" if status == 204 else json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers[0] if headers else {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = handle_any

    def log_message(self, *_):
        pass


class Receiver(StandIn):
    """As a careful one would, it passes over a `webhook-id` that it has already applied."""

    kind = "webhook"

    def __init__(self):
        super().__init__()
        self.settings = {"url": f"{self.url}/hook?token=t0ken1nTheAddress", "secret": SECRET}
        self.messages, self.rows = {}, {}

    def answer(self, request):
        message, id = (
            Webhook(SECRET).verify(request.body, dict(request.headers)),
            request.headers["webhook-id"],
        )
        assert set(message) == {"sync", "added", "removed"}
        assert all(set(each) == {"id"} for each in message["removed"])
        if id in self.messages:
            assert self.messages[id] == message
            return 200, {}
        self.change(request, *([each["id"] for each in message[part]] for part in ("added", "removed")))
        self.rows |= {each["id"]: each for each in message["added"]}
        if not request.half:
            self.messages[id] = message
        return 200, {}


class Google(StandIn):
    """Requests are read with the types of Google's own SDK, which refuse what they do not know."""

    kind, target = "google", "777"

    def __init__(self):
        from google.ads import datamanager_v1

        super().__init__()
        self.types, self.malformed = datamanager_v1, set()
        self.settings = {
            "account_id": "123",
            "client_id": "c",
            "client_secret": "cl13ntSecret",
            "terms": "accepted",
        }
        self.settings |= {"refresh_token": KEY, "api_url": self.url, "token_url": f"{self.url}/token"}

    def answer(self, request):
        if request.path == "/token":
            form = dict(parse_qsl(request.body.decode()))
            if (form["grant_type"], form["refresh_token"]) != ("refresh_token", KEY):
                return 400, {"error": "invalid_grant"}
            return 200, {"access_token": "acce55", "expires_in": 3599}
        assert (request.method, request.headers["Authorization"]) == ("POST", "Bearer acce55")
        verb = request.path.removeprefix("/v1/audienceMembers:")
        body = getattr(self.types, f"{verb.title()}AudienceMembersRequest").from_json(request.body)
        [place] = body.destinations
        assert (place.operating_account.account_type.name, place.operating_account.account_id) == (
            "GOOGLE_ADS",
            "123",
        )
        assert (place.product_destination_id, body.encoding.name) == (self.target, "HEX")
        assert (
            verb == "remove"
            or body.terms_of_service.customer_match_terms_of_service_status.name == "ACCEPTED"
        )
        assert 0 < len(body.audience_members) <= 10_000
        people = [self.identifiers(each.user_data.user_identifiers) for each in body.audience_members]
        if faults := [at for at, each in enumerate(people) if self.malformed & set(each)]:
            violations = [
                {"field": f"audience_members[{at}].user_data", "description": "Bad hash."} for at in faults
            ]
            return 400, {"error": {"message": "Invalid.", "details": [{"fieldViolations": violations}]}}
        self.change(
            request, **{"added" if verb == "ingest" else "removed": [x for each in people for x in each]}
        )
        return 200, {"requestId": "1"}

    def identifiers(self, given):
        assert 0 < len(given) <= 10
        for each in given:
            address = each.address
            assert HASH.fullmatch(each.email_address or each.phone_number or address.given_name)
            assert not address or (
                HASH.fullmatch(address.family_name) and re.fullmatch("[A-Z]{2}", address.region_code)
            )
        return [each.email_address or each.phone_number or each.address.postal_code for each in given]


class Meta(StandIn):
    kind, target = "meta", "888"

    def __init__(self):
        super().__init__()
        self.settings = {"account_id": "123", "access_token": KEY, "api_url": self.url}

    def throttled(self):
        return 400, {"error": {"code": 80003, "message": "Too many calls."}}

    def answer(self, request):
        if (token := request.headers["Authorization"]) != f"Bearer {KEY}":
            return 400, {"error": {"code": 190, "message": f"Malformed access token {token[7:]}"}}
        if (request.method, request.path) == ("GET", "/v27.0/act_123"):
            return 200, {"name": "Shop ads"}
        assert request.path == f"/v27.0/{self.target}/users"
        payload = json.loads(dict(parse_qsl(request.body.decode()))["payload"])
        schema, rows = payload["schema"], payload["data"]
        assert len(schema) == len(set(schema) & {"EMAIL", "PHONE", "FN", "LN", "ZIP", "COUNTRY"})
        assert 0 < len(rows) <= 10_000
        assert all(len(row) == len(schema) and any(row) for row in rows)
        assert all(HASH.fullmatch(cell) for row in rows for cell in row if cell)
        cells = (each for row in rows for each in zip(schema, row, strict=True))
        found = [cell for name, cell in cells if cell and name in ("EMAIL", "PHONE", "ZIP")]
        self.change(request, **{{"POST": "added", "DELETE": "removed"}[request.method]: found})
        return 200, {"audience_id": self.target, "num_received": len(rows), "num_invalid_entries": 0}


class Klaviyo(StandIn):
    """An import is applied only when it has been asked after twice, or by `finish_imports`."""

    kind, target = "klaviyo", "Y6nRLr"
    JOBS = "/api/profile-bulk-import-jobs"

    def __init__(self):
        super().__init__()
        self.settings = {"api_key": KEY, "api_url": self.url}
        self.jobs, self.profiles, self.malformed, self.failing = [], {}, set(), set()

    def answer(self, request):
        if request.headers["Authorization"] != f"Klaviyo-API-Key {KEY}":
            return 401, {"errors": [{"detail": "Incorrect authentication credentials."}]}
        assert re.fullmatch(r"\d{4}-\d\d-\d\d", request.headers["revision"])
        if request.method == "GET":
            return 200, self.read(request)
        assert request.headers["Content-Type"] == "application/vnd.api+json"
        data = json.loads(request.body)["data"]
        if (request.method, request.path) == ("POST", self.JOBS):
            return self.begin_import(request, data)
        assert (request.method, request.path) == (
            "DELETE",
            f"/api/lists/{self.target}/relationships/profiles",
        )
        assert 0 < len(data) <= 1_000 and all(each["type"] == "profile" for each in data)
        emails = {id: email for email, id in self.profiles.items()}
        self.change(request, removed=[emails[each["id"]] for each in data])
        return 204, {}

    def begin_import(self, request, data):
        profiles = data["attributes"]["profiles"]["data"]
        assert (
            data["type"] == "profile-bulk-import-job" and len(profiles) <= 10_000 and len(request.body) <= 5e6
        )
        assert data["relationships"] == {"lists": {"data": [{"type": "list", "id": self.target}]}}
        assert all(each["type"] == "profile" and set(each["attributes"]) == {"email"} for each in profiles)
        emails = [each["attributes"]["email"] for each in profiles]
        assert len(emails) == len(set(emails))
        for at, email in enumerate(emails):
            if email in self.malformed:
                source = {"pointer": f"/data/attributes/profiles/data/{at}/attributes/email"}
                return 400, {"errors": [{"detail": f"Invalid email address {email}", "source": source}]}
        self.offered.update(emails)
        self.jobs.append(SimpleNamespace(emails=emails, request=request, looks=0))
        return 202, {"data": {"id": str(len(self.jobs) - 1), "attributes": {"status": "queued"}}}

    def read(self, request):
        if request.path == "/api/lists":
            return {"data": []}
        if request.path == "/api/profiles":
            wanted = json.loads(re.fullmatch(r"any\(email,(.*)\)", request.query["filter"])[1])
            assert len(wanted) <= int(request.query["page[size]"]) <= 100
            return {"data": [{"id": self.profiles[each]} for each in wanted if each in self.profiles]}
        if request.path == self.JOBS:
            assert request.query["filter"] == 'any(status,["queued","processing"])'
            return {"data": [{"id": at} for at, job in enumerate(self.jobs) if not self.is_finished(job)]}
        number, errors = re.fullmatch(rf"{self.JOBS}/(\d+)(/import-errors)?", request.path).groups()
        failed = [each for each in self.jobs[int(number)].emails if each in self.failing]
        if errors:
            return {
                "data": [{"attributes": {"detail": "No.", "original_payload": {"email": x}}} for x in failed]
            }
        status = "complete" if self.is_finished(self.jobs[int(number)]) else "processing"
        return {"data": {"attributes": {"status": status, "failed_count": len(failed)}}}

    def is_finished(self, job):
        job.looks += 1
        if job.looks == 2:
            taken = [each for each in job.emails if each not in self.failing]
            for email in taken:
                self.profiles.setdefault(email, f"P{len(self.profiles)}")
            self.apply(job.request, added=taken)
        return job.looks >= 2

    def finish_imports(self):
        for job in self.jobs * 2:
            self.is_finished(job)


class Mailchimp(StandIn):
    """It has every address as a contact but its `strangers`, and takes no call that would add one."""

    kind, target = "mailchimp", "Good customers"

    def __init__(self):
        super().__init__()
        self.settings = {"api_key": KEY, "audience_id": "a1b2", "api_url": self.url}
        self.tags, self.strangers = [{"id": 1, "name": "Good customers of 2020"}], set()

    def answer(self, request):
        if not base64.b64decode(request.headers["Authorization"][6:]).endswith(f":{KEY}".encode()):
            return 401, {"detail": "Your API key may be invalid."}
        match request.method, request.path.removeprefix("/3.0/lists/a1b2"):
            case "GET", "":
                return 200, {"name": "Newsletter"}
            case "GET", "/tag-search":
                return 200, {
                    "tags": [each for each in self.tags if each["name"].startswith(request.query["name"])]
                }
            case "POST", "/segments":
                assert (
                    json.loads(request.body) == {"name": self.target, "static_segment": []}
                    and len(self.tags) == 1
                )
                self.tags.append({"id": 2, "name": self.target})
                return 200, self.tags[-1]
            case "POST", "/segments/2":
                return 200, self.tag(request, **json.loads(request.body))
        raise AssertionError(request.path)

    def tag(self, request, members_to_add=(), members_to_remove=()):
        assert len(members_to_add) <= 500 and len(members_to_remove) <= 500
        there = [each for each in members_to_add if each in self.members]
        added = [each for each in members_to_add if each not in self.strangers | self.members]
        self.change(request, added, members_to_remove)
        return {
            "members_added": [{"email_address": each} for each in added],
            "errors": [{"email_addresses": there, "error": "They already exist in the segment"}]
            if there
            else [],
            "total_added": len(added),
            "total_removed": len(members_to_remove),
        }


SERVICES = [Receiver, Google, Meta, Klaviyo, Mailchimp]
