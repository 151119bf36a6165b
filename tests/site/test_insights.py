"""The insights panel, members, one person, and comparing audiences."""

import json
import re
from datetime import UTC, datetime
from html import unescape
from urllib.parse import parse_qs, urlsplit

import pytest

import meeseeks_core as mc
from audience_site.audiences import resolve, saving
from audience_site.audiences.models import Audience
from tests.builder_form import Builder

MARKUP = '<i x="1">\'=(a, b)'


@pytest.fixture
def people(make_dataset):
    """120 people. The 30 gold all play golf, as do 6 of the rest."""
    spec = {"plan": "category", "age": "category", "hobby": "tags", "spend": "number", "joined": "date"}
    spec |= {"orders": "events", "email": "email", "phone": "phone"}
    spec |= {"illness": {"kind": "category", "personal": True}}
    profiles = [
        {
            "id": f"u{n}",
            "plan": "gold" if n < 30 else "free",
            "age": ("65+", "65+", "9-17", "18-24")[n % 4],
            "hobby": ["golf", MARKUP] if n < 36 else ["chess"],
            "spend": n * 10,
            "joined": f"2025-{n % 12 + 1:02}-15",
            "orders": [("hat", datetime(2026, 1, n % 28 + 1, tzinfo=UTC), 9.5)],
            "email": f"u{min(n, 118)}@example.com",
            "phone": f"020 7946 0{n:03}",
            "illness": "asthma" if n < 30 else "flu",
        }
        for n in range(120)
    ]
    return make_dataset(spec, profiles, country="GB")


def save(dataset, name, text):
    return saving.save(Audience(dataset=dataset, name=name), mc.as_query(text), None)


def panel(client, query, **extra):
    return client.post("/d/people/insights/", {"query": json.dumps(mc.as_query(query).to_json()), **extra})


def count_behind(dataset, link):
    [text] = parse_qs(urlsplit(unescape(link)).query)["q"]
    return dataset.open().count(resolve.expand(dataset, mc.as_query(text)))


def test_each_field_is_set_against_everyone(people, as_marketer):
    charts = {chart.card.title: chart.bars for chart in panel(as_marketer, "plan = gold").context["charts"]}
    assert [(bar.label, bar.share, bar.baseline) for bar in charts["plan"]] == [("gold", 1, 0.25)]
    assert [bar.label for bar in charts["age"]] == ["9-17", "18-24", "65+"]
    for title in ("spend", "joined", "orders: last time"):
        assert sum(bar.count for bar in charts[title]) == 30
        assert sum(bar.baseline for bar in charts[title]) == pytest.approx(1)


def test_what_defines_an_audience_is_not_called_distinctive(people, as_marketer):
    save(people, "Gold", "plan = gold")
    lifts = panel(as_marketer, 'audience "Gold"').context["lifts"]
    assert {each.value for each in lifts} == {"asthma", "golf", MARKUP}


def test_every_bar_adds_a_clause_that_finds_just_its_people(people, as_marketer):
    response = panel(as_marketer, "plan = gold", editable="yes")
    bars = [*response.context["lifts"], *(bar for chart in response.context["charts"] for bar in chart.bars)]
    clauses = map(unescape, re.findall(r'data-add-clause="([^"]*)"', response.text))
    assert people.open().count_many(clauses, within="plan = gold") == [bar.count for bar in bars]
    assert MARKUP not in response.text

    links = re.findall(r'href="(/[^"]*)"', panel(as_marketer, "plan = gold").text)
    assert [count_behind(people, link) for link in links] == [bar.count for bar in bars]


def test_nobody_and_a_bad_query_draw_no_charts(people, as_marketer):
    assert "Nobody matches" in panel(as_marketer, "plan = lead").text
    assert panel(as_marketer, "plam = gold").status_code == 422
    assert as_marketer.post("/d/people/insights/", {"query": "{"}).status_code == 422


def test_a_viewer_never_meets_a_personal_field_or_a_person(people, as_viewer):
    gold, free = save(people, "Gold", "plan = gold"), save(people, "Free", "plan = free")
    for page in (
        panel(as_viewer, "plan = gold"),
        as_viewer.get("/d/people/compare/", {"a": [gold.pk, free.pk]}),
    ):
        assert "golf" in page.text and "asthma" not in page.text and "illness" not in page.text
    assert panel(as_viewer, "illness = asthma").status_code == 403
    assert panel(as_viewer, "id = u1").status_code == 403
    assert as_viewer.get("/d/people/people/?id=u1").status_code == 403
    assert as_viewer.get(f"/d/people/audiences/{gold.pk}/members/").status_code == 403


def test_members_are_paged_and_the_chosen_columns_are_remembered(people, as_marketer):
    url = f"/d/people/audiences/{save(people, 'Free', 'plan = free').pk}/members/"
    as_marketer.get(url, {"choose": 1, "column": people.open().spec.field("spend").id})
    pages = [as_marketer.get(url, {"page": page}).context["rows"] for page in (1, 2)]
    assert list(map(len, pages)) == [50, 40]
    shown = {row.id: [text for _, text in row.cells] for rows in pages for row in rows}
    assert shown == {f"u{n}": [f"{n * 10:,}"] for n in range(30, 120)}


@pytest.mark.parametrize("wanted", [" u7 ", "U7@Example.com", "+44 20 7946 0007"])
def test_a_person_is_found_by_id_email_or_phone(people, as_marketer, wanted):
    response = as_marketer.get("/d/people/people/", {"id": wanted})
    assert response.context["person"].id == "u7"
    assert MARKUP not in response.text and MARKUP in unescape(response.text)


def test_a_shared_address_offers_each_person_and_a_stranger_nobody(people, as_marketer):
    assert as_marketer.get("/d/people/people/?id=u118@example.com").context["matches"] == ["u118", "u119"]
    for stranger in ("U7", "x" * 5000, "\0"):
        assert "Nobody in people" in as_marketer.get("/d/people/people/", {"id": stranger}).text


def outline(reason):
    return (reason.holds, reason.known, *map(outline, reason.inside))


def test_why_out_ticks_each_clause_and_looks_inside_other_audiences(people, as_marketer):
    people.open().save_list("Staff", ["u7"])
    gold = save(people, "Gold", "plan = gold")
    query = mc.as_query('audience "Gold" and spend > 50 and not (list Staff or age = 65+)')
    promo = save(people, "Promo", query & mc.Off(mc.as_query("hobby = chess")))
    context = as_marketer.get("/d/people/people/", {"id": "u7", "audience": promo.pk}).context
    assert outline(context["reason"]) == (
        *(False, ""),
        (True, "", (True, "gold")),
        (True, "70"),
        (False, "", (True, ""), (False, "18-24")),
        (None, ""),
    )
    assert context["memberships"].inside == [gold]
    assert [each.name for each in context["person"].lists()] == ["Staff"]


def test_a_broken_audience_is_named_and_spoils_no_other(people, as_marketer):
    gold, old = save(people, "Gold", "plan = gold"), save(people, "Old", "age = 65+")
    people.open().drop_field("age")
    found = as_marketer.get("/d/people/people/?id=u0").context["memberships"]
    assert (found.inside, found.broken) == ([gold], [old])


def test_the_regions_are_exact_and_each_opens_in_the_builder(people, as_marketer):
    texts = ("plan = gold", "spend between 200 and 590", "age = 65+")
    keys = [save(people, f"Audience {n}", text).pk for n, text in enumerate(texts)]
    a, b, c = (set(people.open().ids(text)) for text in texts)
    response = as_marketer.get("/d/people/compare/", {"a": keys})
    expected = [a - b - c, b - a - c, c - a - b, a & b - c, a & c - b, b & c - a, a & b & c, a | b | c]
    overlap = response.context["overlap"]
    assert [*(region.count for region in overlap.regions), overlap.union] == list(map(len, expected))
    links = re.findall(r'href="([^"]*)" aria-label="Open in', response.text)
    assert [count_behind(people, link) for link in links] == list(map(len, expected))
    assert [circle.size for circle in overlap.circles] == [30, 40, 60]


def test_compare_takes_two_or_three_known_audiences(people, as_marketer):
    keys = [save(people, f"Audience {n}", "plan = lead").pk for n in range(4)]
    assert "overlap" not in as_marketer.get("/d/people/compare/", {"a": [keys[0], keys[0], ""]}).context
    assert as_marketer.get("/d/people/compare/", {"a": keys[:2]}).context["overlap"].union == 0
    assert as_marketer.get("/d/people/compare/", {"a": keys}).status_code == 422
    assert as_marketer.get("/d/people/compare/", {"a": [keys[0], "x"]}).status_code == 422


def test_why_copes_with_the_deepest_audience_allowed(people, as_marketer):
    query = mc.as_query("plan = gold")
    for level in range(98):
        query = (mc.And, mc.Or)[level % 2]((query, mc.as_query(f"spend >= {level}")))
    deep = save(people, "Deep", query)
    response = as_marketer.get("/d/people/people/", {"id": "u7", "audience": deep.pk})
    assert response.text.count("Spend is at least") == 98


AWKWARD = {"{a} `b`": "tags", "^.*$": "number", "not": "date", "seen": "events"}


@pytest.mark.parametrize(
    "cells",
    [
        [],
        [{}],
        [{"^.*$": -1.5e-7, "not": "0001-01-02"}, {"^.*$": 2**53 - 1, "not": "9999-12-31"}],
        [{"not": "2026-01-01"}, {"not": "2026-01-01T10:00:00Z", "{a} `b`": ['"', "a\nb", "٣"]}],
        [{"seen": [("a", "2026-01-01"), ("a", "2026-01-02T10:00:00Z", -0.5)]}],
    ],
)
def test_every_page_takes_awkward_data(make_dataset, as_admin, cells):
    profiles = [{"id": f"U{n}@example.com", **each} for n, each in enumerate(cells)]
    dataset = make_dataset(AWKWARD, profiles, id_kind="email")
    everyone, seen = save(dataset, "All", "everyone"), save(dataset, "Seen", "first(seen) within 9 days")
    urls = ["/data/", "/data/people/", f"/d/people/audiences/{everyone.pk}/members/", "/d/people/people/"]
    urls += [f"/d/people/compare/?a={everyone.pk}&a={seen.pk}"]
    urls += [f"/d/people/people/?id=u{n}@example.com&audience={seen.pk}" for n in range(len(cells))]
    assert [as_admin.get(url).status_code for url in urls] == [200] * len(urls)
    response = panel(as_admin, "everyone")
    counts = [bar.count for chart in response.context["charts"] for bar in chart.bars]
    assert [count_behind(dataset, link) for link in re.findall(r'href="(/[^"]*)"', response.text)] == counts


@pytest.mark.parametrize("size", [1, 19, 20])
def test_a_viewer_gets_no_breakdown_of_fewer_than_twenty_people(people, as_viewer, as_marketer, size):
    ids = [f"u{n}" for n in range(size)]
    few, gold = save(people, "Few", f"id in ({', '.join(ids)})"), save(people, "Gold", "plan = gold")
    people.open().add_to_list("Some", ids)
    is_shown = size == 20
    for query in (few.reference, 'list "Some"', f"spend < {size * 10}"):
        assert ("golf" in panel(as_viewer, query).text) == is_shown
        assert "golf" in panel(as_marketer, query).text
    compared = as_viewer.get("/d/people/compare/", {"a": [gold.pk, few.pk]}).text
    assert ("In both" in compared, "fewer than 20 people" in compared) == (is_shown, not is_shown)

    for picked in ('audience "Few"', 'list "Some"'):
        builder = Builder(as_viewer, people, picked)
        assert builder.size == size
        narrowed = [
            builder.post("count/", ["narrow", "hobby = golf"]),
            Builder(as_viewer, people, f"{picked} and hobby = golf").response,
            panel(as_viewer, f"{picked} or hobby = chess"),
        ]
        assert {each.status_code for each in narrowed} == {200 if is_shown else 403}


def test_a_viewer_is_offered_no_values_of_a_tiny_dataset(make_dataset, as_viewer):
    make_dataset({"city": "category", "spend": "number"}, [{"id": "a", "city": "Oslo", "spend": 77}])
    for path in ("search/?field=city", "search/?search=osl", "span/?field=spend"):
        assert not re.search("Oslo|77", as_viewer.get(f"/d/people/audiences/{path}").text)
