import re
import time
from datetime import UTC, datetime

import polars as pl
import pytest
from django.core.management import CommandError

import meeseeks_core as mc
from audience_site.audiences import resolve
from audience_site.audiences.rules import suppressed
from audience_site.campaigns import results
from audience_site.datasets.models import Dataset
from audience_site.demo import loader, people

DAY = 86_400
FICTIONAL = (
    r"\+1\d{3}55501\d\d|\+44(2079460|7700900|1(17|31|61)4960)\d{3}|\+49(3023125|8999998|4066969)\d{3}"
    r"|\+33(19900|46571|63998)\d{4}|\+61(25550|37010)\d{4}|\+46(8465004|3139006)\d\d"
)


def invented(count, born=1_800_000_000):
    return pl.concat(batch.profiles() for batch in people.batches(count, born))


def test_the_same_seed_gives_the_same_people():
    assert invented(500).equals(invented(500))


def test_nobody_can_be_reached_and_nobody_is_doubled_across_batches(monkeypatch):
    monkeypatch.setattr(people, "BATCH", 1_500)
    everyone = invented(4_000)
    emails, phones = everyone["email"].drop_nulls(), everyone["phone"].drop_nulls()
    assert everyone["id"].n_unique() == 4_000
    assert emails.is_unique().all() and phones.is_unique().all() and len(phones) > 1_000
    assert emails.str.contains(r"^[a-z.]+\d+@(mail\.)?example\.(com|org|net)$").all()
    assert all(re.fullmatch(FICTIONAL, phone) for phone in phones)
    assert mc.international(phones, "US").equals(phones)


def test_the_demo_uses_every_kind_and_its_first_audience_is_the_headline_question(command):
    command("demo", "--profiles", 5_000)
    demo = Dataset.objects.named("demo")
    db = demo.open()
    assert db.count() == 5_000
    assert {field.kind for field in db.spec.fields} == set(mc.KINDS)
    assert all(db.count(resolve.expand(demo, each.query)) for each in demo.audiences.all())
    assert db.count(suppressed(demo)) == db.count('list "Opted out" or `accepts marketing` = no') > 0
    assert "Golf" in [each.value for each in db.distinctive("plan = platinum", ["interests"])]

    with db.snapshot() as snapshot:
        report = results.report(snapshot, demo.experiments.get())
    assert report.is_final and report.has_values
    assert [each.verdict for each in report.rivals] == ["win"]

    today = datetime.now(UTC).date()
    expected = {
        row["id"]
        for frame in db.rows("gender = male and age = 18-24", ["keywords"])
        for row in frame.to_dicts()
        for event in row["keywords"] or []
        if event["value"].startswith("iPhone 6S") and (today - event["time"].date()).days < 14
    }
    assert set(db.ids(demo.audiences.latest("changed").query)) == expected != set()


def test_the_shop_has_orders_of_several_lines_refunds_and_abandoned_carts():
    db = loader.load_demo(1_000).open()
    lines = pl.concat(db.rows(None, ["orders"])).explode("orders").unnest("orders").drop_nulls("time")
    assert lines["key"].n_unique() < 0.8 * len(lines) and (lines["amount"] < 0).any()
    assert set(lines["channel"]) == {"web", "app", "store"}
    assert db.count("orders where (channel = app) within 20 days and carts is not set") == 0
    assert db.count("carts is set and not orders is set within 30 days") > 50
    assert db.count("home within 60 km of (52.52, 13.4)") == db.count("city = Berlin and home is set") > 0


def test_loading_again_replaces_the_people_and_keeps_the_audiences():
    audiences = list(loader.load_demo(600).audiences.all())
    demo = loader.load_demo(200)
    assert demo.open().count() == 200
    assert list(demo.audiences.all()) == audiences


def test_loading_again_follows_renamed_fields_and_lists():
    db = loader.load_demo(300).open()
    db.change_field("plan", name="tier")
    db.rename_list("Opted out", "No mail")
    loader.load_demo(400)
    assert db.count("tier is set") > 300
    assert not db.spec.find("plan")
    assert "Opted out" not in [each.name for each in db.lists]


def test_a_demo_whose_orders_have_no_properties_is_renewed_and_gains_them_when_loaded_again():
    demo = loader.load_demo(300)
    db = demo.open()
    db.change_field("orders", properties={})
    db.drop_field("views")
    loader.renew(demo, int(time.time()) + 30 * DAY)
    assert db.count("last(orders) in the next 31 days") > 10
    loader.load_demo(300)
    assert db.count("orders where (channel = app) and views is set") > 0


def test_the_demo_never_replaces_real_data(make_dataset, command):
    own = make_dataset({"plan": "category"}, [{"id": "a", "plan": "gold"}], name="demo")
    with pytest.raises(CommandError, match="is not a demo"):
        command("demo", "--profiles", 10)
    with pytest.raises(CommandError, match="at least one"):
        command("demo", "--profiles", 0, "--dataset", "other")
    loader.renew(own, int(time.time()) + 30 * DAY)
    assert list(own.open().ids()) == ["a"]


def test_events_stay_recent_through_a_rename_and_the_deleted_stay_deleted(monkeypatch):
    now = int(time.time())
    with monkeypatch.context() as patch:
        patch.setattr(loader, "now", lambda: now - 30 * DAY)
        demo = loader.load_demo(2_000)
    db = demo.open()
    db.change_field("keywords", name="searches")
    db.unindex_many(db.sample(None, 500))
    assert db.count("searches is set within 14 days") == 0

    loader.renew(demo, now)
    assert 500 < db.count("searches is set within 14 days") < 1_000
    assert db.count("orders is set within 14 days") > 50
    assert db.count() == 1_500
    with db.snapshot() as before:
        loader.renew(demo, now + 60)
    with db.snapshot() as after:
        assert after.version == before.version


def test_the_first_page_offers_the_demo_and_makes_it_when_it_is_missing(as_admin, run_jobs, monkeypatch):
    monkeypatch.setattr(loader, "PROFILES", 300)
    page = as_admin.get("/").text
    assert "Explore the demo" in page and "Import your file" in page
    as_admin.post("/demo/")
    run_jobs()
    assert as_admin.get("/demo/").url == "/d/demo/audiences/"
    assert "300 invented" in as_admin.get("/").text
