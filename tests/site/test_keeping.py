import json
from pathlib import Path
from zipfile import ZipFile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError
from django.db import connection

import meeseeks_core as mc
from audience_site.accounts import audit
from audience_site.accounts.models import AuditEntry, User
from audience_site.api.models import Token
from audience_site.audiences import resolve, rules, saving, splits, suppression
from audience_site.audiences.models import Audience
from audience_site.campaigns import experiments, priorities, sends
from audience_site.campaigns.models import Experiment
from audience_site.datasets.models import Dataset
from audience_site.exports.models import Export
from audience_site.imports.feed.feeds import open_feed
from audience_site.imports.models import Import
from audience_site.jobs.models import WORKER_DIED, Job
from audience_site.platform import engine
from audience_site.platform.engine import store
from audience_site.platform.models import Shard
from audience_site.privacy import erasing, tasks
from audience_site.privacy.backups import backup
from audience_site.privacy.models import Erasure
from tests.core.test_feed import add, update
from tests.faults import make_fixtures, timings
from tests.faults.samples import files_holding
from tests.site_fixtures import PASSWORD

ID, EMAIL = "zelda0042", "zelda@secret.example"
CACHES_SECONDS = erasing.CACHES_SECONDS  # before the `site` fixture takes the wait away


@pytest.fixture(autouse=True)
def short_periods(monkeypatch):
    timings.shorten(monkeypatch.setattr, slack=10)


@pytest.fixture
def people(make_dataset):
    profiles = [{"id": f"u{n}", "city": ("Oslo", "Rome")[n % 2]} for n in range(20)]
    return make_dataset({"city": "category", "email": "email"}, [*profiles, {"id": ID, "email": EMAIL}])


def save(dataset, name, text, user=None):
    return saving.save(Audience(dataset=dataset, name=name), mc.Query.parse(text), user)


def size(name):
    audience = Audience.objects.get(name=name)
    return audience.dataset.open().count(resolve.expand(audience.dataset, audience.query))


def change_shards(client, action, shard=""):
    return client.post("/shards/change/", {"action": action, "shard": shard}, follow=True).text


def test_a_backup_restores_the_site_without_its_shards_sign_ins_or_jobs(
    people, as_admin, marketer, command, urls, tmp_path
):
    people.open().save_list("staff", ["u0"])
    save(people, "Oslo", "city = Oslo and not list staff", marketer)
    save(people, "Elsewhere", 'not audience "Oslo"')
    command("shards", "add", urls[2])
    command("token", "admin")
    change_shards(as_admin, "rebalance")
    sample = command("sample", 'audience "Elsewhere"', "-k", 5, "--seed", 1)
    command("backup", path := tmp_path / "backup")
    with ZipFile(path) as archive:
        text = b"".join(map(archive.read, archive.namelist())).decode(errors="replace")
    assert not [
        each for each in (".sock", Token.objects.get().digest, as_admin.session.session_key) if each in text
    ]

    with pytest.raises(CommandError, match="add --replace"):
        command("restore", path)
    User.objects.create_user("later", PASSWORD)
    Audience.objects.filter(name="Elsewhere").delete()
    people.open().drop_list("staff")
    command("restore", path, "--replace")

    assert [size("Oslo"), size("Elsewhere"), Audience.objects.get(name="Oslo").owner] == [9, 12, marketer]
    assert command("sample", 'audience "Elsewhere"', "-k", 5, "--seed", 1) == sample
    assert sorted(map(str, User.objects.all())) == ["admin", "marketer"]
    assert (Token.objects.count(), Shard.objects.count(), Job.objects.get().status) == (0, 3, "failed")
    assert as_admin.get("/shards/").status_code == 302
    assert as_admin.login(username="admin", password=PASSWORD)
    assert save(Dataset.objects.named("people"), "New", "everyone").pk > Audience.objects.get(name="Oslo").pk


def test_the_site_in_an_archive_of_format_1_opens(command):
    command("restore", make_fixtures.ARCHIVE)
    assert size("Gold") == int(command("count", "plan = gold and not list staff")) > 0
    assert User.objects.get().is_admin


def test_a_file_that_is_no_backup_changes_nothing(people, admin, command, tmp_path):
    (tmp_path / "people.csv").write_text("id\n1\n")
    with pytest.raises(CommandError, match="is not a Meeseeks backup"):
        command("restore", tmp_path / "people.csv", "--replace")
    assert (people.open().count(), User.objects.count()) == (21, 1)


def test_an_erased_person_is_in_no_file(people, as_admin, command, run_jobs, settings, shared_servers, admin):
    db, queue = people.open(), shared_servers[3].client
    upload = f"id,city\n{ID},Hyrule\nu1,Rome\n,{EMAIL}\n".encode()
    for name in (f"about {ID}.csv", "never applied.csv"):
        as_admin.post("/imports/new/", {"file": SimpleUploadedFile(name, upload), "dataset": "people"})
    (settings.HOME.parent / "more.csv").write_bytes(upload)
    command("import", settings.HOME.parent / "more.csv", "--dataset", "people")
    db.save_list("opted out", [EMAIL], match_on="email")
    db.save_list(f"Referred by {EMAIL}", ["u1"])
    save(people, f"All but {EMAIL}", f"not id in ({ID}, u1)")
    definition = json.dumps(mc.Query.parse(f"id = {ID} or city = Oslo").to_json())
    as_admin.post("/d/people/exports/create/", {"definition": definition})
    run_jobs()
    queue.rpush("meeseeks:feed:people", json.dumps({"op": "update", "profile": {"id": ID, "unknown": 1}}))
    with open_feed(people) as feed:
        assert feed.apply_batch() == feed.status().dead_letters == 1
    audit.record(admin, "looked up", EMAIL.upper(), ids=[ID])
    Job.objects.create(title="Import", status="failed", error=f'Profile 1 ("{ID}") cannot be stored.')
    folders = [settings.HOME, shared_servers[3].folder, Path(connection.settings_dict["NAME"]).parent]
    assert Export.objects.get().status == "ready"
    assert all(files_holding(folder, ID) for folder in folders)

    as_admin.post("/d/people/erase/", {"id": ID})
    assert db.count() == 20
    run_jobs()
    page = as_admin.get("/d/people/erase/").text
    assert all(words in page for words in ("Done", "Earlier backups", "Stored exports deleted: 1"))
    folders += [server.folder for server in shared_servers[:2]]
    assert [path for folder in folders for path in files_holding(folder, ID, EMAIL)] == []

    db.index({"id": ID, "email": EMAIL})
    assert (db.count('list "opted out"'), size("All but [erased]")) == (1, 19)
    assert all(as_admin.get(each.get_absolute_url()).status_code == 200 for each in Import.objects.all())


def test_an_erasure_whose_worker_died_resumes(people, as_admin, run_jobs):
    people.open().save_list("opted out", [EMAIL], match_on="email")
    as_admin.post("/d/people/erase/", {"id": ID})
    people.open().compact()
    Job.objects.update(status="failed", error=WORKER_DIED)
    assert "Finish it" in as_admin.get("/d/people/erase/").text
    tasks.resume_interrupted_work()
    run_jobs()
    assert Erasure.objects.get().finished
    assert list(*people.open().list_entries("opted out")) == []


def test_erasing_a_short_or_unknown_id_harms_nothing_else(people, command, as_admin):
    save(people, "Tier 1", "city = 1 or city = Oslo")
    assert "Nobody in the dataset had this ID" in command("erase", "1", "--dataset", "people")
    assert (size("Tier 1"), people.open().count(), people.open().lists) == (10, 21, ())
    assert "Give the ID" in as_admin.post("/d/people/erase/", {"id": " "}).text
    page = as_admin.get("/d/people/erase/").text
    assert "Nobody found" in page and "Done" not in page


def test_erasing_a_number_changes_only_what_has_it_as_an_id(make_dataset, command, admin):
    profiles = [{"id": "12", "age": 30}, {"id": "13", "age": 12}]
    people, _ = make_dataset({"age": "number"}, profiles), make_dataset({}, name="other")
    save(people, "Last 12 months", "age = 12")
    save(people, "Chosen", "id in (12, 13)")
    audit.record(admin, "saved audience", "last 12 months", dataset="people")
    audit.record(admin, "exported", "id = 12 and age = 12", dataset="other")
    audit.record(admin, "exported", "id = 12 and age = 12", dataset="people")
    command("erase", "12", "--dataset", "people")
    subjects = AuditEntry.objects.filter(user=admin).values_list("subject", flat=True)
    assert list(subjects) == ["id = [erased] and age = 12", "id = 12 and age = 12", "last 12 months"]
    assert (size("Last 12 months"), size("Chosen")) == (1, 1)
    assert "12" not in Audience.objects.get(name="Chosen").query.children[0].test.values


def test_a_phone_goes_however_it_is_written_and_the_backlog_brings_nobody_back(
    make_dataset, command, as_admin, run_jobs, settings, shared_servers
):
    spec = {"email": "email", "phone": "phone"}
    profiles = [{"id": ID, "email": EMAIL, "phone": "+49 151 12345678"}, {"id": "b"}]
    people = make_dataset(spec, profiles, country="DE")
    db, query = people.open(), 'not phone = "0151/1234-5678"'
    db.save_list("opted out", [])
    save(people, "Others", query)
    as_admin.post("/d/people/exports/create/", {"definition": json.dumps(mc.Query.parse(query).to_json())})
    run_jobs()
    messages = [update("x", fone="(0151) 1234-5678"), update(ID, email=EMAIL), add("opted out", ID, "b")]
    shared_servers[3].client.rpush("meeseeks:feed:people", *map(json.dumps, messages))
    assert Export.objects.get().status == "ready"

    assert "gone from the shards" in command("erase", "0049 151 12345678", "--dataset", "people")
    with open_feed(people) as feed:
        assert (feed.apply_batch(), list(db.ids()), feed.status().dead_letters) == (0, ["b"], 1)
    folders = [settings.HOME, Path(connection.settings_dict["NAME"]).parent]
    folders += [shared_servers[number].folder for number in (0, 1, 3)]
    assert [path for each in folders for path in files_holding(each, ID, "1234-5678", "12345678")] == []
    db.index(profiles[0])
    assert (db.count('list "opted out"'), size("Others")) == (2, 1)


def test_someone_whose_erasure_has_to_wait_is_not_exported_meanwhile(people, command):
    erasing.request(people, ID, None)
    assert people.open().count() == 21
    assert ID not in command("sample", "everyone", "-k", 21)


def test_an_erasure_reaches_a_previous_list_and_a_report_that_was_never_shown(people, as_admin, command):
    db = people.open()
    db.save_list("staff", [ID, "u1"])
    db.save_list("staff", ["u2"], keep_previous=True)
    as_admin.post(
        "/d/people/lists/new/", {"name": "new", "pasted": "u1\nold@secret.example", "match_on": "id"}
    )
    assert "old@secret.example" in str(as_admin.session["list_report"])
    command("erase", ID, "--dataset", "people", "--also", "old@secret.example")
    db.put_back_list("staff")
    assert (list(*db.list_entries("staff")), "list_report" in as_admin.session) == (["u1"], False)


def test_a_shared_address_names_no_one_person_and_stays_with_the_other(make_dataset, command):
    db = make_dataset({"email": "email"}, [{"id": each, "email": EMAIL} for each in "ab"]).open()
    db.save_list("members", [EMAIL], match_on="email")
    with pytest.raises(CommandError, match="by its ID: a, b"):
        command("erase", EMAIL, "--dataset", "people")
    command("erase", "a", "--dataset", "people")
    assert (list(db.ids()), list(*db.list_entries("members"))) == (["b"], [EMAIL])


def test_a_restore_keeps_later_opt_outs_erasures_and_bans(
    people, command, admin, marketer, tmp_path, settings
):
    db = people.open()
    db.save_list("opted out", ["u0"])
    suppression.mark(None, people, db.lists[0])
    suppression.mark(None, people, save(people, "No consent", "city = Nowhere"), confirmed=True)
    save(people, f"All but {EMAIL}", f"not id = {ID}")
    command("backup", path := tmp_path / "backup")

    db.add_to_list("opted out", ["u1", "not here yet"])
    db.save_list("complaints", ["u2"])
    suppression.mark(None, people, db.lists[1])
    db.update({"id": "u3", "city": "Nowhere"})
    db.unindex("u19")
    command("erase", ID, "--dataset", "people")
    User.objects.filter(pk=marketer.pk).update(is_active=False)
    password = command("password", "admin").strip()
    command("restore", path, "--replace")

    people = Dataset.objects.named("people")
    db.index({"id": "not here yet"})
    assert set(db.ids(rules.suppressed(people))) == {"u0", "u1", "u2", "u3", "not here yet"}
    assert list(db.ids('list "Left out before the restore"')) == ["u3"]
    assert (db.fetch(ID), db.fetch("u3")["city"], db.fetch("u19")["id"]) == (None, "Rome", "u19")
    assert files_holding(Path(connection.settings_dict["NAME"]).parent, ID, EMAIL) == []
    assert User.objects.named("admin").check_password(password)
    assert not User.objects.named("marketer").is_active
    db.index({"id": ID})
    assert size("All but [erased]") == db.count() - 1


def test_a_restore_keeps_later_holdouts_and_sends(people, command, admin, tmp_path, run_jobs):
    def sample(query):
        return set(command("sample", query, "-k", 99).split()) - {"id"}

    db, oslo = people.open(), save(people, "Oslo", "city = Oslo")
    command("backup", path := tmp_path / "backup")
    db.update_many({"id": f"u{n}", "city": "Oslo"} for n in range(1, 11, 2))
    shares = [{"name": name, "percent": 50, "holdout": name == "Held"} for name in ("Mail", "Held")]
    [held] = splits.create(admin, oslo, "Spring", shares, 1).held_shares
    everywhere = experiments.start_global_holdout(admin, people, 10).control.people
    run_jobs()
    sends.set_cap(admin, people, 1, 7)
    db.record(mc.SENDS, f"id = {ID}")
    entrants, held = set(db.ids("city = Oslo")), set(db.ids(held))
    allowed = set(db.ids(~everywhere)) - {ID} - (entrants & held)
    entered = {each.name: db.count(mc.InLog(each.log)) for each in Experiment.objects.all()}

    for _ in range(2):
        command("restore", path, "--replace")
        assert sample('audience "Oslo" or not audience "Oslo"') == allowed
        assert {each.name: db.count(mc.InLog(each.log)) for each in Experiment.objects.all()} == entered
    assert (entrants - set(db.ids("city = Oslo"))) & held  # some are known only from the log


def test_an_erasure_takes_the_keys_and_properties_of_events(make_dataset, command, settings, shared_servers):
    def order(key, coupon):
        return [{"key": key, "time": "2026-01-31T09:30:00Z", "value": "hat", "amount": 5, "coupon": coupon}]

    secrets = ["order-of-zelda", "coupon-of-zelda", "earlier-coupon"]
    db = make_dataset(
        {"orders": {"kind": "events", "properties": {"coupon": "category"}}, "n": "number"}
    ).open()
    others = [{"id": f"u{n}", "orders": order(f"o{n}", "spring")} for n in range(300)]
    db.index_many([*others, {"id": ID, "orders": order(secrets[0], secrets[2])}])
    db.update_many([{"id": each["id"], "orders": order("new", "fall")} for each in others])  # a patch
    db.update({"id": ID, "orders": order(secrets[0], secrets[1])})
    folders = [settings.HOME, *(server.folder for server in shared_servers[:2])]
    assert all(any(files_holding(folder, each) for folder in folders) for each in secrets)
    command("erase", ID, "--dataset", "people")
    assert [path for folder in folders for path in files_holding(folder, ID, *secrets)] == []
    assert db.count("orders where (coupon in (spring, fall)) at least 2 times") == db.count() == 300


def test_an_erasure_clears_the_clauses_that_mention_the_person_and_moves_nobody(
    make_dataset, command, settings, shared_servers
):
    def person(id, *referrers):
        orders = [{"key": each, "time": "2026-01-31", "amount": 5, "referrer": each} for each in referrers]
        return {"id": id, "orders": orders}

    spec = {"email": "email", "orders": {"kind": "events", "properties": {"referrer": "category"}}}
    people = [{"id": ID, "email": EMAIL}, person("hers", EMAIL), person("his", "bob"), person("none")]
    db = (dataset := make_dataset(spec, people)).open()
    referred = f'orders where (referrer in ("{EMAIL}", ann))'
    db.add_fields({"referrals": {"kind": "computed", "as": f"count({referred})"}})
    queries = [
        *(referred, f"not {referred}", f'orders where (referrer != "{EMAIL}")', f"total({referred}) < 1"),
        *("referrals = 0", "top 1 by referrals", f"top 1 by total(orders) among ({referred})"),
        *(f"sequence ({referred}) then not (orders = hat)", f'commonest(orders, referrer) = "{EMAIL}"'),
    ]
    before = [set(db.ids(each)) - {ID} for each in queries]
    audiences = [save(dataset, f"A{number}", text) for number, text in enumerate(queries)]
    command("erase", ID, "--dataset", "people")
    assert [set(db.ids(resolve.expand(dataset, each.reference))) for each in audiences] == before
    assert EMAIL not in db.spec.field("referrals").formula
    assert files_holding(settings.HOME, EMAIL) == []
    assert not [each for each in Erasure.objects.get().unreached if each.startswith("A condition")]
    db.update(person("later", "ann"))
    assert set(db.ids(resolve.expand(dataset, audiences[0].reference))) == {"hers", "later"}

    query = f"--query=SELECT * FROM people WHERE email != '{EMAIL}'"
    command("source", "add", "Shop", "sqlite:///shop.db", query, "--dataset=people")
    assert 'the source "Shop" mentions the person' in command("erase", EMAIL, "--dataset", "people")


def test_an_erasure_reaches_the_names_of_experiments_and_priority_groups(people, admin, command):
    shares = [{"name": name, "percent": 50, "holdout": False} for name in "AB"]
    splits.create(admin, save(people, "All", "everyone"), f"For {EMAIL}", shares, 1)
    priorities.create(admin, people, f"For {EMAIL}")
    command("erase", ID, "--dataset", "people")
    assert [people.experiments.get().name, people.priorities.get().name] == ["For [erased]"] * 2


def test_a_restore_goes_ahead_when_the_present_opt_outs_are_lost(people, command, tmp_path, site_servers):
    people.open().save_list("opted out", ["u0"])
    suppression.mark(None, people, people.open().lists[0])
    command("backup", path := tmp_path / "backup")
    for server in site_servers:
        for key in server.client.keys("meeseeks:{[0-9a-f]*"):
            server.client.delete(key)
    engine.open_store.cache_clear()
    assert "Repeat those made since" in " ".join(backup.restore(path, True, lambda done, total: None))
    assert list(people.open().ids(rules.suppressed(people))) == ["u0"]


def test_a_shard_is_drained_and_removed_from_the_page(people, as_admin, run_jobs):
    [other] = [status for status in store().shards() if not status.home]
    assert "Waiting to start" in change_shards(as_admin, "drain", other.id)
    assert "still under way" in change_shards(as_admin, "rebalance")
    Job.objects.update(status="failed", error=WORKER_DIED)
    tasks.resume_interrupted_work()
    run_jobs()
    assert "Drained" in as_admin.get("/shards/").text
    assert "Drained" not in change_shards(as_admin, "undrain", other.id)
    change_shards(as_admin, "remove", other.id)
    run_jobs()
    assert "It can be shut down" in as_admin.get("/shards/").text
    assert (len(Shard.objects.urls()), [status.profiles for status in store().shards()]) == (1, [21])


def test_the_shards_command_changes_an_address(people, command, urls):
    command("shards", "move", urls[1], alias := f"{urls[1]}?socket_timeout=3")
    assert command("shards").split() == [urls[0], alias]
    assert alias in command("shards", "status")
    with pytest.raises(CommandError, match="is blank"):
        command("shards", "move", alias, urls[2])
    command("shards", "rebalance")
    assert command("count", "everyone") == "21\n"


def test_check_fails_on_damage_and_says_where(people, command, site_servers):
    assert "No damage" in command("check_data")
    for server in site_servers:
        for key in server.client.keys("*:id:hash"):
            server.client.setrange(key, 3, b"flipped")
    with pytest.raises(CommandError, match=r'(?s)Problems found: 1.*"people".*id:hash'):
        command("check_data")


def test_an_idle_process_has_emptied_its_cache_when_an_erasure_reports_done(people, command, monkeypatch):
    monkeypatch.setattr(erasing, "CACHES_SECONDS", CACHES_SECONDS)
    idle = engine.open_store.__wrapped__(Shard.objects.urls(), pid=0)  # as another web process has
    idle.open("people").fetch(ID)
    idle.catalog.cache.put("read earlier", EMAIL, 1)
    command("erase", ID, "--dataset", "people")
    assert idle.catalog.cache.get("read earlier") is None


def test_the_next_backup_removes_the_draft_of_one_that_was_killed_but_not_of_one_under_way(
    people, command, tmp_path
):
    (folder := tmp_path / "backups").mkdir()
    with mc.whole_file(folder / "slow.zip") as slow:
        (folder / ".meeseeks-killed.partial").write_text(EMAIL)
        command("backup", folder / "next.zip")
        slow.write(b"whole")
    assert sorted(path.name for path in folder.iterdir()) == ["next.zip", "slow.zip"]
