"""Keeping many audiences in order, and who may change one that something is running on."""

import pytest

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.audiences import saving
from audience_site.audiences.models import Audience
from audience_site.platform.cells import cell_text, money_text
from audience_site.platform.errors import Forbidden

LIST = "/d/people/audiences/"


@pytest.fixture
def people(make_dataset):
    spec = {"plan": "category", "spend": "number", "illness": {"kind": "category", "personal": True}}
    return make_dataset(
        spec, [{"id": f"u{n}", "plan": "gold" if n < 3 else "free", "spend": n} for n in range(10)]
    )


def save(dataset, name, text, user=None):
    return saving.save(Audience(dataset=dataset, name=name), mc.as_query(text), user)


def listed(client, **choices):
    return [each.audience.name for each in client.get(LIST, choices).context["summaries"]]


def test_search_covers_definitions_but_tells_a_viewer_no_personal_value(people, as_marketer, as_viewer):
    save(people, "One", "plan in (a, b, c, d, e, f, g, gold)")
    save(people, "Two", "illness = asthma and spend > 1")
    assert listed(as_marketer, search="GOLD plan") == ["One"]
    assert listed(as_marketer, search="asthma") == listed(as_viewer, search="spend") == ["Two"]
    assert listed(as_viewer, search="asthma") == listed(as_viewer, search="illness") == []


def test_sorting_by_size_runs_across_pages_with_the_broken_last(people, as_marketer, monkeypatch):
    for name, text in [
        ("Three", "plan = gold"),
        ("Broken", "illness = flu"),
        ("Seven", "plan = free"),
        ("One", "spend = 1"),
    ]:
        save(people, name, text)
    people.open().drop_field("illness")
    monkeypatch.setattr("audience_site.audiences.views.shelf.AUDIENCES_A_PAGE", 2)
    assert [listed(as_marketer, order="largest", page=n) for n in (1, 2)] == [
        ["Seven", "Three"],
        ["One", "Broken"],
    ]
    assert listed(as_marketer, order="smallest") == ["One", "Three"]


def test_tags_outlive_a_save_and_favourites_are_each_users_own(people, as_marketer, as_viewer):
    gold, free = save(people, "Gold", "plan = gold"), save(people, "Free", "plan = free")
    as_marketer.post(f"{LIST}{gold.pk}/organise/", {"tags": " Spring  sale, spring SALE,, VIP"})
    as_marketer.post(f"{LIST}change/", {"do": "tag", "tags": "vip", "chosen": [gold.pk, free.pk]})
    saving.save(gold, mc.as_query("spend > 1"), None)
    assert Audience.objects.get(pk=gold.pk).tags == ["Spring sale", "VIP"]
    assert listed(as_viewer, tag="Vip") == ["Gold", "Free"] and listed(as_viewer, tag="spring sale") == [
        "Gold"
    ]
    for _ in range(2):
        as_viewer.post(f"{LIST}{free.pk}/favour/", {"favourite": "yes"})
    assert (listed(as_viewer, favourites=1), listed(as_marketer, favourites=1)) == (["Free"], [])


def test_what_an_experiment_rests_on_is_changed_only_by_its_owner_or_an_admin(
    people, marketer, admin, as_marketer
):
    kim = User.objects.create_user("kim", None, "marketer")
    base, spare = save(people, "Base", "plan = gold", kim), save(people, "Spare", "plan = free", kim)
    save(people, "Promo", 'audience "Base"', kim).splits.create(
        name="May", seed=1, shares=[{"name": "a", "percent": 100, "holdout": False}]
    )
    for change in (
        lambda: saving.save(base, mc.everyone(), marketer),
        lambda: saving.hand_over(base, marketer, marketer),
    ):
        with pytest.raises(Forbidden, match='feeds the experiment "May", so only its owner, kim'):
            change()
    page = as_marketer.post(f"{LIST}change/", {"do": "archive", "chosen": [base.pk, spare.pk]}, follow=True)
    assert "Archived 1 audience." in page.text and "only its owner" in page.text
    assert listed(as_marketer, archived=1) == ["Spare"]
    with pytest.raises(mc.BadInput, match="already an archived audience"):
        save(people, "spare", "everyone")

    saving.save(base, mc.as_query("spend > 1"), admin)
    saving.hand_over(base, marketer, kim)
    assert saving.save(base, mc.everyone(), marketer).version == 3


def test_amounts_read_as_money_in_the_datasets_currency(people, as_admin):
    assert as_admin.post("/data/people/currency/", {"currency": "euro"}).status_code == 422
    as_admin.post("/data/people/currency/", {"currency": "eur"})
    people.refresh_from_db()
    assert money_text(-1284.5, people.currency) == "−€1,284.50"
    assert [money_text(11.8 * 3, code) for code in ("", "JPY", "SEK")] == ["35.40", "¥35", "SEK\xa035.40"]
    assert cell_text(11.8 * 3) == "35.4"
