"""Orders on the pages: timelines, figures, revenue, the RFM grid, templates and computed fields."""

import re
from datetime import UTC, datetime, timedelta

import pytest

import meeseeks_core as mc
from audience_site.audiences import suppression
from tests.site.test_insights import panel, save

NOW = datetime.now(UTC).replace(microsecond=0)
AUDIENCES = "/d/people/audiences/"


def line(key, days, amount, value="hat", category="Garden"):
    return {"key": key, "time": NOW - timedelta(days), "value": value, "amount": amount, "category": category}


@pytest.fixture
def shop(make_dataset):
    """u0 has three orders. u1 to u29 have one, of 10, and the last 10 of those are old. 30 have none."""
    spec = {
        "orders": {"kind": "events", "properties": {"category": "category"}},
        "basket": "events",
        "email": "email",
    }
    spec |= {"home": "location", "DateOfBirth": {"kind": "date", "personal": True}, "voucher": "category"}
    spec |= {"town": "category", "lat": "number", "clinic": {"kind": "events", "personal": True}}
    people = [
        {
            "id": f"u{n}",
            "email": f"u{n:02}@example.com",
            "voucher": f"V{n}",
            "town": f"T{n % 10}",
            "lat": n / 7,
        }
        | {"orders": [line("1", 5 if n < 20 else 200, 10)] if n < 30 else []}
        | {"basket": [("hat", NOW - timedelta(2 if n % 2 else 6))] if n < 4 else []}
        for n in range(60)
    ]
    people[0]["orders"] = [line("A", 400, 500), line("B", 40, 11.8), line("B", 40, 23.6, "pan", "Kitchen")]
    people[0]["orders"] += [line("B", 1, -11.8), line("C", 3, 5)]
    people[0] |= {
        "home": (52.52, 13.405),
        "clinic": [("x-ray", "2020-01-01"), ("scan", "2020-01-02T10:00:00Z")],
    }
    dataset = make_dataset(spec, people)
    dataset.currency = "EUR"
    dataset.save()
    return dataset


def test_one_timeline_has_every_fields_events_with_lines_under_their_order(shop, as_marketer, monkeypatch):
    monkeypatch.setattr("audience_site.insights.views.individuals.ENTRIES_A_PAGE", 4)
    first, second = (as_marketer.get("/d/people/people/", {"id": "u0", "page": n}) for n in (1, 2))
    entries = [*first.context["page"], *second.context["page"]]
    assert [each.key or each.lines[0].value for each in entries] == ["C", "hat", "B", "A", "scan", "x-ray"]
    assert [(each.value, each.is_refund, bool(each.time)) for each in entries[2].lines] == [
        ("hat", False, False),
        ("pan", False, False),
        ("hat", True, True),
    ]
    assert (entries[2].details, entries[2].lines[1].details) == ([], [("category", "Kitchen")])
    shop.open().update({"id": "u1", "orders": [line("1", 5, 10), line("1", 5, 2, "cap")]})
    order = as_marketer.get("/d/people/people/", {"id": "u1"}).context["page"][1]
    assert (order.details, order.lines[0].details) == ([("category", "Garden")], [])
    assert "Orders 3 · €528.60" in first.text and "€23.60" in first.text and "−€11.80" in first.text


def test_why_gives_the_figure_that_each_clause_tested(shop, as_marketer):
    shop.open().add_fields({"spent": {"kind": "computed", "as": "total(orders)"}})
    save(shop, "Buyers", "orders is set")
    for _ in range(3):
        shop.open().record("sends", "id = u0")
    expected = {
        "sends() within 7 days at most 2 times": "3 times",
        "orders is set within 180 days at least 3 times": "2 times, last on",
        "orders where (category = Kitchen) total > 100": "once, totalling €23.60",
        "orders = pan within 7 days": "0 times, last on",
        "average(orders within 90 days) > 80": "€14.30",
        "spent > 5": "€528.60",
        'bottom 2 by spent among (audience "Buyers")': "€528.60; the cut-off is €10.00",
        "sequence (basket is set) then not (orders is set)": "stopped after step 1 of 2",
        "home within 1 km of (53.52, 13.405)": "111.2 km away",
        "DateOfBirth anniversary in the next 7 days": "not set",
    }
    audience = save(shop, "All", mc.And(tuple(map(mc.as_query, expected))))
    reason = as_marketer.get("/d/people/people/", {"id": "u0", "audience": audience.pk}).context["reason"]
    assert [
        each.known[: len(start)] for each, start in zip(reason.inside, expected.values(), strict=True)
    ] == [*expected.values()]
    assert reason.inside[3].known.endswith(", outside that period")


def test_amounts_in_the_builder_carry_the_currency(shop, as_marketer):
    query = "average(orders) > 80 and orders where (amount < -5) total >= 3 and top 1 by total(orders)"
    page = as_marketer.get(f"{AUDIENCES}new/", {"q": query})
    assert re.findall(r"\S*€[0-9]+", page.context["sentence"]) == ["€80", "−€5", "€3"]
    assert "top 1: €528.60 or more" in page.text


def test_revenue_stands_beside_everyones_and_a_viewer_sees_none_of_a_few(
    shop, as_marketer, as_viewer, monkeypatch
):
    url = f"{AUDIENCES}{save(shop, 'Recent', 'orders is set within 30 days').pk}/activity/"
    found = as_marketer.get(url).context["activity"]
    assert (found.ours.times, found.ours.total, found.everyone.total) == (22, 718.6, 818.6)
    assert [(row.label, row.ours.people, row.everyone) for row in found.rows] == [
        ("Garden", 20, 30),
        ("Kitchen", 1, 1),
    ]
    page = as_viewer.get(url, {"field": shop.open().spec.field("clinic").id}).text
    assert "Garden" in page and not any(word in page for word in ("Kitchen", "Others", "linic", "x-ray"))
    assert "€" not in as_viewer.get(f"{AUDIENCES}{save(shop, 'Few buyers', 'lat > 4').pk}/activity/").text
    monkeypatch.setattr("audience_site.insights.activity.ROWS", 1)
    assert as_marketer.get(url).context["activity"].others.ours.total == 23.6


def test_the_rfm_grid_holds_each_buyer_once(shop, as_marketer, as_viewer):
    response = as_marketer.get(f"{AUDIENCES}rfm/")
    cells = [each for each in response.context["grid"].cells if each.sums.people]
    assert {each.label: (shop.open().count(str(each.clause)), each.sums.total) for each in cells} == {
        "3 to 4 times, in the last 30 days": (1, 528.6),
        "Once, in the last 30 days": (19, 190),
        "Once, 181 to 365 days ago": (10, 100),
    }
    assert "€190" in response.text and "€190" not in as_viewer.get(f"{AUDIENCES}rfm/").text


def test_templates_fit_the_fields_that_the_user_may_use(shop, as_marketer, as_viewer):
    def sizes(client):
        return [each.lacks or each.size for each in client.get(f"{AUDIENCES}gallery/").context["offers"]]

    assert sizes(as_marketer) == [2, 19, 0, 10, 30, 0, 20]
    assert sizes(as_viewer) == [2, 19, 0, 10, 30, 20, "a date field called birthday"]


def test_templates_find_orders_among_a_trackers_events(make_dataset, as_marketer):
    events = [("Product Added", NOW - timedelta(1)), ("Order Completed", NOW - timedelta(2))]
    make_dataset({"events": "events"}, [{"id": "a", "events": events}])
    offers = {each.template.name: each for each in as_marketer.get(f"{AUDIENCES}gallery/").context["offers"]}
    assert (offers["Abandoned cart"].size, offers["VIP"].lacks) == (1, "amounts in events")


def test_cards_have_an_others_row_leave_out_codes_and_follow_the_users_choice(shop, as_viewer, as_marketer):
    def titles(client):
        context = panel(client, "everyone").context
        return [each.card.title for each in context["charts"]], [each.title for each in context["hidden"]]

    town = next(each for each in panel(as_viewer, "everyone").context["charts"] if each.card.title == "town")
    assert (town.bars[-1].label, town.bars[-1].count) == ("Others", 24)
    assert titles(as_viewer)[1] == ["lat", "voucher"]
    spec = shop.open().spec
    for name, place, status in [
        ("voucher", "pinned", 204),
        ("town", "hidden", 204),
        ("clinic", "pinned", 422),
    ]:
        choice = {"card": f"{spec.field(name).id}-values", "place": place}
        assert as_viewer.post("/d/people/insights/arrange/", choice).status_code == status
    assert (titles(as_viewer)[0][0], titles(as_viewer)[1]) == ("voucher", ["town", "lat"])
    assert "town" in titles(as_marketer)[0]


def test_a_computed_field_sorts_members_and_is_as_guarded_as_what_tests_it(
    shop, as_marketer, as_admin, admin
):
    orders = shop.open().spec.field("orders").id
    menus = {"name": "Garden spend", "events": orders, "function": "total", "part": "category", "days": "90"}
    assert "Tick at least one" in as_marketer.post(f"{AUDIENCES}computed/new/", menus).text
    menus[f"{orders} category"] = "Garden"
    as_marketer.post(f"{AUDIENCES}computed/new/", menus)
    assert "already a field" in as_marketer.post(f"{AUDIENCES}computed/new/", menus | {"days": ""}).text
    field, email = map(shop.open().spec.field, ("Garden spend", "email"))
    suppression.mark(admin, shop, save(shop, "Small", "`Garden spend` between 1 and 6"), confirmed=True)

    members = f"{AUDIENCES}{save(shop, 'Recent', 'orders is set within 30 days').pk}/members/"
    as_marketer.get(members, {"choose": 1, "column": [field.id, email.id]})
    for sort, order, place in [(field.id, "", 0), (email.id, "descending", -1)]:
        row = as_marketer.get(members, {"sort": sort, "order": order}).context["rows"][place]
        assert (row.id, row.mark.label, [text for _, text in row.cells]) == (
            "u0",
            "Never exported",
            [None, "€5.00"],
        )

    url, menus = f"{AUDIENCES}computed/{field.id}/", menus | {"days": "365", "seen": field.formula}
    assert as_marketer.post(url, menus).status_code == 403
    assert "cannot be deleted" in as_marketer.post(f"{url}delete/", follow=True).text
    assert as_admin.post(url, menus).status_code == 302
    assert "Someone changed" in as_admin.post(url, menus | {"days": "7"}).text


def test_the_export_form_starts_with_email_and_remembers_all_columns_but_events(shop, as_marketer):
    form = as_marketer.get("/d/people/exports/new/").context
    assert (form["fields"][0].name, form["ticked"]) == ("email", ["email"])
    chosen = [shop.open().spec.field(name).id for name in ("town", "orders")]
    as_marketer.post("/d/people/exports/create/", {"definition": form["definition"], "fields": chosen})
    assert as_marketer.get("/d/people/exports/new/").context["ticked"] == ["town"]


def test_a_computed_amount_is_money_on_the_data_page_and_leads_the_members_it_chose(shop, as_admin):
    shop.open().add_fields({"spent": {"kind": "computed", "as": "total(orders)"}})
    assert "€0.00 to €528.60" in as_admin.get("/data/people/").text
    assert as_admin.get(f"{AUDIENCES}span/", {"field": "spent"}).json() == {"span": "range €0.00 to €528.60"}
    members = [save(shop, f"Over {n}", f"spent > {n}") for n in range(7)]
    columns = as_admin.get(f"{AUDIENCES}{members[0].pk}/members/").context["columns"]
    assert [each.name for each in columns[:2]] == ["email", "spent"]
    url = f"{AUDIENCES}computed/{columns[1].id}/delete/"
    assert "Over 4&quot; and 2 more." in as_admin.post(url, follow=True).text


def test_orders_are_first_broken_down_by_the_sort_of_product(make_dataset, as_marketer):
    properties = dict.fromkeys(["Accepts Marketing", "Source", "Vendor"], "category")
    dataset = make_dataset({"orders": {"kind": "events", "properties": properties}}, [{"id": "a"}])
    page = as_marketer.get(f"{AUDIENCES}{save(dataset, 'All', 'everyone').pk}/activity/")
    assert page.context["parts"] == ["Vendor", "Source", "value", "Accepts Marketing"]
    assert page.context["activity"].by == "Vendor"
