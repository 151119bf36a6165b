"""A "never export" rule applies to everything, or to one channel."""

import json

import pytest
from django.test import Client
from django.urls import reverse

import meeseeks_core as mc
from audience_site.audiences import consent, rules
from audience_site.datasets.models import Dataset
from audience_site.exports.models import Export
from tests.site.exporting import column, hashed

EVERYONE = {"all", "email", "phone", "ads", "none"}


@pytest.fixture
def shop(make_dataset):
    """Each person's ID is what they refuse."""
    people = [{"id": id, "refuses": id, "email": f"{id}@example.com"} for id in EVERYONE]
    dataset = make_dataset({"refuses": "category", "email": "email"}, people)
    for refused, channel in {"all": "", "email": "email", "phone": "phone", "ads": "ads"}.items():
        consent.add_rule(None, dataset, mc.field("refuses").any_of(refused), "No consent", channel)
    return dataset


def left_out(dataset, channel):
    return set(dataset.open().ids(rules.suppressed(dataset, channel)))


def test_a_sample_obeys_every_channel_unless_it_names_its_own(shop, command, marketer):
    assert column(command("sample", "everyone", "-k", 9)) == ["none"]
    assert set(column(command("sample", "everyone", "-k", 9, "--channel=email"))) == {"none", "phone", "ads"}
    api = Client(headers={"Authorization": f"Bearer {command('token', 'marketer').strip()}"})

    def sample(channel):
        body = {"query": "everyone", "k": 9, "channel": channel}
        return api.post("/api/datasets/people/sample", body, content_type="application/json").json()

    assert set(sample("phone")["ids"]) == {"none", "email", "ads"}
    assert "must be one of: email, phone, ads" in sample("post")["detail"]


def test_an_ad_file_and_the_exclusion_file_go_by_the_rules_for_ads(shop, as_admin):
    def downloaded():
        return set(column(as_admin.get(f"{Export.objects.first().get_absolute_url()}files/0/")))

    order = {"definition": json.dumps(mc.everyone().to_json()), "format": "meta", "channel": "email"}
    as_admin.post("/d/people/exports/create/", order)
    assert downloaded() == hashed({"none", "email", "phone"})
    as_admin.post(reverse("exports:exclusion", args=["people"]), {"format": "meta"})
    assert downloaded() == hashed({"all", "ads"})


def test_a_rule_wanted_on_a_second_channel_applies_to_everything(shop):
    for channel in ("email", "phone"):
        consent.add_rule(None, shop, mc.field("refuses").any_of("email"), "Again", channel)
    assert (shop.never_export.count(), left_out(shop, "ads")) == (4, {"all", "ads", "email"})


def test_a_restore_keeps_later_refusals_on_their_own_channels(shop, command, tmp_path):
    command("backup", path := tmp_path / "backup")
    shop.open().update_many([{"id": "none", "refuses": "ads"}, {"id": "email", "refuses": "all"}])
    command("restore", path, "--replace")
    shop = Dataset.objects.named("people")
    assert left_out(shop, "ads") == {"all", "ads", "none", "email"}
    assert left_out(shop, "phone") == {"all", "phone", "email"}


def test_a_refusal_on_an_order_outlasts_the_order(make_dataset, command, tmp_path):
    def load(*rows):
        lines = (f"{who},{who}1,2026-01-02,5,{answer}" for who, answer in rows)
        (path := tmp_path / "orders.csv").write_text(
            "\n".join(["who,Order,Date,Total,Accepts Marketing", *lines])
        )
        events = "orders:key=Order,time=Date,amount=Total,properties=Accepts Marketing"
        command("import", path, "--dataset", "people", "--id", "who", "--events", events, "--consent-rules")

    dataset = make_dataset({})
    load(("a", "no"), ("b", "yes"), ("c", "yes"), ("d", "yes"))
    load(("a", "yes"), ("b", "no"))
    load(("b", "yes"))
    command("backup", tmp_path / "backup")
    command("restore", tmp_path / "backup", "--replace")
    dataset = Dataset.objects.named("people")
    order = {"key": "1", "time": "2026-01-02", "amount": 5}
    for answer in ("No", "yes"):
        dataset.open().update({"id": "c", "orders": [order | {"Accepts Marketing": answer}]})
    in_one_write = [("e", "no"), ("e", "yes"), ("f", "yes"), ("f", None)]
    dataset.open().update_many(
        [{"id": who, "orders": [order | {"Accepts Marketing": answer}]} for who, answer in in_one_write]
    )
    assert dataset.open().count("orders where (`Accepts Marketing` = no)") == 0
    assert (left_out(dataset, ""), dataset.never_export.count()) == ({"a", "b", "c", "e"}, 1)
