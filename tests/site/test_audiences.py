from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.html import escape

import meeseeks_core as mc
from audience_site.accounts.models import AuditEntry
from audience_site.audiences import resolve, saving, suppression
from audience_site.audiences.models import Audience, DailySize
from audience_site.audiences.tasks import record_daily_sizes
from audience_site.datasets.uses import InUse, refuse_if_used
from tests.builder_form import Builder

PEOPLE = [
    {"id": "a", "city": "Oslo", "plan": "gold", "email": "ann@example.com"},
    {"id": "b", "city": "Rome", "plan": "gold"},
    {"id": "c", "city": "Bonn"},
    {"id": "d", "plan": "free"},
    {"id": "e"},
]


@pytest.fixture
def dataset(make_dataset):
    return make_dataset({"city": "category", "plan": "category", "email": "email"}, PEOPLE)


@pytest.fixture
def save(dataset, marketer):
    def save_as(name, text):
        audience = dataset.audiences.filter(name=name).first() or Audience(dataset=dataset, name=name)
        return saving.save(audience, mc.Query.parse(text), marketer)

    return save_as


def members(audience):
    return "".join(sorted(audience.dataset.open().ids(resolve.expand(audience.dataset, audience.reference))))


def listed(client, **parameters):
    summaries = client.get("/d/people/audiences/", parameters).context["summaries"]
    return {each.audience.name: each.problem or each.size for each in summaries}


def test_excluding_an_audience_keeps_the_negation(save):
    save("V", "city = Oslo or city = Rome")
    assert members(save("Others", 'everyone and not audience "v"')) == "cde"
    assert members(save("Back", 'everyone and not audience "Others"')) == "ab"


def test_an_empty_list_matches_nobody(save, dataset):
    dataset.open().save_list("E", [])
    texts = ["list E", "plan = gold and list E", "plan = gold or list E", "plan = gold and not list E"]
    assert [members(save("X", text)) for text in texts] == ["", "", "ab", "ab"]


def test_the_exclude_block_covers_a_whole_union(as_marketer, dataset):
    dataset.open().save_list("Opted out", ["a"])
    builder = Builder(as_marketer, dataset, 'city = Oslo or city = Rome or list "Opted out"')
    builder.do(["move", "c3", "exclude", ""]).save(name="Cities")
    assert builder["text"] == '(city = Oslo or city = Rome) and not list "Opted out"'
    assert members(Audience.objects.get()) == "b"


def test_a_loop_is_refused_and_spelled_out(save, as_marketer, dataset):
    z = save("Z", "city = Oslo")
    save("Y", "audience Z")
    save("X", "audience Y")
    builder = Builder(as_marketer, dataset, audience=z).do(["narrow", "not audience X"])
    loop = 'That would make a loop: "Z" uses "X", which uses "Y", which uses "Z".'
    assert builder.size == loop
    assert escape(loop) in builder.save().text
    assert escape(loop) in builder.do(["switch", "c2"]).save().text
    assert members(z) == "a"


def test_sharing_an_audience_is_no_loop(save):
    save("A", "plan = gold")
    save("B", "audience A and city = Oslo")
    save("C", "audience A and city = Rome")
    assert members(save("D", "audience B or audience C")) == "ab"


def test_audiences_that_double_at_each_level_are_refused_at_the_limit(save):
    save("L0", "city = Oslo")
    for level in range(1, 13):
        save(f"L{level}", f"audience L{level - 1} or audience L{level - 1}")
    with pytest.raises(mc.LimitExceeded, match="clauses"):
        save("L13", "audience L12 or audience L12")
    with pytest.raises(mc.LimitExceeded, match='make the audience "L12" too large'):
        save("L0", "city = Oslo or city = Rome")
    assert members(Audience.objects.get(name="L0")) == "a"


def test_an_audience_follows_its_data_and_the_audiences_it_uses(save, dataset, as_marketer):
    save("Buyers", "plan = paid")
    leads = save("Leads", "city in (Oslo, Rome) and not audience Buyers")
    assert listed(as_marketer)["Leads"] == 2
    dataset.open().update({"id": "b", "plan": "paid"})
    assert (listed(as_marketer)["Leads"], members(leads)) == (1, "a")
    save("Buyers", "city = Oslo")
    assert members(leads) == "b"


def test_renaming_what_an_audience_uses_does_not_change_it(save, dataset, as_marketer):
    dataset.open().save_list("Staff", ["a"])
    gold = save("Gold", "plan = gold")
    promo = save("Promo", "audience Gold and city is set and not list Staff")
    Builder(as_marketer, dataset, audience=gold).save(name="Best")
    save("Gold", "everyone")
    dataset.open().change_field("city", name="town")
    dataset.open().rename_list("Staff", "Team")
    assert members(promo) == "b"
    text = Builder(as_marketer, dataset, audience=promo)["text"]
    assert text == 'audience "Best" and town is set and not list "Team"'


def test_a_dropped_field_breaks_only_its_audience_and_never_widens_it(save, dataset, as_marketer):
    vip = save("VIP", "city = Oslo and plan = gold")
    save("Oslo", "city = Oslo")
    with pytest.raises(InUse, match='the audience "VIP"'):
        refuse_if_used(dataset, dataset.open().spec.field("plan"))
    dataset.open().drop_field("plan")
    dataset.open().add_fields({"plan": "category"})
    sizes = listed(as_marketer)
    assert (sizes["Oslo"], sizes["VIP"]) == (1, "The field that this refers to has been deleted.")
    assert "has been deleted" in as_marketer.get(vip.get_absolute_url()).context["problem"]
    builder = Builder(as_marketer, dataset, audience=vip)
    assert builder.save().status_code == 422
    assert builder.do(["remove", "c2"]).size == 1


def test_an_audience_in_use_cannot_be_deleted(save, as_marketer):
    staff = save("Staff", "city = Oslo")
    promo = save("Promo", "plan = gold and not audience Staff")
    refusal = as_marketer.post(staff.get_absolute_url() + "delete/", follow=True)
    assert "used by the audience &quot;Promo&quot;" in refusal.text
    assert members(promo) == "b"
    for audience in (promo, staff):
        as_marketer.post(audience.get_absolute_url() + "delete/")
    assert not Audience.objects.exists()
    assert AuditEntry.objects.filter(action="deleted audience").count() == 2


def test_a_never_export_rule_guards_its_audience(save, dataset, admin, as_marketer, as_admin):
    refusers = save("Refusers", "city = Oslo")
    suppression.mark(admin, dataset, refusers)
    tally = Builder(as_marketer, dataset, "plan = gold")["tally"]
    assert (tally.size, tally.exportable) == (2, 1)
    assert Builder(as_marketer, dataset, audience=refusers).do(["switch", "c1"]).save().status_code == 403
    assert "Never export" in as_admin.post(refusers.get_absolute_url() + "delete/", follow=True).text
    assert members(refusers) == "a"
    dataset.open().drop_field("city")
    builder = Builder(as_marketer, dataset, "plan = gold")
    assert (builder.size, "Nothing can be exported" in builder.response.text) == (2, True)


def test_two_editors_cannot_overwrite_each_other_unawares(save, dataset, as_marketer, as_admin):
    audience = save("Cities", "city = Oslo")
    mine = Builder(as_marketer, dataset, audience=audience).do(["text", "city = Rome"])
    Builder(as_admin, dataset, audience=audience).do(["text", "city = Bonn"]).save()
    refusal = mine.save()
    assert (refusal.status_code, members(audience)) == (409, "c")
    assert "admin saved version 2" in refusal.text
    assert mine.save(based_on="").status_code == 409
    mine.save(as_copy="1")
    assert (members(Audience.objects.get(name="Cities (copy)")), members(audience)) == ("b", "c")
    mine.save(overwrite="2")
    assert members(audience) == "b"


def test_versions_show_their_difference_and_can_be_restored(save, as_marketer):
    save("Cities", "plan = gold and city = Oslo")
    audience = save("Cities", "plan = gold and city = Rome")
    assert save("Cities", "plan = gold and city = Rome").version == 2
    url = audience.get_absolute_url() + "versions/"
    newest, _, lines = as_marketer.get(url).context["changes"][0]
    assert newest.author.username == "marketer"
    changed = [(line.change, line.words) for line in lines if line.change]
    assert changed == [("removed", "city is Oslo"), ("added", "city is Rome")]
    assert "not restored" in as_marketer.post(url + "1/restore/", {"based_on": 1}, follow=True).text
    as_marketer.post(url + "1/restore/", {"based_on": 2})
    assert (members(audience), audience.versions.count()) == ("a", 3)


@pytest.mark.parametrize(
    ("name", "reason"), [(" ", "a name"), ("OSLO ", "already"), ("#1", "number"), ("x" * 201, "limit is 200")]
)
def test_a_bad_name_is_refused(save, name, reason):
    save("Oslo", "city = Oslo")
    with pytest.raises(mc.BadInput, match=reason):
        save(name, "everyone")


def test_searching_duplicating_and_archiving(save, as_marketer):
    oslo, north = save("Øslo", "city = Oslo"), save("North", "audience Øslo")
    for action in ("duplicate/", "duplicate/", "archive/"):
        as_marketer.post(oslo.get_absolute_url() + action)
    assert listed(as_marketer, search="øs") == {"Øslo (copy)": 1, "Øslo (copy 2)": 1, "North": 1}
    assert (listed(as_marketer, archived=1), members(north)) == ({"Øslo": 1}, "a")
    as_marketer.post(oslo.get_absolute_url() + "archive/", {"undo": ""})
    assert listed(as_marketer, archived=1) == {}


def test_sizes_are_recorded_daily_and_drawn(save, dataset, as_marketer):
    audience = save("Gold", "plan = gold")
    DailySize.objects.update(day=timezone.now().date() - timedelta(1))
    for person in "cd":
        dataset.open().update({"id": person, "plan": "gold"})
        record_daily_sizes()
    assert [row.size for row in audience.sizes.all()] == [2, 4]
    assert "+100%" in as_marketer.get("/d/people/audiences/").text
    assert "<polyline" in as_marketer.get(audience.get_absolute_url()).text


def test_a_viewer_sees_a_size_but_not_a_personal_condition(save, as_viewer, as_marketer):
    url = save("One", "email = ann@example.com").get_absolute_url()
    for page in ("/d/people/audiences/", url, url + "versions/"):
        assert "ann@" in as_marketer.get(page).text
        assert "ann@" not in as_viewer.get(page).text
    assert listed(as_viewer) == {"One": 1}
    assert as_viewer.get(url + "edit/").status_code == 403
