"""Erasure through the library."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import meeseeks_core as mc
from meeseeks_core.storage import keys
from tests.faults.cluster import wait_until
from tests.faults.samples import files_holding, fill

pytestmark = pytest.mark.usefixtures("quick")

SECRETS = ["zelda-0042", "first@secret.example", "second@secret.example", "2025559876", "555-9876", "Hyrule"]
ZELDA = {"id": SECRETS[0], "email": SECRETS[1], "phone": "(202) 555-9876", "plan": "Hyrule"}


def test_no_file_of_a_shard_holds_an_erased_person(start_server, open_store):
    servers = [start_server("--rdbcompression", "no", "--save", "3600 1") for _ in range(2)]
    store = open_store([server.url for server in servers])
    db = fill(store, 100)
    db.index_many([ZELDA | {"interests": ["Hyrule"], "name": "Hyrule"}, {"id": "neighbour", "plan": "gold"}])
    db.update_many([{"id": SECRETS[0], "email": SECRETS[2]}, {"id": "another"}])
    db.add_to_list("opted out", ["FIRST@secret.example"])
    db.add_to_list("staff", [SECRETS[0]])
    db.remove_from_list("staff", [SECRETS[0]])
    db.save_list("no calls", ["+1 202 555-9876"], match_on="phone")
    servers[0].client.set(keys.array("f" * 20, "id:text"), SECRETS[0])  # as a stalled writer leaves it
    for server in servers:
        server.client.save()
    assert all(any(files_holding(server.folder, word) for server in servers) for word in SECRETS)

    report = db.erase(SECRETS[0])
    assert (report.rows, report.lists, report.unreached) == (2, ("opted out", "no calls"), ())
    assert [files_holding(server.folder, *SECRETS) for server in servers] == [[], []]
    assert db.count() == 100

    db.index(ZELDA)
    assert db.holds(['list "opted out"', 'list "no calls"', "list staff"], SECRETS[0]) == [True, True, False]


@pytest.mark.parametrize("outlasts", [False, True])
def test_a_list_that_is_being_frozen_does_not_keep_an_erased_person(start_server, open_store, outlasts):
    server = start_server("--rdbcompression", "no")
    db, erasures = fill(open_store([server.url]), 100), []
    others = db.count()
    db.index(ZELDA)

    def erase_meanwhile(*_):
        if not erasures:
            erasures.append(pool.submit(db.erase, SECRETS[0]))
            wait_until(erasures[0].done if outlasts else lambda: db.count() == others)

    with ThreadPoolExecutor() as pool:
        db.freeze_list("everyone", None, progress=erase_meanwhile)
    assert erasures[0].result().lists == (() if outlasts else ("everyone",))
    assert sum(map(len, db.list_entries("everyone"))) == db.count("list everyone") == others
    assert outlasts or not files_holding(server.folder, SECRETS[0])


def test_other_processes_empty_their_caches_and_a_long_read_does_not_hold_it_up(urls, open_store):
    store, other = open_store(urls[:1]), open_store(urls[:1])
    db, theirs = store.open("people", spec={"plan": "category"}), other.open("people")
    db.index_many([{"id": SECRETS[0], "plan": "Hyrule"}, {"id": "neighbour"}])
    other.catalog.cache.put("anything", "cached", 1)
    with theirs.snapshot() as old:
        wait_until(lambda: store.catalog.shards.home.call("ZCARD", keys.PINS))
        db.erase(SECRETS[0])
        with pytest.raises(mc.SnapshotExpired):
            old.fetch(SECRETS[0])
    assert theirs.count() == 1
    assert other.catalog.cache.get("anything") is None


def test_a_server_that_refuses_to_rewrite_its_files_is_reported(start_server, open_store):
    server = start_server("--rename-command", "BGREWRITEAOF", "")
    db = open_store([server.url]).open("people", spec={})
    db.index({"id": "a"})
    [unreached] = db.erase("a").unreached
    assert server.url in unreached


def test_a_snapshot_from_before_a_restart_forgets_the_person(start_server, open_store):
    server = start_server("--rdbcompression", "no")
    db = open_store([server.url]).open("people", spec={})
    db.index_many([{"id": SECRETS[0]}, {"id": "neighbour"}])
    server.client.save()
    server.kill()
    server.start()
    db.erase(SECRETS[0])
    assert files_holding(server.folder, SECRETS[0]) == []


def test_an_entry_that_matched_only_by_its_text_loses_it_and_still_matches(urls, open_store):
    db = open_store(urls[:1]).open("people", spec={"email": "email", "phone": "phone", "plan": "category"})
    db.index(ZELDA | {"phone": "+1 202 555 9876"})
    db.save_list("by email", ["FIRST@secret.example", "other"])
    db.save_list("by phone", ["tel: 001 (202) 555-9876", "other"])
    assert db.erase(SECRETS[0]).lists == ("by email", "by phone")
    db.index(ZELDA | {"id": "again", "phone": "+12025559876"})
    for name in ("by email", "by phone"):
        assert (list(*db.list_entries(name)), db.count(mc.InList(name, anywhere=True))) == (["other"], 1)


def test_a_restore_leaves_out_those_erased_since_but_not_one_who_came_back_before(urls, open_store, tmp_path):
    db = (store := open_store(urls[:1])).open("people", spec={"email": "email"})
    db.index_many([{"id": "back"}, {"id": "gone", "email": "gone@example.com"}, {"id": "stays"}])
    db.save_list("opted out", ["gone@example.com"], match_on="email")
    db.erase("back")
    db.index({"id": "back"})
    store.back_up(tmp_path / "backup")
    db.erase("gone")
    store.drop_dataset("people")
    store.restore(tmp_path / "backup")
    assert (set(db.ids()), list(*db.list_entries("opted out"))) == ({"back", "stays"}, [])
    db.index({"id": "gone", "email": "gone@example.com"})
    assert db.count('list "opted out"') == 1


def test_an_opt_out_by_phone_with_no_profile_outlasts_an_erasure_and_a_restore(urls, open_store, tmp_path):
    db = (store := open_store(urls[:1])).open("people", spec={"phone": "phone"}, country="DE")
    db.save_list("no calls", ["0151 12345678"], match_on="phone")
    store.back_up(tmp_path / "backup")
    db.erase("0151 12345678", traces=["+4915112345678"])
    for _ in range(2):
        db.index({"id": "new", "phone": "+49 151 12345678"})
        assert (list(*db.list_entries("no calls")), db.count('list "no calls"')) == ([], 1)
        store.restore(tmp_path / "backup", overwrite=True)
