"""A "never export" rule applies to everything, or to one channel."""

import json

import pytest
from django.test import Client
from django.urls import reverse

import meeseeks_core as mc
from audience_site.audiences import consent, rules, saving, suppression, tasks
from audience_site.audiences.models import Audience
from audience_site.datasets.models import Dataset
from audience_site.exports.models import Export
from tests.site.exporting import column, hashed
from tests.stand_ins import Meta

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
        command("import", path, "--dataset", "people", "--id", "who", "--events", events)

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


@pytest.fixture
def load(command, tmp_path):
    def load(text, *options):
        (path := tmp_path / "people.csv").write_text(text)
        return command("import", path, "--dataset", "people", *options)

    return load


@pytest.fixture
def out(command):
    return lambda *options: set(column(command("sample", "everyone", "-k", 9, *options)))


def test_a_consent_column_gets_its_rule_once_however_late_it_shows_itself(load, out, command):
    load("id,Accepts Email\na,\nb,\n", "--kind", "Accepts Email=category")
    load("id,Accepts Email\na,no\nb,yes\n")
    assert (out(), out("--channel=phone")) == ({"b"}, {"a", "b"})
    suppression.lift(None, Dataset.objects.get().never_export.get(), "")
    command("spec", "change", "Accepts Email", "--name=Newsletter", "--apply")
    load("id,Newsletter\na,no\nb,yes\n")
    assert out() == {"a", "b"}


def test_a_rule_on_a_field_does_not_stand_in_for_a_property_of_that_name(load, out):
    load("id,Accepts Marketing\na,no\nb,yes\n")
    orders = "id,Date,Total,Accepts Marketing\nb,2026-01-02,5,yes\nguest,2026-01-02,5,no\n"
    load(orders, "--id=id", "--events", "orders:time=Date,amount=Total,properties=Accepts Marketing")
    assert out() == {"b"}


def test_refusals_stay_in_when_their_import_dies_after_its_commit(load, out, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("audience_site.imports.running._keep", lambda *_: 1 / 0)
        load("id,Accepts SMS\na,no\nb,yes\n")
    assert (out(), out("--channel=email")) == ({"b"}, {"a", "b"})
    assert not (dataset := Dataset.objects.named("people")).never_export.exists()
    tasks.keep_new_refusals()
    assert (left_out(dataset, "phone"), out()) == ({"a"}, {"b"})


@pytest.fixture
def mailed(make_dataset):
    properties = {"consent": "category", "opt in": "number"}
    return make_dataset({"emails": {"kind": "events", "properties": properties}}, [{"id": "quiet"}])


def save(dataset, name, query):
    audience = dataset.audiences.filter(name=name).first() or Audience(dataset=dataset, name=name)
    return saving.save(audience, mc.as_query(query), None)


def briefly_has(dataset, who, **event):
    dataset.open().update({"id": who, "emails": [{"time": "2026-01-02", "value": "open"} | event]})
    dataset.open().update({"id": who, "emails": None})


@pytest.mark.parametrize(
    ("query", "event", "lasts"),
    [
        ("emails = unsubscribe", {"value": "Unsubscribe"}, True),
        ("emails contains unsub", {"value": "unsubscribed"}, True),
        ("emails where (consent != yes)", {}, True),
        ("emails where (consent != yes)", {"consent": "yes"}, False),
        ("emails = open where (consent = no or consent = nein)", {"consent": "nein"}, True),
        ("emails = click where (consent = no)", {"consent": "no"}, False),
        ("emails = unsubscribe since 2026-01-01", {"value": "unsubscribe"}, False),
        ("emails = bounce", {"value": "bounce"}, False),
    ],
)
def test_a_refusal_lasts_under_a_rule_that_an_admin_wrote(mailed, out, query, event, lasts):
    suppression.mark(None, mailed, save(mailed, "No", query), confirmed=True)
    briefly_has(mailed, "a", **event)
    assert out() == ({"quiet"} if lasts else {"quiet", "a"})


def test_a_rule_from_before_an_upgrade_comes_to_keep_refusals(mailed, out):
    mailed.open().update({"id": "a", "emails": [{"time": "2026-01-02", "value": "unsubscribe"}]})
    mailed.open().update({"id": "b", "emails": [{"time": "2026-01-02", "opt in": 0}]})
    mailed.never_export.create(
        audience=save(mailed, "No", "emails = unsubscribe or emails where (`opt in` = 0)")
    )
    tasks.keep_new_refusals()
    mailed.open().update_many({"id": who, "emails": None} for who in "ab")
    briefly_has(mailed, "c", value="unsubscribe")
    assert out() == {"quiet"}


@pytest.mark.django_db(transaction=True)
def test_what_is_kept_follows_each_edit_of_a_rule(mailed, out, as_admin):
    save(mailed, "Inner", "id = nobody")
    suppression.mark(None, mailed, save(mailed, "No", 'audience "Inner" or id = x'), confirmed=True)
    for answer in ("no", "nein"):
        save(mailed, "Inner", f"emails where (consent = {answer})")
        briefly_has(mailed, f"said {answer}", consent=answer)
    briefly_has(mailed, "Norwegian", consent="no")
    assert out() == {"quiet", "Norwegian"}
    assert b"has ever refused" in as_admin.get(reverse("exports:suppression", args=["people"])).content
    suppression.lift(None, mailed.never_export.get(), "No")
    briefly_has(mailed, "late", consent="nein")
    assert set(mailed.open().ids('list "No"')) == {"said no", "said nein"}


def test_a_refusal_in_a_new_spelling_is_barred_too_unless_the_column_has_no_rule(load, out):
    load("id,Consent,Newsletter\na,SUBSCRIBED,subscribed\nb,UNSUBSCRIBED,subscribed\n")
    dataset = Dataset.objects.get()
    suppression.lift(None, dataset.never_export.get(audience__name="No consent: Newsletter"), "")
    for _ in range(2):
        load("id,Consent,Newsletter\nc,NEVER_SUBSCRIBED,subscribed\nd,SUBSCRIBED,cleaned\n")
    assert (out(), dataset.never_export.count()) == ({"a", "d"}, 2)


def test_one_refusal_in_a_long_file_is_enough(load):
    rows = (f"u{n},{'Unsubscribed' if n == 12_347 else 'active'}\n" for n in range(30_000))
    load("id,Status\n" + "".join(rows))
    assert left_out(Dataset.objects.get(), "") == {"u12347"}


def test_a_restore_keeps_the_rules_that_were_made_or_widened_since(
    make_dataset, command, out, tmp_path, capsys
):
    dataset = make_dataset({"mail": "category", "post": "category"}, [{"id": "deleted", "mail": "no"}])
    suppression.mark(None, dataset, post := save(dataset, "Post", "post = no"), channel="ads", confirmed=True)
    command("backup", path := tmp_path / "backup")
    dataset.open().add_fields({"later": "category"})
    suppression.mark(None, dataset, post, confirmed=True)
    save(dataset, "Inner", "mail = no")
    suppression.mark(None, dataset, save(dataset, "Mail", 'audience "Inner" or later = no'))
    dataset.open().unindex("deleted")
    command("restore", path, "--replace")
    assert 'Part of the rule "Mail"' in capsys.readouterr().err
    dataset = Dataset.objects.named("people")
    dataset.open().update_many([{"id": "a", "mail": "no"}, {"id": "b", "post": "no"}, {"id": "c"}])
    assert (out("--channel=email"), dataset.never_export.count()) == ({"c"}, 2)


def test_an_exclusion_has_those_whose_refusal_is_gone(mailed, command):
    mailed.open().add_fields({"email": "email"})
    mailed.open().update({"id": "a", "email": "a@example.com"})
    suppression.mark(None, mailed, save(mailed, "No", "emails = unsubscribe"), confirmed=True)
    briefly_has(mailed, "a", value="unsubscribe")
    with Meta() as ads:
        command("destination", "add", "ads", "meta", *(f"--set={k}={v}" for k, v in ads.settings.items()))
        command("sync", "add", "s", "--audience=No", "--to=ads", f"--target={ads.target}", "--exclusion")
        command("sync", "run", "s")
        assert ads.members == hashed({"a"})
