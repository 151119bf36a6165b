"""The tracking API, from the request to the profile."""

import gzip
import json
import threading
from datetime import UTC, datetime
from wsgiref.simple_server import make_server

import pytest
from django.core.handlers.wsgi import WSGIHandler
from django.test import Client

import meeseeks_core as mc
from audience_site.audiences import rules
from audience_site.audiences.consent import add_rule
from audience_site.connections.sources.models import WriteKey
from audience_site.connections.sources.tracking.counts import MOST_UNKNOWN, Counts
from audience_site.imports.feed.feeds import open_feed
from audience_site.platform import limits
from tests.databases import free_port

PEOPLE = [
    {"id": "in", "email": "in@example.com", "mail me": "yes"},
    {"id": "out", "email": "out@example.com", "mail me": "no"},
    {"id": "bare"},
]


@pytest.fixture
def shop(make_dataset):
    return make_dataset({"email": "email", "mail me": "category", "First name": "text"}, PEOPLE)


@pytest.fixture
def key(shop, command):
    return command("write-key", "--dataset", shop.name).removesuffix("\n")


def send(key, *messages):
    body = json.dumps({"writeKey": key, "batch": messages})
    return Client(enforce_csrf_checks=True).post("/v1/batch", body, content_type="text/plain")


def identify(id, /, **traits):
    return {"type": "identify", "userId": id, "traits": traits}


def applied(shop):
    with open_feed(shop) as feed:
        while feed.apply_batch():
            pass
        assert feed.dead_letters() == []
    return shop.open()


def test_segments_own_client_is_understood(shop, key):
    from segment.analytics import Client as Segment

    server = make_server("127.0.0.1", 0, WSGIHandler())
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    segment = Segment(
        key, host=f"http://127.0.0.1:{server.server_port}", gzip=True, sync_mode=True, max_retries=0
    )
    segment.identify("new", {"firstName": "Ada", "email": "ada@example.com", "plan": "gold"})
    for _ in range(2):
        segment.track("new", "Order Completed", {"order_id": 7, "total": 30, "revenue": 25.5})
        segment.track("new", "Product Viewed", {"total": 99}, message_id="m1")
    segment.track("new", "Order Refunded", {"order_id": 7, "total": "5"})
    segment.track(event="Product Viewed", anonymous_id="someone")
    segment.page("new")
    server.shutdown(), server.server_close()

    person = applied(shop).fetch("new")
    assert (person["First name"], person["email"]) == ("Ada", "ada@example.com")
    assert {(each["key"], each["value"], each.get("amount")) for each in person["events"]} == {
        ("Order Completed:7", "Order Completed", 25.5),
        ("Order Refunded:7", "Order Refunded", -5),
        ("Product Viewed:m1", "Product Viewed", None),
    }
    assert len(person["events"]) == 3
    assert Counts(shop).outcomes() == {"accepted": 6, "anonymous": 1, "unsupported": 1}


def test_a_web_key_lifts_no_rule_and_changes_no_address(shop, key, command, admin):
    add_rule(admin, shop, mc.Query.parse("`mail me` = no"), "Said no")
    changes = {"mail_me": "yes", "email": "thief@example.com", "first_name": "Eve"}
    send(
        key,
        identify("out", **changes),
        identify("in", mail_me="no", email=None),
        identify("bare", email="b@example.com"),
    )
    db = applied(shop)
    assert db.fetch("out") == PEOPLE[1] | {"First name": "Eve"}
    assert db.fetch("in") == PEOPLE[0] | {"mail me": "no"}
    assert db.fetch("bare")["email"] == "b@example.com"

    send(command("write-key", "--server").strip(), identify("out", **changes))
    assert applied(shop).count('email = "thief@example.com" and `mail me` = yes') == 1


def test_an_opt_out_in_the_same_batch_counts(shop, key, admin):
    add_rule(admin, shop, mc.Query.parse("`mail me` = no"), "Said no")
    for id, answers in [("in", ["no", "yes"]), ("bare", ["yes", "no"]), ("new", ["no", "yes", "yes"])]:
        send(
            key, *(identify(id, mail_me=each, email=f"{id}{n}@example.com") for n, each in enumerate(answers))
        )
    assert applied(shop).count("`mail me` = no") == 4
    assert shop.open().fetch("new")["email"] == "new0@example.com"


def test_only_a_newer_message_brings_an_erased_person_back(shop, key):
    applied(shop).erase("in")
    applied(shop)
    old = {"timestamp": "2026-01-01T00:00:00Z"}
    send(key, identify("in") | old, identify("in"), identify("alias", email="IN@example.com") | old)
    assert applied(shop).count() == 2
    send(key, identify("in") | {"timestamp": datetime.now(UTC).isoformat()})
    assert applied(shop).count() == 3


def test_unknown_names_are_listed_and_added_with_a_click(shop, key, as_admin):
    view = {"type": "track", "userId": "in", "event": "Viewed", "properties": {"price": 3, "products": [{}]}}
    messages = view, identify("in", address={"city": "Oslo"}, id="out")
    send(key, *messages)
    assert set(Counts(shop).unknown()) == {
        ("property", "number", "price"),
        ("trait", "category", "address city"),
    }
    page = f"/d/{shop}/tracking/"
    for each in Counts(shop).unknown():
        assert each.name in as_admin.get(page).text
        as_admin.post(f"{page}add/", each._asdict())
    send(key, *messages)
    assert applied(shop).count("`address city` = Oslo and events is set where (price = 3)") == 1
    assert "Sent, but not kept" not in as_admin.get(page).text
    send(key, identify("in", **{f"name{n}": 1 for n in range(500)}))
    assert len(Counts(shop).unknown()) == MOST_UNKNOWN


def test_a_consent_trait_that_is_added_gets_its_rule(shop, key, as_admin):
    form = {"of": "trait", "kind": "category", "name": "acceptsMarketing"}
    assert "Never exported from now on" in as_admin.post(f"/d/{shop}/tracking/add/", form, follow=True).text
    for who, answer in [("yes", True), ("no", False), ("no", True)]:
        send(key, identify(who, acceptsMarketing=answer))
        applied(shop)
    assert set(shop.open().ids(rules.suppressed(shop))) & {"yes", "no"} == {"no"}


def test_bad_requests_are_refused_and_bad_messages_counted(shop, key, client, settings):
    def post(call, body, **headers):
        response = client.post(f"/v1/{call}?writeKey={key}", body, "application/json", headers=headers)
        assert response["Access-Control-Allow-Origin"] == "*"
        return response.status_code

    assert client.options("/v1/track").status_code == 204
    assert post("track", {"userId": 1, "event": "Seen"}) == 200
    assert [post("track", each) for each in ("[]", "{", {"userId": 1})] + [post("batch", {})] == [400] * 4
    assert post("batch", gzip.compress(b" " * (limits.TRACKING_BYTES + 1)), content_encoding="gzip") == 413
    assert post("batch", b"plain", content_encoding="gzip") == 400
    order = {"type": "track", "userId": "a", "event": "Order Completed"}
    assert (
        send(key, 5, order | {"timestamp": "noon"}, order | {"properties": {"total": "x"}}).status_code == 200
    )
    assert Counts(shop).outcomes() == {"accepted": 1, "malformed": 4}
    settings.JOBS_URL = f"redis://127.0.0.1:{free_port()}"
    assert send(key, order).status_code == 503
    WriteKey.objects.all().delete()
    assert send(key, order).status_code == 401


def test_a_web_key_lifts_no_rule_through_the_events_behind_a_computed_field(shop, key, admin):
    shop.open().add_fields({"consents": {"kind": "computed", "as": "count(events = Subscribed)"}})
    add_rule(admin, shop, mc.Query.parse("consents = 0"), "Never subscribed")
    send(key, {"type": "track", "userId": "out", "event": "Subscribed"})
    assert applied(shop).count("consents = 0") == len(PEOPLE)


def test_a_web_key_lifts_no_rule_by_moving_a_phone_to_another_country(shop, key, admin):
    db = shop.open()
    db.add_fields({"phone": "phone", "country": {"kind": "category", "role": "country"}})
    db.update({"id": "out", "phone": "020 7946 0018", "country": "GB"})
    db.save_list("Do not call", ["+442079460018"], match_on="phone")
    add_rule(admin, shop, mc.in_list("Do not call"), "Asked not to be called")
    send(key, identify("out", country="DE"), identify("in", country="DE"))
    assert list(applied(shop).ids('list "Do not call"')) == ["out"]
    assert db.fetch("in")["country"] == "DE"


def test_a_web_key_pushes_nobody_out_of_a_rank(shop, key, admin, as_admin):
    db = shop.open()
    db.add_fields({"debt": "number", "region": "category"})
    db.update_many([{"id": "out", "debt": 50, "region": "north"}, {"id": "in", "debt": 9, "region": "north"}])
    db.update({"id": "bare", "debt": 99, "region": "south"})
    add_rule(admin, shop, rule := mc.Query.parse("top 1 by debt among (region = north)"), "Deep in debt")
    pushing = identify("in", debt=60, first_name="Eve"), identify("new", debt=70, region="north")
    send(key, *pushing, identify("bare", region="north"))
    assert list(applied(shop).ids(rule)) == ["out"]
    assert db.fetch("in")["First name"] == "Eve"
    assert "ranks people by debt, region" in as_admin.get(f"/d/{shop}/tracking/").text
