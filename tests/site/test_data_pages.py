"""Datasets and their specs: what an admin can change, and what is refused."""

from datetime import UTC, datetime, timedelta
from html import unescape

import pytest
from django.core.management import CommandError

import meeseeks_core as mc
from audience_site.accounts.models import AuditEntry
from audience_site.audiences import rules, saving, suppression
from audience_site.audiences.models import Audience
from audience_site.datasets import changes
from audience_site.datasets.models import Dataset
from audience_site.imports.models import Import
from audience_site.jobs.models import Job


def days_ago(days):
    return datetime.now(UTC) - timedelta(days=days)


@pytest.fixture
def people(make_dataset):
    spec = {"tier": "category", "city": "category", "vip": "category", "note": "text", "orders": "events"}
    profiles = [
        {
            "id": "a",
            "tier": "3",
            "city": "Oslo",
            "vip": "yes",
            "note": "x",
            "orders": [("hat", days_ago(100))],
        },
        {"id": "b", "tier": "4", "city": "Oslo", "orders": [("hat", days_ago(2))], "phone": "020 7946 0123"},
        {"id": "c", "tier": "n/a", "city": "Rome"},
    ]
    return make_dataset(spec | {"phone": "phone"}, profiles, country="GB")


def save(dataset, name, text):
    return saving.save(Audience(dataset=dataset, name=name), mc.as_query(text), None)


def members(audience):
    return set(audience.dataset.open().ids(audience.query))


@pytest.fixture
def edit(as_admin, people, run_jobs):
    """Posts a field's form with these changes. Gives the review's text, or after `do="apply"` the job."""

    def post(field, /, do="review", path="", **changed):
        old = people.open().spec.field(field)
        form = {"name": old.name, "kind": old.kind, "do": do} | changed
        response = as_admin.post(f"/data/people/fields/{old.id}/{path}", form)
        run_jobs()
        return Job.objects.latest("pk") if do == "apply" else unescape(response.text)

    return post


def test_the_spec_shows_fill_rates_and_commonest_values(as_admin, people):
    save(people, "VIPs", "vip = yes")
    rows = as_admin.get("/data/people/").context["rows"]
    found = {summary.field.name: (summary.filled, summary.values, len(users)) for summary, _, users in rows}
    assert found["city"] == (3, [("Oslo", 2), ("Rome", 1)], 0)
    assert found["vip"] == (1, [("yes", 1)], 1)
    assert found["note"] == (1, [], 0)


def test_a_retype_is_a_draft_that_shows_what_would_be_lost(people, edit):
    review = edit("tier", kind="number")
    assert "n/a" in review and "Those of 1 person do not" in review
    assert people.open().spec.field("tier").kind == "category"

    assert "would not convert" in edit("tier", do="apply", kind="number").error
    assert edit("tier", do="apply", kind="number", losses=1).status == "done"
    assert set(people.open().ids("tier >= 3.5")) == {"b"}
    assert AuditEntry.objects.filter(action="changed field", subject="tier").count() == 1


def test_a_retype_never_widens_an_audience(people, edit):
    third = save(people, "Third tier", "tier = 3")
    review = edit("tier", kind="number")
    assert "Third tier" in review and 'value="apply"' not in review
    assert 'the audience "Third tier"' in edit("tier", do="apply", kind="number", losses=1).error
    assert members(third) == {"a"}


def test_a_field_in_use_cannot_be_dropped_even_for_a_clause_that_is_off(people, edit):
    both = save(people, "Oslo VIPs", "city = Oslo and vip = yes")
    save(people, "Resting", mc.And((mc.everyone(), mc.Off(mc.as_query("tier = 3")))))
    assert 'the audience "Oslo VIPs"' in edit("vip", do="apply", path="delete/").error
    assert 'the audience "Resting"' in edit("tier", do="apply", path="delete/").error
    assert members(both) == {"a"}
    assert edit("note", do="apply", path="delete/").status == "done"
    assert people.open().spec.find("note") is None


def test_indexing_and_renaming_leave_audiences_as_they_were(people, edit):
    noted, oslo = save(people, "Noted", "note is set"), save(people, "Oslo", "city = Oslo")
    assert edit("note", do="apply", kind="category").status == "done"
    assert edit("city", do="apply", name="Home town", personal="on", role="postcode").status == "done"
    town = people.open().spec.field("Home town")
    assert (town.personal, town.role) == (True, "postcode")
    assert (members(noted), members(oslo), people.open().count("note = x")) == ({"a"}, {"a", "b"}, 1)


def test_values_that_would_be_cleared_alter_even_is_set(people, edit):
    save(people, "Has a tier", "tier is set")
    assert "Has a tier" in edit("tier", do="apply", kind="number", losses=1).error


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("orders is set within 30 days", True),
        ("last(orders) within 30 days", True),
        ("orders is set within 31 days", False),
        ("orders = hat", False),
        ("first(orders) within 7 days", False),
        ("last(orders) more than 7 days ago", False),
    ],
)
def test_retention_cannot_cut_into_an_audience(people, edit, text, allowed):
    buyers = save(people, "Buyers", text)
    before = members(buyers)
    assert "Today 1 person" in edit("orders", retention_days=30)
    job = edit("orders", do="apply", retention_days=30)
    assert (job.status == "done", "Buyers" in job.error) == (allowed, not allowed)
    assert members(buyers) == before
    assert people.open().count("orders is set") == (1 if allowed else 2)


def test_an_audience_saved_during_a_rebuild_stops_it(people):
    def meanwhile(done, total):
        people.audiences.exists() or save(people, "Latecomer", "city = Oslo")

    with pytest.raises(changes.Refused, match="Latecomer"):
        changes.apply(people, changes.EditField("city", {"kind": "text"}), None, meanwhile)
    assert people.open().spec.field("city").kind == "category"


def test_nothing_loosens_a_never_export_list_of_phones(people, edit, as_admin, run_jobs):
    db = people.open()
    db.save_list("Do not call", ["+442079460123"], match_on="phone")
    suppression.mark(None, people, db.lists[0])
    assert 'the list "Do not call"' in edit("phone", do="apply", path="delete/").error
    assert 'the list "Do not call"' in edit("phone", do="apply", kind="text").error
    as_admin.post("/data/people/settings/", {"time_zone": "UTC", "country": "US", "do": "apply"})
    run_jobs()
    assert "Never export" in Job.objects.latest("pk").error
    assert set(db.ids(rules.suppressed(people))) == {"b"}


def test_a_new_time_zone_first_names_the_audiences_that_follow_it(people, as_admin, run_jobs):
    save(people, "Recent", "orders is set within 7 days")
    save(people, "Romans", "city = Rome")
    form = {"time_zone": "Asia/Tokyo", "country": "GB"}
    review = as_admin.post("/data/people/settings/", form).text
    assert "Recent" in review and "Romans" not in review
    as_admin.post("/data/people/settings/", form | {"do": "apply"})
    run_jobs()
    assert people.open().spec.time_zone == "Asia/Tokyo"


def test_adding_a_field_and_the_drafts_that_make_no_sense(people, as_admin, edit, run_jobs):
    assert (
        "already a field" in as_admin.post("/data/people/new-field/", {"name": "CITY", "kind": "tags"}).text
    )
    assert "already a field" in edit("tier", name="id")
    assert "must be of the kind category" in edit("note", role="country")
    assert edit("city", do="apply", role="postcode").status == "done"
    assert "is already the postcode" in edit("note", role="postcode")
    assert "changes nothing" in edit("tier")
    assert as_admin.get("/data/people/fields/id/").status_code == 422
    as_admin.post("/data/people/new-field/", {"name": "<b>", "kind": "tags", "separator": ";", "do": "apply"})
    run_jobs()
    assert people.open().spec.field("<b>").separator == ";"
    assert "<b>" not in as_admin.get("/data/people/").text


def test_the_command_reviews_refuses_and_applies(people, command):
    assert '"n/a" (1)' in command("spec", "change", "tier", "--kind", "number")
    with pytest.raises(CommandError, match="--drop-unconvertible"):
        command("spec", "change", "tier", "--kind", "number", "--apply")
    assert people.open().spec.field("tier").kind == "category"
    command("spec", "change", "tier", "--kind", "number", "--apply", "--drop-unconvertible")
    command("spec", "add", "seen", "--kind", "events", "--retention-days", 30, "--personal", "--apply")
    lines = [line.split() for line in command("spec").splitlines()]
    assert lines[0] == ["tier", "number", "66.7%"]
    assert lines[-1] == ["seen", "events", "0%", "personal,", "kept", "30", "days"]

    save(people, "VIPs", "vip = yes")
    with pytest.raises(CommandError, match='the audience "VIPs"'):
        command("spec", "drop", "vip", "--apply")
    with pytest.raises(CommandError, match="does not go with"):
        command("spec", "drop", "note", "--kind", "text")


def test_a_renamed_dataset_keeps_its_audiences_and_cannot_take_a_name(people, make_dataset, as_admin):
    oslo = save(people, "Oslo", "city = Oslo")
    make_dataset({"x": "number"}, name="taken")
    assert "already a dataset" in as_admin.post("/data/people/rename/", {"name": "taken"}).text
    as_admin.post("/data/people/rename/", {"name": "a/b ?"})
    assert members(Dataset.objects.named("a/b ?").audiences.get(pk=oslo.pk)) == {"a", "b"}
    assert as_admin.get("/", follow=True).status_code == 200


def test_deleting_a_dataset_needs_its_name_and_takes_its_audiences_and_rules(people, as_admin):
    suppression.mark(None, people, save(people, "Oslo", "city = Oslo"))
    upload = Import.objects.create(filename="people.csv", dataset=people).upload
    upload.write_text("id\na\n")
    assert as_admin.post("/data/people/delete/", {"name": "peopl"}).status_code == 422
    assert people.open().count() == 3
    as_admin.post("/data/people/delete/", {"name": "people"})
    assert not Dataset.objects.live().exists() and not Audience.objects.exists() and not upload.exists()


def test_a_large_change_of_kind_is_previewed_by_a_job(as_admin, people, run_jobs, monkeypatch, command):
    monkeypatch.setattr(changes, "CONVERTED_AT_ONCE", 2)
    form = {"name": "tier", "kind": "number", "do": "review"}
    url = as_admin.post(f"/data/people/fields/{people.open().spec.field('tier').id}/", form).url
    assert "Waiting to start" in as_admin.get(url).text
    stopped = as_admin.post(url, form).url
    Job.objects.latest("pk").row().update(stopping=True)
    run_jobs()
    assert "was cancelled" in as_admin.get(stopped).text
    page = as_admin.get(url).text
    assert "Those of 1 person do not" in page
    assert 'name="kind" value="number"' in page
    as_admin.post(url, form | {"do": "apply", "losses": 1})
    run_jobs()
    assert people.open().count("tier > 3") == 1
    as_admin.post("/data/people/delete/", {"name": "people"})
    assert "n/a" not in str(list(Job.objects.values("result")))


def test_refunds_are_edited_and_so_are_properties_unless_an_audience_tests_them(people, edit):
    job = edit("orders", do="apply", properties="brand: category\nsize: Number", refunds="False")
    field = people.open().spec.field("orders")
    assert (job.status, field.refunds, [each.kind for each in field.properties]) == (
        "done",
        False,
        ["category", "number"],
    )
    save(people, "Fans", "orders where (brand = Acme)")
    assert 'tests the property "brand"' in edit("orders", properties="size: number", refunds="False")
    assert "stays as it is" in edit("orders", properties="brand: category", refunds="False")
    change = {"properties": "brand: category", "refunds": "True"}
    assert "will count negative amounts in the new way" in edit("orders", **change)
    assert edit("orders", do="apply", losses=0, **change).status == "done"
    assert people.open().spec.field("orders").refunds


def test_a_new_kind_asks_how_numbers_are_written(people, edit):
    people.open().update({"id": "a", "tier": "2.214"})
    assert "a point or a comma?" in edit("tier", kind="number")
    assert ">2214<" in edit("tier", kind="number", decimal=",")
    edit("tier", do="apply", kind="number", decimal=",", losses=1)
    assert people.open().fetch("a")["tier"] == 2214
