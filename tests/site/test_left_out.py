"""What the pages say and refuse about people who are left out. `test_who_goes_out.py` checks who they are."""

import re

import polars as pl
import pytest

import meeseeks_core as mc
from audience_site.audiences import rules, saving, splits, suppression
from audience_site.audiences.lists import changes
from audience_site.campaigns import priorities
from audience_site.datasets import changes as spec_changes
from audience_site.datasets.uses import InUse
from audience_site.exports import planning, running
from audience_site.exports.models import Export
from tests.site.exporting import OPTED_OUT, OSLO, column, hashed, save
from tests.site.exporting import shop as shop
from tests.site.test_exports import contents, split, take

HALVES = [{"name": "Mail", "percent": 50, "holdout": False}, {"name": "Held", "percent": 50, "holdout": True}]


def test_exporting_again_remembers_no_split(shop, as_marketer):
    split(as_marketer, save(shop, "Oslo", "city = Oslo"))
    export, _ = take(as_marketer, 'audience "Oslo"', split="")
    assert '"" selected>No split' in as_marketer.get(f"/d/people/exports/new/?again={export.pk}").text


@pytest.mark.parametrize("is_of_the_first_release", [False, True])
def test_a_current_file_has_the_definition_that_its_page_shows(shop, as_marketer, is_of_the_first_release):
    inner, outer = save(shop, "Inner", "spend < 30"), save(shop, "Outer", 'audience "Inner" and spend > 11')
    split(as_marketer, inner)
    export, [ids] = take(as_marketer, 'audience "Outer"')
    if is_of_the_first_release:
        Export.objects.update(versions={})
    saving.save(inner, mc.Query.parse("spend > 50"), None)
    saving.save(outer, mc.Query.parse("city = Rome"), None)
    shop.open().add_to_list("Opted out", [f"{ids[0]}@example.com"])
    assert export.held_back
    for _ in range(2):  # and so has a current file of that one
        assert (
            column(as_marketer.post(f"{Export.objects.first().get_absolute_url()}files/0/current/"))
            == ids[1:]
        )
        assert Export.objects.first().wording == export.wording


def test_a_file_that_would_be_refused_is_not_called_ready(shop, as_marketer):
    stale, current = take(as_marketer, "city = Rome")[0], take(as_marketer, "city = Oslo")[0]
    shop.open().add_to_list("Opted out", ["u40@example.com"])

    def badges(export):
        pages = (as_marketer.get(export.get_absolute_url() + part).text for part in ("", "status/"))
        return {re.search(r'class="badge (?:good|warn|bad)">([^<]+)', page)[1] for page in pages}

    assert (badges(stale), badges(current)) == ({"Out of date"}, {"Ready"})
    shop.open().drop_list("Opted out")
    assert badges(current) == {"Blocked"}


def test_nothing_that_a_holdout_needs_is_deleted_until_its_split_ends(shop, as_marketer):
    oslo = save(shop, "Oslo", "city = Oslo")
    split(as_marketer, oslo)
    spring = oslo.splits.get()
    as_marketer.post(f"/d/people/splits/{spring.pk}/keep/")
    assert len(shop.open().lists) == 1 + len(spring.groups)
    changes.freeze(None, shop, "Oslo in March", oslo.reference)
    deletions = [
        lambda: changes.delete(None, shop, spring.list_ids[1]),
        lambda: changes.delete(None, shop, "Oslo in March"),
        lambda: saving.delete(oslo, None),
    ]
    for delete in deletions:
        with pytest.raises(InUse, match="End the split first"):
            delete()
    as_marketer.post(f"/d/people/splits/{spring.pk}/end/")
    for delete in deletions:
        delete()


def test_nobody_comes_off_a_list_that_records_a_holdout(shop, as_marketer):
    split(as_marketer, oslo := save(shop, "Oslo", "city = Oslo"))
    record = changes.freeze(None, shop, "Oslo in March", oslo.reference)
    for name in (record.name, oslo.splits.get().list_ids[0]):
        for change in (changes.replace, changes.remove):
            with pytest.raises(mc.BadInput, match="End the split first"):
                change(None, shop, name, pl.Series(["u1"]))
    assert changes.find(shop, record.name).size == record.size > 1


def test_a_deleted_audience_is_not_named_by_its_key(shop, as_marketer):
    rome = save(shop, "Rome", "city = Rome")
    export, _ = take(as_marketer, 'audience "Rome"')
    saving.delete(rome, None)
    page = as_marketer.get(f"/d/people/exports/new/?again={export.pk}").text
    assert "The audience that this refers to has been deleted." in page


def test_an_exclusion_file_keeps_holdouts_in_and_matches_as_the_rules_do(shop, as_admin):
    rule = save(shop, "Rome", "city = Rome")
    split(as_admin, rule)
    suppression.mark(None, shop, rule)
    shop.open().add_to_list("Opted out", ["u20"])
    as_admin.post("/d/people/never-export/exclusion/", {"format": "meta"})
    rome = {f"u{n}" for n in range(40, 60)}
    assert set(contents(as_admin, Export.objects.get())[0]) == hashed(OPTED_OUT | rome | {"u20"})


def test_a_small_export_opens_the_dataset_once_and_a_refused_one_leaves_no_record(shop, monkeypatch):
    opened, open_dataset = [], type(shop).open
    monkeypatch.setattr(type(shop), "open", lambda self: opened.append(self) or open_dataset(self))
    export = running.start(planning.order(None, shop, mc.Query.parse("city = Oslo"), via="api"))
    assert (export.status, len(opened)) == ("ready", 1)
    with pytest.raises(mc.UnknownField):
        running.start(planning.order(None, shop, mc.Query.parse("town = Oslo"), via="api"))
    assert Export.objects.count() == 1


def test_members_marks_those_left_out_and_hides_how_to_reach_them(shop, as_marketer, as_admin):
    shop.open().update({"id": "u11", "email": "U1@example.com"})
    shop.open().save_list("Opted out", ["u1"], match_on="id")
    few = save(shop, "Few", "id in (u1, u11, u12, u13)")
    split(as_marketer, few)
    url = f"{few.get_absolute_url()}members/"
    page = as_marketer.get(url)
    assert {row.id: row.mark and row.mark.label for row in page.context["rows"]} == {
        "u1": "Never exported",
        "u11": "Shares an opted-out address",
        "u12": "Held back",
        "u13": None,
    }
    assert re.findall(r"(?i)u\d+(?=@)", page.text) == ["u12", "u13"]
    assert "u1@example.com" in as_admin.get(url).text
    assert "Shares an opted-out address" in as_marketer.get("/d/people/people/?id=u11").text
    shop.open().drop_list("Opted out")
    assert "@example.com" not in as_marketer.get(url).text


def test_an_id_that_is_an_address_is_treated_as_one(make_dataset, as_marketer):
    people = [
        {"id": "ann@example.com"},
        {"id": "bo@example.com", "work": "ann@example.com"},
        {"id": "cy@example.com"},
    ]
    dataset = make_dataset({"work": "email"}, people, id_kind="email")
    suppression.mark(None, dataset, save(dataset, "No", "id = bo@example.com"))
    assert take(as_marketer, "everyone")[1] == [["cy@example.com"]]
    for url in (f"{save(dataset, 'All', 'everyone').get_absolute_url()}members/", "/d/people/people/"):
        assert set(re.findall(r"(\w+)(?:@|%40)example", as_marketer.get(url).text)) == {"cy"}


def test_someone_who_was_in_the_audience_only_on_a_frozen_list_stays_held_back(shop, as_marketer):
    moving = save(shop, "Moving", "spend < 12")
    split(as_marketer, moving)
    saving.save(moving, mc.Query.parse("city = Rome"), None)
    changes.freeze(None, shop, "Within", moving.reference)
    changes.freeze(None, shop, "Outside", ~moving.reference)
    saving.save(moving, mc.Query.parse("spend < 12"), None)
    groups = shop.open().split("city = Rome", {"Mail": 70, "Holdout": 30}, seed=1)
    export, [ids] = take(as_marketer, "list Within")
    assert (set(ids), export.held_back) == (set(groups["Mail"]), len(groups["Holdout"]))
    assert take(as_marketer, "list Outside and spend >= 12")[0].rows == 28


def test_a_freeze_that_dies_after_its_swap_has_noted_its_holdout(shop, admin, as_marketer, monkeypatch):
    oslo = save(shop, "Oslo", "city = Oslo")
    [held] = splits.create(admin, oslo, "Spring", HALVES, 1).held_shares
    with monkeypatch.context() as dying, pytest.raises(ZeroDivisionError):
        dying.setattr(changes, "find", lambda *given: 1 / 0)
        changes.freeze(None, shop, "March", oslo.reference)
    assert set(take(as_marketer, "list March")[1][0]) == OSLO - OPTED_OUT - set(shop.open().ids(held))


def test_a_draft_of_a_level_keeps_the_other_levels_holdouts(shop, admin):
    oslo, everyone = save(shop, "Oslo", "city = Oslo"), save(shop, "All", "everyone")
    week = priorities.create(admin, shop, "Week", [oslo, everyone])
    [held] = splits.create(admin, week.levels.first().audience, "Spring", HALVES, 1).held_shares
    priorities.arrange(admin, week, [everyone, oslo], week.version)
    experiment = set(shop.open().ids(held)) & OSLO
    level = week.levels.first().audience
    drawn = running.draw(planning.order(admin, shop, level.query, via="site", audience=level, k=100))
    assert set(drawn) == {f"u{n}" for n in range(60)} - OPTED_OUT - experiment


@pytest.mark.parametrize(
    "change",
    [
        spec_changes.DropField("work"),
        spec_changes.EditField("work", {"kind": "text"}),
        spec_changes.EditSettings("", {"country": "DE"}),
        spec_changes.DropField("country"),
        spec_changes.EditField("country", {"role": None}),
    ],
)
def test_no_change_of_the_spec_loses_someone_whom_a_list_finds_by_another_field(make_dataset, change):
    country = {"kind": "category", "role": "country"}
    dataset = make_dataset({"email": "email", "work": "email", "phone": "phone", "country": country})
    db = dataset.open()
    db.change_settings(country="GB")
    db.index({"id": "a", "email": "a@home.example", "work": "a@work.example"})
    db.index_many(
        [{"id": "b", "phone": "020 7946 0018"}, {"id": "c", "phone": "0199001234", "country": "FR"}]
    )
    entries = pl.Series(["a@work.example", "+442079460018", "+33199001234"])
    suppression.mark(None, dataset, changes.add(None, dataset, "Out", entries, "email").list)
    assert db.count(rules.suppressed(dataset)) == 3
    with pytest.raises(spec_changes.Refused, match="could lose"):
        spec_changes.apply(dataset, change, None, lambda done, total: None)

    suppression.mark(None, dataset, changes.add(None, dataset, "By ID", pl.Series([*"abc"]), "id").list)
    spec_changes.apply(dataset, change, None, lambda done, total: None)
    assert db.count(rules.suppressed(dataset)) == 3


def test_exporting_a_draft_enters_the_audiences_newcomers_in_its_experiment(shop, admin):
    spring = splits.create(admin, oslo := save(shop, "Oslo", "city = Oslo"), "Spring", HALVES, 1)
    shop.open().index({"id": "new", "city": "Oslo"})
    running.start(planning.order(admin, shop, oslo.query, via="site", audience=oslo))
    assert set(shop.open().ids(mc.InLog(spring.log))) == OSLO - OPTED_OUT | {"new"}
