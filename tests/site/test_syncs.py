"""Destinations and syncs through the commands, the pages and the API, against stand-ins."""

import shutil
from datetime import timedelta
from pathlib import Path

import polars as pl
import pytest
from django.core.management import CommandError
from django.db import connection
from django.test import Client
from django.utils import timezone

import meeseeks_core as mc
from audience_site.audiences import consent, saving, splits
from audience_site.connections import hooks, running, tasks
from audience_site.connections.models import Destination, Sync
from audience_site.datasets import lifecycle
from audience_site.datasets.uses import InUse, refuse_if_used
from audience_site.jobs import schedules
from audience_site.jobs.models import Alert
from meeseeks_core.destinations.services import http
from tests.site.exporting import NO_EMAIL, OPTED_OUT, OSLO, hashed, save
from tests.site.exporting import shop as shop
from tests.stand_ins import KEY, SECRET, Klaviyo, Meta, Receiver

ALLOWED = OSLO - OPTED_OUT


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(http, "PAUSES", (0,))


@pytest.fixture
def oslo(shop):
    return save(shop, "Oslo", "city = Oslo")


@pytest.fixture
def connect_to(command):
    def add(service, name):
        command(
            "destination", "add", name, service.kind, *(f"--set={k}={v}" for k, v in service.settings.items())
        )

    return add


@pytest.fixture
def hook(oslo, command, connect_to):
    """The receiver of the sync "crm", which has run once."""
    with Receiver() as receiver:
        connect_to(receiver, "Hook")
        added = command(
            "sync", "add", "crm", "--audience=Oslo", "--to=Hook", "--dataset=people", "--field=email"
        )
        assert "would send 30 of 40" in added and receiver.requests == []
        assert command("sync", "run", "crm").startswith(
            'Added 30, updated 0, removed 0.\nLeft out by "never export"'
        )
        assert receiver.members == ALLOWED
        yield receiver


def go_down(service, down=True):
    service.trouble = lambda request: (503, {}) if down else None


def held_in_ledgers(settings):
    return "".join(pl.read_parquet(each).write_json() for each in settings.HOME.glob("syncs/*/*.parquet"))


def test_a_failed_run_exits_non_zero_alerts_admins_and_is_made_good_later(
    hook, shop, command, as_admin, run_jobs
):
    command("sync", "schedule", "crm", "--every=0 6 * * *")
    shop.open().update({"id": "u40", "city": "Oslo"})
    go_down(hook)
    with pytest.raises(CommandError, match="HTTP 503"):
        command("sync", "run", "crm")
    assert "crm&quot; failed" in as_admin.get("/d/people/syncs/").text
    assert "Nothing is lost" in as_admin.get(Sync.objects.get().get_absolute_url()).text
    go_down(hook, False)
    for minutes, expected in ((0, ALLOWED), (20, ALLOWED | {"u40"})):
        Sync.objects.get().runs.update(finished=timezone.now() - timedelta(minutes=minutes))
        tasks.retry_failed_runs()
        run_jobs()
        assert hook.members == expected
    schedules.settle()
    assert not Alert.objects.exists()


def test_opt_outs_go_by_the_clock_even_if_the_sync_is_paused_and_its_audience_broken(
    hook, shop, oslo, command
):
    db = shop.open()
    command("sync", "pause", "crm")
    db.update_many(
        [
            {"id": "u11", "city": "Rome"},
            {"id": "u12", "email": "new@example.com"},
            {"id": "u41", "city": "Oslo"},
        ]
    )
    db.add_to_list("Opted out", ["u10@example.com", "u12@example.com"])
    tasks.pass_on_opt_outs()
    assert hook.members == ALLOWED - {"u10", "u12"}
    db.drop_field("city")
    db.add_to_list("Opted out", ["u13"])
    for _ in range(2):
        tasks.pass_on_opt_outs()
    assert hook.members == ALLOWED - {"u10", "u12", "u13"}
    assert list(Sync.objects.get().runs.values_list("only_barred", "removed")) == [
        (True, 1),
        (True, 2),
        (False, 0),
    ]


def test_stale_data_or_over_half_leaving_pauses_it_until_forced(hook, shop, oslo, command, monkeypatch):
    shop.open().add_to_list("Opted out", ["u10"])
    saving.save(oslo, mc.as_query("spend in (20, 21, 45)"), None)
    with monkeypatch.context() as patched:
        patched.setattr(running, "STALENESS", [lambda dataset: "Orders are late."])
        with pytest.raises(CommandError, match=r"stale\. Orders are late"):
            command("sync", "run", "crm")
    assert hook.members == ALLOWED - {"u10"}
    with pytest.raises(CommandError, match=r"remove 27 of the 29 .* add --force"):
        command("sync", "run", "crm")
    command("sync", "run", "crm", "--force")
    assert hook.members == {"u20", "u21", "u45"}


def test_an_erasure_tells_destinations_or_says_which_it_has_not(hook, command, as_admin, settings):
    assert 'never sent them: "crm"' in command("erase", "u20", "--dataset=people")
    assert hook.members == ALLOWED - {"u20"}
    go_down(hook)
    assert '"Hook" has not been told' in command("erase", "u21", "--dataset=people")
    assert as_admin.get("/d/people/erase/").text.count("Destinations not told") == 1
    assert "cannot pass on opt-outs" in Alert.objects.get().title and "u21" in held_in_ledgers(settings)
    go_down(hook, False)
    tasks.pass_on_opt_outs()
    assert (hook.members, Alert.objects.count()) == (ALLOWED - {"u20", "u21"}, 0)
    assert "Destinations not told" not in as_admin.get("/d/people/erase/").text
    assert "u21" not in held_in_ledgers(settings) and "u22" in held_in_ledgers(settings)


def test_a_restore_keeps_what_was_sent_since_and_the_means_to_remove_it(
    hook, shop, command, connect_to, tmp_path
):
    command("backup", backup := tmp_path / "backup")
    shop.open().index({"id": "later", "city": "Oslo"})
    command("sync", "run", "crm")
    with Receiver() as other:
        connect_to(other, "Other")
        command("sync", "add", "newer", "--audience=Oslo", "--to=Other")
        command("sync", "run", "newer")
        command("restore", backup, "--replace")
        command("sync", "run", "crm")
        assert hook.members == ALLOWED
        Sync.objects.get(name="crm").dataset.open().add_to_list("Opted out", ["u10"])
        tasks.pass_on_opt_outs()
        assert other.members == ALLOWED - {"u10"} | {"later"}
        command("sync", "delete", "newer")
        assert (other.members, Sync.objects.count()) == (set(), 1)


def test_in_a_home_without_its_ledger_it_waits_and_says_so(hook, command, settings, as_admin):
    shutil.rmtree(settings.HOME / "syncs")
    Destination.objects.update(credentials="")
    with pytest.raises(CommandError, match="not in this home"):
        command("sync", "run", "crm")
    assert "has lost its record" in command("erase", "u20", "--dataset=people")
    assert "Needs its credentials" in as_admin.get("/destinations/").text
    with pytest.raises(CommandError, match="must enter it again"):
        command("sync", "run", "crm", "--force")
    command("destination", "set", "Hook", *(f"--set={key}={value}" for key, value in hook.settings.items()))
    assert command("sync", "run", "crm").startswith("Added 29")


def test_credentials_are_in_no_page_file_or_backup(hook, command, as_admin, as_marketer, tmp_path, caplog):
    from audience_site.privacy.backups import backup

    url = Destination.objects.get().get_absolute_url()
    assert (
        as_marketer.get(url).status_code == as_marketer.post("/destinations/new/webhook/").status_code == 403
    )
    assert "the connection works" in as_admin.post(url, {"name": "Renamed", "test": ""}, follow=True).text
    refused = as_admin.post(url, {"name": "", **hook.settings})
    assert refused.status_code == 422
    pages = [
        as_admin.get(each).text
        for each in (url, "/destinations/", "/audit/", "/metrics", "/d/people/syncs/1/")
    ]
    database = Path(connection.settings_dict["NAME"])
    stored = [each.read_bytes().decode("latin-1") for each in database.parent.glob(f"{database.name}*")]
    everything = "".join([refused.text, *pages, *stored, backup._dump().decode(), caplog.text])
    assert SECRET[6:] not in everything and "t0ken1nTheAddress" not in everything
    assert Destination.objects.get().credentials not in backup._dump().decode()


def test_each_destination_obeys_its_channel_and_an_exclusion_keeps_everyone(shop, oslo, command, connect_to):
    consent.add_rule(None, shop, mc.as_query("spend = 10"), "No email", "email")
    consent.add_rule(None, shop, mc.as_query("spend = 11"), "No ads", "ads")
    with Klaviyo() as mail, Meta() as ads, Meta() as excluded, Receiver() as anything, Receiver() as texts:
        texts.settings["channel"] = "phone"
        for at, service in enumerate((mail, ads, excluded, anything, texts)):
            connect_to(service, f"d{at}")
            more = ["--exclusion"] if service is excluded else []
            command(
                "sync", "add", f"s{at}", "--audience=Oslo", f"--to=d{at}", f"--target={service.target}", *more
            )
            command("sync", "run", f"s{at}")
        tasks.pass_on_opt_outs()
        assert mail.members == {f"{id}@example.com" for id in ALLOWED - NO_EMAIL - {"u10"}}
        assert (ads.members, excluded.members) == (
            hashed(ALLOWED - NO_EMAIL - {"u11"}),
            hashed(OSLO - NO_EMAIL),
        )
        assert (anything.members, texts.members) == (ALLOWED - {"u10", "u11"}, ALLOWED)
        for options, complaint in [
            (["--to=d0", f"--target={mail.target}"], "already keeps that one"),
            (["--to=d0"], r"List ID \(target\) is missing"),
            (["--to=d0", "--target=x", "--exclusion"], "always hashed"),
            (["--to=d3", "--field=cty"], 'Did you mean "city"'),
            (["--to=d3", "--every=daily"], "is no schedule"),
            (["--to=d3", "--after=orders"], "no source of this dataset"),
        ]:
            with pytest.raises(CommandError, match=complaint):
                command("sync", "add", "more", "--audience=Oslo", *options)


def test_a_sync_of_a_split_audience_names_its_group_and_stays_with_it(hook, shop, oslo, command, admin):
    shares = [
        {"name": name, "percent": percent, "holdout": name == "Held"}
        for name, percent in (("A", 40), ("B", 40), ("Held", 20))
    ]
    split = splits.create(admin, oslo, "Test", shares, 5)
    groups = shop.open().split("city = Oslo", {"A": 40, "B": 40, "Held": 20}, seed=5)
    command("sync", "run", "crm")
    assert hook.members == ALLOWED - set(groups["Held"]) != ALLOWED
    command("sync", "delete", "crm")
    for group in ("", "Held"):
        with pytest.raises(CommandError, match="must name one of these groups: A, B"):
            command("sync", "add", "a", "--audience=Oslo", "--to=Hook", f"--group={group}")
    command("sync", "add", "a", "--audience=Oslo", "--to=Hook", "--group=a")
    splits.end(admin, split)
    command("sync", "run", "a")
    assert hook.members == ALLOWED & set(groups["A"])


def test_it_runs_after_its_source_and_tells_who_was_added(hook, shop, command, run_jobs, monkeypatch):
    added = []
    monkeypatch.setattr(hooks.SOURCES, "_entries", [lambda dataset: {"Orders": "source:test"}])
    monkeypatch.setattr(running, "ON_ADDED", [lambda sync, batch_id, ids: added.extend(ids)])
    schedules.keep("source:test", bring_someone, "Orders", {}, dataset=shop.key)
    command("sync", "schedule", "crm", "--after=orders")
    schedules.run_here("source:test")
    schedules.tick()
    run_jobs()
    assert (hook.members, added) == (ALLOWED | {"new"}, ["new"])


def bring_someone(job):
    Sync.objects.get().dataset.open().index({"id": "new", "city": "Oslo"})


def test_what_a_sync_needs_stays_and_its_addresses_go_with_the_dataset(hook, shop, oslo, command, settings):
    for thing in (oslo, shop.open().spec.field("email")):
        with pytest.raises(InUse, match='the sync "crm"'):
            refuse_if_used(shop, thing)
    with pytest.raises(CommandError, match="while syncs use it"):
        command("destination", "delete", "Hook")
    lifecycle.delete(shop, None)
    assert (held_in_ledgers(settings), Sync.objects.count()) == ("", 0)


def test_a_new_sync_offers_fields_in_the_order_of_an_export(hook, oslo, as_marketer):
    new = as_marketer.get(f"{oslo.get_absolute_url()}syncs/to/{Destination.objects.get().pk}/")
    export = as_marketer.get("/d/people/exports/new/")
    assert new.context["fields"][:4] == export.context["fields"][:4]


def test_the_api(oslo, command, admin, marketer, run_jobs):
    def call(user, method, path, body=None):
        return getattr(clients[user], method)(f"/api/{path}", body, content_type="application/json")

    clients = {
        x: Client(headers={"Authorization": f"Bearer {command('token', x.username).strip()}"})
        for x in (admin, marketer)
    }
    with Meta() as ads:
        destination = {"name": "Ads", "kind": "meta", "settings": ads.settings}
        assert call(marketer, "post", "destinations", destination).status_code == 403
        made = call(admin, "post", "destinations", destination)
        assert (
            KEY not in made.text
            and "Shop ads" in call(admin, "post", f"destinations/{made.json()['id']}/test").text
        )
        order = {"name": "Ads", "audience": "Oslo", "destination": "Ads", "target": ads.target}
        assert (
            call(marketer, "post", "datasets/people/syncs", order | {"is_exclusion": True}).status_code == 403
        )
        path = f"datasets/people/syncs/{call(marketer, 'post', 'datasets/people/syncs', order).json()['id']}"
        assert call(marketer, "post", f"{path}/runs").json()["is_running"]
        assert call(marketer, "post", f"{path}/runs").status_code == 422
        run_jobs()
        last = call(marketer, "get", path).json()["last_run"]
        assert (last["outcome"], last["added"], last["left_out"]["unusable"]) == ("done", 25, 5)
        assert call(marketer, "delete", path).status_code == 202
        run_jobs()
        assert (ads.members, call(marketer, "get", path).status_code) == (set(), 404)
