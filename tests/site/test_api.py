import re
from urllib.parse import quote

import pytest
from django.test import Client
from django.urls import reverse

import meeseeks_core as mc
from audience_site.api.api import api
from audience_site.api.models import Token
from audience_site.audiences.lists import changes as list_changes
from audience_site.exports import running
from audience_site.platform import limits
from audience_site.platform.engine import store
from audience_site.platform.models import Shard
from tests.site.exporting import NO_EMAIL, OPTED_OUT, OSLO, column, hashed, save
from tests.site.exporting import shop as shop

ROLES = ["viewer", "marketer", "admin"]


@pytest.fixture
def caller(command, admin, marketer, viewer):
    def as_user(username, *options):
        headers = {"Authorization": f"Bearer {command('token', username, *options).strip()}"}
        client = Client(enforce_csrf_checks=True, headers=headers)

        def call(method, path, body=None):
            url = path if path.startswith("/") else f"/api/datasets/people/{path}"
            send = getattr(client, method.lower())
            return send(url) if body is None else send(url, body, content_type="application/json")

        return call

    return as_user


@pytest.fixture
def call(caller, shop):
    return caller("admin")


def test_count_takes_text_or_json_and_is_before_the_rules(call, shop):
    save(shop, "Oslo", "city = Oslo")
    for query in ("city = oslo", mc.Query.parse("city = Oslo").to_json(), 'audience "Oslo"'):
        assert call("POST", "count", {"query": query}).json() == {"count": 40}


def test_sample_is_after_the_rules_and_reports_both_figures(call, shop):
    expected = shop.open().sample('city = Oslo and not list "Opted out"', 30, seed=1)
    reply = call("POST", "sample", {"query": "city = Oslo", "k": 30, "seed": 1})
    others = {"shared_address": 0, "held_back": 0, "global_holdout": 0, "capped": 0, "released": 0}
    assert reply.json() == {"ids": expected, "seed": 1, "size": 40, "suppressed": 10} | others


def test_a_drawn_seed_repeats_the_sample(call):
    first = call("POST", "sample", {"query": "everyone", "k": 5}).json()
    assert first["seed"] < 2**53
    assert call("POST", "sample", {"query": "everyone", "k": 5, "seed": first["seed"]}).json() == first


def test_a_sample_too_large_for_a_reply_is_refused(call, monkeypatch):
    monkeypatch.setattr(limits, "SAMPLE_IN_A_REPLY", 20)
    assert len(call("POST", "sample", {"query": "city = Rome", "k": 1000}).json()["ids"]) == 20
    assert "make an export" in call("POST", "sample", {"query": "everyone", "k": 21}).json()["detail"]


def test_bad_requests_get_one_clear_message(call):
    for path, body, status, reason in [
        ("count", {"query": "city ="}, 422, "7"),
        ("count", {"query": "citty = Oslo"}, 422, 'Did you mean "city"'),
        ("count", {"query": 'list "Nope"'}, 422, "no list"),
        ("count", {"query": {"city": ["Oslo"]}}, 422, "version"),
        ("count", {"querry": "everyone"}, 422, "querry"),
        ("count", "{", 400, "JSON"),
        ("count", '{"query": "city = \\ud800"}', 400, "JSON"),
        ("count", '{"query": "city = \\u0000"}', 400, "null character"),
        ("count", "[" * 100_000, 400, "JSON"),
        ("sample", {"query": "everyone", "k": 0}, 422, "k: "),
        ("sample", {"query": "everyone", "k": True}, 422, "k: "),
        ("sample", {"query": "everyone", "k": 1, "seed": -1}, 422, "seed: "),
        ("/api/datasets/peple/count", {"query": "everyone"}, 404, 'Did you mean "people"'),
    ]:
        reply = call("POST", path, body)
        assert (reply.status_code, reason in reply.json()["detail"]) == (status, True), reply.text


def test_a_shard_that_is_down_is_503(call, start_server):
    extra = start_server()
    store().add_shard(extra.url)
    Shard.objects.create(location=extra.url)
    assert call("POST", "count", {"query": "everyone"}).json() == {"count": 60}
    extra.kill()
    for path, body in [("count", {}), ("sample", {"k": 1})]:
        assert call("POST", path, {"query": "everyone"} | body).status_code == 503


def test_every_route_needs_a_token_with_its_role(caller, shop, client, as_admin):
    callers = {role: caller(role) for role in ROLES}
    for path, operations in api.get_openapi_schema()["paths"].items():
        url = re.sub(r"\{\w+\}", "1", path.replace("{dataset}", "people"))
        for method, operation in operations.items():
            assert (
                client.generic(method, url, headers={"Authorization": "Bearer msk_wrong"}).status_code == 401
            )
            assert as_admin.generic(method, url).status_code == 401  # a sign-in is not a token
            for role, call in callers.items():
                is_allowed = ROLES.index(role) >= ROLES.index(operation["x-role"])
                assert (call(method, url).status_code not in (401, 403)) == is_allowed, (role, method, url)


def test_a_viewer_can_only_count_and_never_on_personal_fields(caller, shop):
    call = caller("viewer")
    audience = save(shop, "One", "email = u1@example.com")
    assert call("POST", "count", {"query": 'audience "One"'}).json() == {"count": 1}
    for query in ("email contains u1", "city = Oslo and not ID = u1", 'audience "One" and city = Oslo'):
        assert call("POST", "count", {"query": query}).status_code == 403
    assert "example.com" not in call("GET", f"audiences/{audience.pk}").text
    assert "email" not in call("GET", "/api/datasets/people").text
    for method, path in [
        ("POST", "sample"),
        ("GET", "profiles/u1"),
        ("GET", "profiles/u1/audiences"),
        ("GET", "exports"),
    ]:
        assert call(method, path).status_code == 403


def test_a_token_has_the_lower_of_its_role_and_its_users(caller, shop, admin):
    full, lesser = caller("admin"), caller("admin", "--role", "marketer")
    removal = ("POST", "lists/Opted out/remove", {"entries": ["u1@example.com"], "confirm": 1})
    assert lesser(*removal).status_code == 403
    admin.refresh_from_db()
    assert admin.role == "admin"
    admin.role = "viewer"
    admin.save()
    assert full("GET", "exports").status_code == 403
    admin.is_active = False
    admin.save()
    assert full("GET", "lists").status_code == 401


def test_a_token_is_shown_once_stored_hashed_and_revocable(as_marketer, as_viewer, client):
    assert as_marketer.post("/tokens/", {"name": "Sync", "role": "admin"}).status_code == 422
    secret = as_marketer.post("/tokens/", {"name": "Sync", "role": "viewer"}).context["secret"]
    assert secret[4:] not in str(list(Token.objects.values())) + as_marketer.get("/tokens/").text
    revoke, headers = f"/tokens/{Token.objects.get().pk}/revoke/", {"Authorization": f"Bearer {secret}"}
    assert as_viewer.post(revoke).status_code == 404
    assert client.get("/api/datasets", headers=headers).status_code == 200
    as_marketer.post(revoke)
    assert client.get("/api/datasets", headers=headers).status_code == 401


def test_profiles_are_written_whole_or_not_at_all(call):
    long_id = 123456789012345678901234567890
    assert call("PATCH", "profiles", {"profiles": [{"id": "u1", "spend": None}, {"id": long_id}]}).json() == {
        "written": 2
    }
    assert call("GET", "profiles/u1").json() == {
        "id": "u1",
        "city": "Oslo",
        "consent": "yes",
        "email": "u1@example.com",
    }
    assert call("GET", f"profiles/{long_id}").json() == {"id": str(long_id)}
    call("PUT", "profiles", {"profiles": [{"id": "a/b", "spend": 2}, {"id": "u1", "city": "Bonn"}]})
    assert call("GET", "profiles/u1").json() == {"id": "u1", "city": "Bonn"}
    assert (
        call("PATCH", "profiles", {"profiles": [{"id": "ok"}, {"id": "x", "spend": "lots"}]}).status_code
        == 422
    )
    assert call("GET", "profiles/ok").status_code == 404
    assert call("DELETE", "profiles/a/b").json() == {"deleted": 1}
    assert call("POST", "delete-profiles", {"ids": ["u1", "u2", "nobody"]}).json() == {"deleted": 2}


def test_an_order_is_written_and_read_as_an_object(call, shop):
    shop.open().add_fields({"baskets": {"kind": "events", "properties": {"aisle": "category"}}})
    line = {"key": "7", "time": "2026-01-31", "amount": 2.5, "aisle": "Garden"}
    call("PATCH", "profiles", {"profiles": [{"id": "new", "baskets": [line, ["hat", "2026-02-01"]]}]})
    assert call("GET", "profiles/new").json()["baskets"] == [line, ["hat", "2026-02-01"]]
    assert call("POST", "count", {"query": "baskets where (aisle = garden)"}).json()["count"] == 1


def test_which_audiences_a_person_is_in(call, shop):
    assert call("GET", "profiles/nobody/audiences").status_code == 404
    oslo, _ = save(shop, "Oslo", "city = Oslo"), save(shop, "Others", 'not audience "Oslo"')
    assert call("GET", "profiles/u1/audiences").json() == [{"id": oslo.pk, "name": "Oslo"}]


def test_lists(call):
    report = call("PUT", "lists/A/B", {"entries": ["u1", "u1", 7]}).json()
    assert [report[name] for name in ("read", "matched", "unknown", "duplicates")] == [3, 1, 1, 1]
    assert report["unmatched"] == call("GET", "lists/A/B/unmatched").json()["entries"] == ["7"]
    call("PUT", "lists/A/B", {"entries": []})
    assert call("POST", "lists/A/B/put-back").json()["size"] == 2
    assert call("POST", "lists/A/B/add", {"entries": ["u2"]}).json()["size"] == 3
    assert call("POST", "lists/A/B/remove", {"entries": [7]}).json()["size"] == 2
    assert call("POST", "lists/Romans/freeze", {"query": "city = Rome"}).json()["size"] == 20
    assert call("DELETE", "lists/A/B").status_code == 204
    assert call("DELETE", "lists/A/B").status_code == 404
    assert [(each["name"], each["never_export"]) for each in call("GET", "lists").json()] == [
        ("Opted out", True),
        ("Romans", False),
    ]


def test_a_never_export_list_shrinks_only_for_an_admin_who_confirms(call, caller):
    marketer, entries = caller("marketer"), {"entries": ["u1@example.com"]}
    assert marketer("PUT", "lists/Opted out", entries).json()["size"] == 10
    assert marketer("PUT", "lists/Opted out", entries | {"match_on": "id"}).json()["match_on"] == "email"
    assert marketer("POST", "lists/Opted out/freeze", {"query": "id = u1"}).status_code == 422
    assert marketer("POST", "lists/Opted out/remove", entries | {"confirm": 1}).status_code == 403
    assert marketer("DELETE", "lists/Opted out").status_code == 409
    assert call("POST", "lists/Opted out/remove", entries).status_code == 409
    assert call("POST", "lists/Opted out/remove", entries | {"confirm": 1}).json()["size"] == 9


def test_audiences(call):
    made = call("POST", "audiences", {"name": "Oslo", "query": "CITY = Oslo"}).json()
    assert (made["size"], made["text"], made["version"]) == (40, "city = Oslo", 1)
    url, edit = f"audiences/{made['id']}", {"name": "Rome", "query": "city = Rome", "version": 1}
    assert call("PUT", url, edit).json()["size"] == 20
    assert call("PUT", url, edit).status_code == 409
    assert [each["name"] for each in call("GET", "audiences").json()] == ["Rome"]
    assert call("DELETE", url).status_code == 204
    assert call("GET", url).status_code == 404


def test_a_small_export_is_ready_at_once_and_a_large_one_after_its_job(call, run_jobs, monkeypatch):
    small = call("POST", "exports", {"query": "city = Oslo"}).json()
    assert set(column(call("GET", small["files"][0]["url"]))) == OSLO - OPTED_OUT
    monkeypatch.setattr(running, "CELLS_AT_ONCE", 5)
    large = call("POST", "exports", {"query": "city = Oslo", "format": "meta"}).json()
    assert (large["status"], large["files"]) == ("working", [])
    run_jobs()
    [file] = call("GET", f"exports/{large['id']}").json()["files"]
    assert set(column(call("GET", file["url"]))) == hashed(OSLO - OPTED_OUT - NO_EMAIL)
    assert [each["id"] for each in call("GET", f"exports?before={large['id']}").json()] == [small["id"]]


def test_the_documentation_covers_every_route(client, settings):
    manual = (settings.ASSETS / "docs/api.md").read_text()
    for path in client.get("/api/openapi.json").json()["paths"]:
        assert path.removeprefix("/api/datasets/{dataset}") in manual


NAMES = ["a", "a/b", "a/lists", "a%2Fb", "a b", "a%20b", "a~b", "/a/", "Kunden ü?#"]


def test_a_dataset_is_found_by_its_name_escaped_once_and_by_the_sites_links(caller, as_viewer, make_dataset):
    call = caller("admin")
    for size, name in enumerate(NAMES, 1):
        make_dataset({}, [{"id": n} for n in range(size)], name=name)
    for size, name in enumerate(NAMES, 1):
        escaped = quote(name, safe="")
        assert call("POST", f"/api/datasets/{escaped}/count", {"query": None}).json() == {"count": size}
        for url in (f"/d/{escaped}/audiences/new/", reverse("audiences:new", args=[name])):
            assert as_viewer.get(url, {"q": "everyone"}).context["tally"].size == size
        [file] = call("POST", f"/api/datasets/{escaped}/exports", {"query": None}).json()["files"]
        assert (
            len(column(call("GET", file["url"])))
            == len(column(call("POST", f"{file['url']}/current")))
            == size
        )


def test_a_null_character_is_refused_after_a_backslash_too(call):
    statuses = [
        call("POST", "count", {"query": f'city = "{text}"'}).status_code for text in ("\0", "\\\0", "\\u0000")
    ]
    assert statuses == [400, 400, 200]


def test_a_large_freeze_is_left_to_a_job(call, run_jobs, monkeypatch):
    monkeypatch.setattr(list_changes, "FROZEN_AT_ONCE", 5)
    started = call("POST", "lists/Oslo/freeze", {"query": "city = Oslo"})
    assert (started.status_code, started.json()["status"]) == (202, "queued")
    run_jobs()
    assert call("GET", f"freezes/{started.json()['id']}").json()["status"] == "done"
    assert call("POST", "count", {"query": 'list "Oslo"'}).json() == {"count": 40}
