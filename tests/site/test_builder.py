import json
import re
import threading
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import meeseeks_core as mc
from audience_site.audiences import operators, resolve, rules, saving, splits, suppression
from audience_site.audiences.clauses import Rule
from audience_site.audiences.draft import draft_of
from audience_site.audiences.models import Audience
from audience_site.audiences.sentence import describe
from audience_site.datasets.uses import users_of
from audience_site.exports.forms import SampleForm
from meeseeks_core import planner
from meeseeks_core.storage.server import Node
from tests.builder_form import Builder

NOW = datetime.now(UTC)
EARLIER = NOW - timedelta(hours=3)
HAT = {"value": "hat", "time": NOW, "amount": 250, "Aisle": "Garden", "price": 125}
SPEC = {
    "city": "category",
    "plan": "category",
    "likes": "tags",
    "spend": "number",
    "joined": "date",
    "orders": {"kind": "events", "properties": {"Aisle": "category", "price": "number"}},
    "cart": {"kind": "events", "retention_days": 30},
    "home": "location",
    "email": "email",
    "note": "text",
}
PEOPLE = [
    {"id": "a", "city": "Oslo", "plan": "gold", "likes": ["golf", "ski"], "spend": 9, "email": "ann@x.org"},
    {"id": "b", "city": "Oslo", "plan": "free", "likes": ["ski"], "spend": 10, "joined": "2020-01-31"},
    {"id": "c", "city": "Rome", "plan": "gold", "spend": 1200.5, "orders": [HAT], "cart": [("hat", EARLIER)]},
    {"id": "d", "city": "Rome", "orders": [("hat", NOW - timedelta(100), 5), ("cap", NOW, 5)]},
    {"id": "e", "plan": "golden", "note": "hi", "cart": [("cap", EARLIER)], "home": (59.9, 10.7)},
]


@pytest.fixture
def dataset(make_dataset):
    dataset = make_dataset(SPEC, PEOPLE)
    dataset.open().save_list("Staff", ["a"])
    saving.save(Audience(dataset=dataset, name="Romans"), mc.Query.parse("city = Rome"), None)
    return dataset


@pytest.fixture
def build(as_marketer, dataset):
    return lambda query="": Builder(as_marketer, dataset, query)


def subject(dataset, name):
    return f"field:{dataset.open().spec.field(name).id}"


TEXTS = """
everyone
not everyone
plan != gold and city in (Oslo, "New York")
plan in ()
plan not in ()
not not plan = gold
not (plan = gold or city = Oslo)
not (plan = gold and city = Oslo)
plan = gold or (city = Oslo and not (spend > 9 or likes = golf))
(plan = gold and city = Oslo) and spend < 100
(city = Oslo or city = Rome) and not list "Staff"
city is set and not (list "Staff" or audience "Romans")
not audience "Romans"
city contains (sl, om) and plan does not start with f
likes has all (golf, ski) or not likes has all (ski) or likes is not set
spend = 10 or spend in (9, 10) or spend != 9 or spend between 9 and 10 or not spend >= 10
joined = 2020-01-31 or joined in (2020-01-31, 2021-01-01) or joined <= 2020-01-31T10:30:00
not joined within 30 days and not joined more than 1 days ago and not joined in the next 2 days
orders in (hat, cap) within 14 days at least 1 times total > 200
not orders is set between 2020-01-01 and 2099-01-01 at most 1 times total between 1 and 20
orders is set on (2020-01-01, 2020-01-02) exactly 0 times total in (0, 5)
last(orders) within 7 days and first(orders) more than 90 days ago
email is valid or email contains "@x." or email is not valid or note is set
ID in (a, b) and ID does not contain b
split(7) between 0 and 0.5 or not split(7) between 0.25 and 1
city = "<b>""x""</b>&amp;"
orders where (Aisle = Garden and price > 50) within 24 hours
not orders = hat where (Aisle != Toys or not (amount > 5 and value starts with c)) at least 1 times
orders has all (hat, cap) where (price is set) or orders where (not price > 5)
last(orders) more than 30 minutes ago or last(orders = cap) not within 2 hours
average(orders) > 80 or count(orders within 30 days) != 1 or largest(orders contains a) is not set
total(orders where (Aisle = Garden)) between 1 and 300 and distinct(orders, value) >= 1
commonest(orders, Aisle) in (Garden, Toys) or commonest(orders, price) > 1
top 50% by spend or bottom 1 by joined or not top 1 by last(orders)
city = Oslo and plan != x and top 1 by spend among (city = Oslo and plan != x)
bottom 2.5% by total(orders = hat) among (audience "Romans" or top 1 by spend among (list "Staff"))
sequence (cart is set within 7 days) then not (orders is set)
not sequence (cart = hat) then (orders where (price > 1)) in 5 hours with same value then not (cart is set)
sends() within 7 days at most 2 times and not sends() since 2026-01-01
joined anniversary in the next 366 days and not joined anniversary within 0 days
home within 30 km of (59.91, 10.75) or not home within 1.5 miles of (-33, 151)
""".strip().splitlines()


def test_any_text_opens_counts_and_comes_back_the_same(build, dataset):
    for text in [*TEXTS, 'city = "two\nlines"', "not " * 99 + "spend > 9"]:
        query = mc.Query.parse(text)
        builder = build(text).do()
        assert builder["text"] == str(query)
        assert builder.size == dataset.open().count(resolve.expand(dataset, query)), text
        assert "<b>" not in builder.response.text


def test_every_offered_choice_can_be_finished_and_counted(build, dataset):
    def try_each(builder, slot, days=False):
        [menu] = [
            each for name, each in builder["tally"].draft.include.clauses[0].menus(spec) if name == slot
        ]
        for operator in menu:
            many = {"many": ['["2020-01-01"]' if days else '["1"]'], "day": ["2020-01-01", "2020-02-01"]}
            builder.fields[f"c1.{slot}.{operator.shape}"] = many.get(operator.shape, ["1", "2", "3"])
            builder.set(f"c1.{slot}", operator.key)
            assert (builder["problem"], builder["unfinished"]) == ("", 0), operator
            assert builder.size == dataset.open().count(builder["text"])

    spec = dataset.open().spec
    for name in ("city", "likes", "spend", "joined", "email", "note", "home", "id"):
        try_each(build().do(["add", "include", subject(dataset, name)]), "test", name == "joined")
    for slot in ("values", "window", "times", "total"):
        try_each(build("orders is set"), slot, slot == "window")
    for formula in ("average(orders)", "commonest(orders, Aisle)", "last(orders)"):
        try_each(build(f"{formula} is set"), "test", formula == "last(orders)")


def test_each_clause_shows_what_it_matches_and_what_is_left(build):
    builder = build('city is set and (plan = gold or spend = 10) and not list "Staff"')
    assert builder.figures == [("4", "4"), ("3", "3"), ("2", "2"), ("1", "3"), ("1", "2")]
    assert builder.size == 2


@pytest.mark.parametrize(
    ("text", "emptier"),
    [
        ("city = Oslo and spend > 100 and plan = gold", "c2"),
        ("city = Oslo and (plan = gold and spend > 100)", "c4"),
        ("city = Oslo and (spend > 100 or plan = none)", "c2"),
        ("city = Oslo and not (plan = gold or plan = free or plan = x)", "c3"),
    ],
)
def test_the_clause_that_emptied_the_audience_is_marked(build, text, emptier):
    assert [row.key for row in build(text).rows if row.state == "emptied"] == [emptier]


def test_an_unfinished_clause_is_not_counted_and_blocks_saving_and_export(build, dataset):
    for edit in (["add", "include", subject(dataset, "plan")], ["group", "exclude"]):
        builder = build("city = Oslo").do(edit)
        assert (builder.size, builder.rows[-1].state) == (2, "unfinished")
        assert "unfinished" in builder.save(name="X").text
        assert "unfinished" in builder.client.post("/d/people/exports/from-builder/", builder.fields).text
    assert build().save(name="X").status_code == 422
    assert not Audience.objects.filter(name="X").exists()


def test_a_value_that_cannot_be_read_gives_its_reason_and_no_number(build):
    builder = build("city = Oslo and spend > 5").set("c2.test.number", "plenty")
    assert "plenty" in builder.size
    assert builder.figures == [("2", ""), ("", "")]
    assert builder.save(name="X").status_code == 422


@pytest.mark.parametrize(
    ("text", "reason"), [("plan =", "position 7"), ("plam = x", 'Did you mean "plan"'), ("audience X", "X")]
)
def test_a_bad_link_opens_as_text_with_its_reason(build, text, reason):
    builder = build(text)
    assert (builder.response.status_code, builder["text"]) == (422, text)
    assert reason in builder.size


@pytest.mark.parametrize(
    ("edits", "text"),
    [
        ([["duplicate", "c2"]], "spend > 1 and (spend > 2 or spend > 3) and (spend > 2 or spend > 3)"),
        ([["remove", "c3"], ["remove", "c3"]], "spend > 1 and spend > 3"),
        ([["switch", "c2"]], "spend > 1"),
        ([["down", "c1"]], "spend > 1 or spend > 2 or spend > 3"),
        ([["up", "c3"], ["up", "c3"], ["up", "c3"]], "spend > 2 and spend > 1 and spend > 3"),
        ([["down", "c2"]], "spend > 1 and not (spend > 2 or spend > 3)"),
        ([["move", "c4", "include", "c1"]], "spend > 3 and spend > 1 and spend > 2"),
        ([["move", "c2", "c2", ""]], "spend > 1 and (spend > 2 or spend > 3)"),
        ([["wrap", "c1"], ["move", "c4", "c5", ""]], "(spend > 1 or spend > 3) and spend > 2"),
        ([["text", "plan = a or plan = b"], ["narrow", "city = c"]], "(plan = a or plan = b) and city = c"),
        ([["text", "plan = a"], ["pick", "c1", "test", " b ", "", "a", "c"]], "plan in (a, b, c)"),
        ([["text", "plan in (a, b)"], ["unpick", "c1", "test", "a"]], "plan = b"),
    ],
)
def test_edits(build, edits, text):
    assert build("spend > 1 and (spend > 2 or spend > 3)").do(*edits)["text"] == text


def test_switched_off_clauses_are_saved_and_reopened(build, as_marketer, dataset):
    build("city = Oslo and plan = gold").do(["switch", "c2"]).save(name="Oslo")
    builder = Builder(as_marketer, dataset, audience=Audience.objects.get(name="Oslo"))
    assert (builder.size, builder.figures) == (2, [("2", "2"), ("2", "")])
    assert builder.do(["switch", "c2"]).size == 1


def test_saving_takes_in_edits_that_no_reply_has_shown(build, dataset):
    build("city = Oslo").post("save/", ["values", "c1", "test", "Rome"], name="Late")
    assert set(dataset.open().ids(Audience.objects.get(name="Late").query)) == {"c", "d"}


def test_a_pasted_column_stays_whole(build):
    builder = build("id = a").do(["pick", "c1", "test", *map(str, range(5000)), "b"]).do()
    assert builder.size == 2
    assert "4,994 more" in builder.response.text


@pytest.mark.parametrize(
    ("text", "sentence"),
    [
        ("everyone", "Everyone."),
        ('everyone and not list "Staff"', "Everyone, except those who are on the list “Staff”."),
        (
            'city in (Oslo, "New York") and (spend between 1 and 2 or joined < 2026-01-31)',
            "People whose city is Oslo or “New York” and (whose spend is between 1 and 2"
            " or whose joined date is before 31 Jan 2026).",
        ),
        (
            "orders = hat within 1 days at least 2 times total > 9",
            "People who have at least 2 orders of hat in the last day totalling more than 9.",
        ),
        (
            'city = Oslo and (orders is set or list "Staff") and spend > 1',
            "People whose city is Oslo, who either have orders or are on the list “Staff”,"
            " and whose spend is more than 1.",
        ),
        (
            "last(orders) more than 30 days ago and last(orders) within 90 days",
            "People whose last order was more than 30 days ago and was in the last 90 days.",
        ),
        (
            "city = Oslo and (spend < 1 or spend > 9)",
            "People whose city is Oslo and whose spend is less than 1 or is more than 9.",
        ),
        ("not top 10% by spend", "Everyone, except those whose spend is in the top 10%."),
        (
            "home within 1 miles of (1, 2) and not top 1% by spend",
            "People whose home is within 1 mile of (1, 2), except those whose spend is in the top 1%.",
        ),
        (
            "city = Oslo or not top 1% by spend",
            "People whose city is Oslo or (who are not among those whose spend is in the top 1%).",
        ),
        (
            "cart is set within 7 days and bought is not set",
            "People who have “cart” events in the last 7 days and who have not bought.",
        ),
        ("sends() within 7 days at most 2 times", "People who have at most 2 sends in the last 7 days."),
        ("bought = hat at least 1 times", "People who have bought hat at least once."),
        (
            "not orders where (Aisle = Garden and price > 5) within 2 hours",
            "People who have no orders (where Aisle is Garden and price is more than 5) in the last 2 hours.",
        ),
        (
            "sequence (orders = tent) then (orders is set) in 1 hour with same Aisle then not (cart is set)",
            "People who have an order of tent followed by an order with the same Aisle within 1 hour,"
            " then no “cart” event.",
        ),
        (
            "average(orders within 365 days) > 80 or commonest(orders, Aisle) = Toys",
            "People whose average order in the last 365 days is more than 80"
            " or whose commonest Aisle in orders is Toys.",
        ),
        (
            "plan = gold and top 10% by total(orders) among (plan = gold)",
            "People whose plan is gold and whose total from orders is in the top 10% of those left so far.",
        ),
        (
            "joined anniversary in the next 7 days and home within 30 km of (52.5, 13.4)",
            "People whose joined date has an anniversary in the next 7 days"
            " and whose home is within 30 km of (52.5, 13.4).",
        ),
    ],
)
def test_the_sentence(build, dataset, text, sentence):
    dataset.open().add_fields({"bought": "events"})
    assert build(text)["sentence"] == sentence


def search(client, **parameters):
    response = client.get("/d/people/audiences/search/", parameters)
    return [(choice.label, choice.count) for choice in response.context["choices"]]


def test_search_offers_values_with_counts_and_what_was_typed(as_marketer, dataset):
    assert search(as_marketer, field="plan")[0] == ("gold", 2)
    assert search(as_marketer, field="plan", search="OL") == [("gold", 2), ("golden", 1), ("Use “OL”", None)]
    assert search(as_marketer, search="rom") == [("Romans", None), ("Rome", 2)]
    span = as_marketer.get("/d/people/audiences/span/", {"field": "spend"})
    assert span.json() == {"span": "range 9 to 1,200.5"}


def test_a_viewer_counts_but_never_on_personal_fields(as_viewer, dataset):
    dataset.open().change_field("spend", personal=True)
    builder = Builder(as_viewer, dataset, "city = Oslo")
    assert builder.size == 2
    assert builder.save(name="Mine").status_code == 403
    for name in ("email", "spend", "id"):
        assert Builder(as_viewer, dataset, f"{name} = 1").response.status_code == 403
        assert builder.post("count/", ["add", "include", subject(dataset, name)]).status_code == 403
        assert builder.post("count/", ["text", f"{name} = 1"]).status_code == 403
        assert builder.post("count/", **{"c1.subject": f"field:{name.upper()}"}).status_code == 403
        for page in ("search", "span"):
            assert as_viewer.get(f"/d/people/audiences/{page}/", {"field": name}).status_code == 403
    offered = {label for label, _ in search(as_viewer) + search(as_viewer, search="ann")}
    assert offered == {
        "city",
        "plan",
        "likes",
        "joined",
        "orders",
        "cart",
        "Staff",
        "Romans",
        "Sends",
        "Everyone",
    }


def test_any_tree_means_the_same_as_a_draft(dataset):
    db = dataset.open()
    leaves = st.sampled_from([mc.Query.parse(text) for text in TEXTS if "audience" not in text])

    def branches(inner):
        several = st.lists(inner, min_size=1, max_size=3).map(tuple)
        return st.one_of(several.map(mc.And), several.map(mc.Or), inner.map(mc.Not), inner.map(mc.Off))

    @settings(max_examples=100)
    @given(st.recursive(leaves, branches, max_leaves=6))
    def check(query):
        assume(query.active() is not None)
        assert set(db.ids(draft_of(query, db.spec).finished_query())) == set(db.ids(query))

    check()


def test_a_damaged_form_gives_a_count_or_one_of_our_own_errors(build, dataset):
    builder = build(" and ".join(f"({TEXTS[each]})" for each in (8, 18, 11, 28, 35, 36, 38)))
    verbs = (
        "add group subject pick unpick values move switch duplicate wrap remove up down text narrow restore"
        " where sequence"
    )
    words = [*(value for values in builder.fields.values() for value in values), *operators.BY_KEY, *TEXTS]
    odd = [
        "",
        "test",
        "total",
        "[1]",
        "[]",
        "1e999",
        "-1",
        "9" * 30,
        "split:everyone",
        "field:",
        "list:x",
        "\0",
    ]
    word = st.sampled_from(builder.fields["tree"]) | st.sampled_from(words) | st.sampled_from(odd) | st.text()
    edit = st.builds(
        lambda verb, rest: [verb, *rest], st.sampled_from(verbs.split()), st.lists(word, max_size=3)
    )
    name = st.sampled_from(
        [*builder.fields, "c1.off", "include.off", "c2.window", "c3.mode", "c4.role", "do"]
    )

    @settings(max_examples=200)
    @given(st.dictionaries(name, st.lists(word, max_size=2), max_size=2), st.lists(edit, max_size=2))
    def check(damage, edits):
        form = urlencode(builder.fields | {"do": list(map(json.dumps, edits))} | damage, doseq=True)
        response = builder.client.post(builder.url + "count/", form, "application/x-www-form-urlencoded")
        assert response.status_code in (200, 422)

    check()


def test_a_very_long_audience_shows_its_size_alone(build):
    builder = build().do(["text", " or ".join(f"spend = {number}" for number in range(251))])
    assert (builder.size, set(builder.figures)) == (2, {("", "")})
    assert builder.do(["remove", "c1"]).figures[-1] == ("0", "2")


def test_a_form_past_a_limit_is_refused(build):
    builder = build("city = Oslo")
    assert "Too many clauses" in builder.post("count/", *doubling(14)).text
    assert "inside each other" in builder.post("count/", *[["wrap", "c1"]] * 150).text
    assert "edits at once" in builder.post("count/", *[["switch", "c1"]] * 201).text


def doubling(times):
    """Wraps the whole draft in a group and copies that, again and again."""
    top = clauses = 1
    for _ in range(times):
        yield ["wrap", f"c{top}"]
        yield ["duplicate", f"c{top}"]
        top, clauses = clauses + 1, 2 * clauses + 1


@pytest.mark.parametrize(
    ("typed", "read"), [("1,200.5", "1200.5"), ("-1,000,000", "-1000000"), ("1,5", "1,5")]
)
def test_a_number_can_be_typed_as_the_page_writes_it(typed, read):
    assert Rule(operators.NUMBER[0], [typed]).test().values == (read,)


def test_a_warm_edit_is_one_plan_and_one_round_trip(as_marketer, admin, dataset, site_servers, monkeypatch):
    suppression.mark(admin, dataset, dataset.open().lists[0])
    shares = [
        {"name": "Mailed", "percent": 90, "holdout": False},
        {"name": "Held", "percent": 10, "holdout": True},
    ]
    splits.create(admin, resolve.find(dataset, "Romans"), "Spring", shares, seed=1)
    builder = Builder(as_marketer, dataset, 'audience "Romans" and spend > 1 and plan = gold')
    calls = []

    def spy(owner, name):
        original = getattr(owner, name)

        def counted(*arguments, **options):
            if threading.current_thread() is threading.main_thread():
                calls.append(owner)
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, counted)

    spy(planner, "plan")
    spy(Node, "send")
    assert builder.do(["remove", "c3"]).size == 1
    assert builder["tally"].exportable is not None
    assert (calls.count(planner), calls.count(Node)) == (1, len(site_servers))  # each shard is asked once

    new = (
        "sequence (cart is set) then (orders where (price > 1)) and average(orders) > 1 and top 50% by spend"
    )
    builder = Builder(as_marketer, dataset, f"{new} and plan = gold")
    calls.clear()
    assert builder.do(["remove", "c8"]).rows[-1].cutoff
    assert calls.count(Node) == len(site_servers)
    assert calls.count(planner) <= 3  # a rank also plans whom it ranks, and by what, to find its cached cut


def outline(builder):
    """All that the form holds, with its keys numbered in the page's order."""
    keys = [key for key in builder.fields["tree"] if key != ")"]
    renumbered = json.dumps(list(builder.fields.items()))
    return re.sub(r'"(c\d+)(?=[."])', lambda found: f'"{keys.index(found[1])}', renumbered)


def reopened(builder, dataset):
    name = f"Number {Audience.objects.count()}"
    assert builder.save(name=name).status_code == 200
    return Builder(builder.client, dataset, audience=Audience.objects.get(name=name))


def test_every_new_clause_survives_saving_and_undoing(build, dataset):
    for text in TEXTS[27:]:
        builder = build(text)
        before, form = outline(builder), urlencode(builder.fields, doseq=True)
        assert outline(builder.do(["text", "everyone"]).do(["restore", form])) == before
        again = reopened(builder, dataset)
        assert (outline(again), again["text"]) == (before, builder["text"])
        assert again.save().status_code == 200
        assert again["audience"].versions.count() == 1
        assert builder.client.get(again["audience"].get_absolute_url() + "versions/").status_code == 200


@pytest.mark.parametrize(
    ("text", "edits", "fields"),
    [
        ("city = Oslo and plan = gold and spend > 1", [["wrap", "c2"]], {"c4.mode": ["none"]}),
        ("city = Oslo and plan = gold", [["wrap", "c2"]], {"c3.mode": ["none"]}),
        ('city = Oslo and list "Staff"', [], {"c2.test": ["not set"]}),
        ("city = Oslo", [["wrap", "c1"]], {}),
        ('city = Oslo and not list "Staff"', [["wrap", "c1"]], {}),
        ("city = Oslo", [["wrap", "c1"]], {"c2.mode": ["all"], "include.mode": ["any"]}),
        ("orders where (price > 1)", [["wrap", "c3"]], {}),
        ("orders where (price > 1 and price < 9)", [["switch", "c3"]], {}),
    ],
)
def test_saving_keeps_the_shape_that_was_built(build, dataset, text, edits, fields):
    builder = build(text).do(*edits)
    builder.fields |= fields
    assert outline(reopened(builder.do(), dataset)) == outline(builder)


def test_a_switched_off_unfinished_clause_does_not_block_saving(build, dataset):
    builder = build("city = Oslo").do(["add", "include", subject(dataset, "plan")], ["switch", "c2"])
    assert not builder["blocked"]
    assert reopened(builder, dataset)["text"] == "city = Oslo"
    assert builder.do(["remove", "c1"])["blocked"]
    assert "Say whom to include" in builder.save(name="Everybody").text


def test_an_events_row_keeps_its_values_whatever_is_asked(build):
    builder = build("orders = hat where (price > 1) within 2 hours").set("c1.values", "set")
    builder.set("c1.measure", "last").set("c1.measure", "total").set("c1.test.number", "5")
    assert (
        builder.set("c1.values", "in many")["text"]
        == "total(orders = hat where (price > 1) within 2 hours) >= 5"
    )


def test_where_rows_are_added_searched_and_kept_inside_their_row(build, dataset, as_marketer):
    aisle = subject(dataset, "orders").replace("field", "property") + ":Aisle"
    assert search(as_marketer, properties="orders", search="gar") == [("Garden", 1)]
    assert search(as_marketer, field="orders", property="Aisle") == [("Garden", 1)]
    assert search(as_marketer, field="orders", property="value", counting="commonest") == [
        ("cap", 1),
        ("hat", 1),
    ]
    builder = build("orders is set and city = Rome").do(["where", "c1", aisle])
    assert (builder.size, builder["blocked"]) == (2, True)
    builder.do(["pick", "c4", "test", "Garden"], ["down", "c4"], ["move", "c4", "include", ""])
    assert builder.do(["move", "c2", "c3", ""])["text"] == "orders where (Aisle = Garden) and city = Rome"
    assert builder.post("count/", ["add", "include", aisle]).status_code == 422
    assert builder.do(["remove", "c4"])["text"] == "orders is set and city = Rome"


def test_a_sequence_shows_how_many_reach_each_step(build):
    builder = build("city is set and sequence (cart is set) then (orders is set) then not (orders = cap)")
    assert builder.figures == [("4", "4"), ("1", "1"), ("2", ""), ("1", ""), ("1", "")]
    assert [row.share for row in builder.rows[2:]] == [1, 0.5, 0.5]
    assert "Only the last step" in builder.do(["up", "c5"]).rows[1].note
    assert builder["blocked"]
    assert "must begin with" in builder.do(["up", "c5"]).rows[1].note


def test_a_new_step_goes_before_then_no(build, dataset):
    builder = build("sequence (cart is set) then not (orders is set)")
    builder.do(["add", "c1", f"field:{dataset.open().spec.field('cart').id}", "cap"])
    assert builder["text"] == "sequence (cart is set) then (cart = cap) then not (orders is set)"


def test_then_no_keeps_its_no_while_the_step_before_it_is_replaced(build, dataset):
    builder = build("sequence (cart is set) then not (orders is set) in 2 days")
    assert builder.do(["remove", "c2"])["blocked"]
    builder.do(["add", "c1", f"field:{dataset.open().spec.field('cart').id}", "cap"])
    assert builder["text"] == "sequence (cart = cap) then not (orders is set) in 2 days"


def test_a_rank_shows_its_cut_off_and_follows_the_clauses_above_it(build):
    builder = build("city = Oslo and top 1 by spend")
    assert (builder.size, builder.rows[1].cutoff) == (0, "top 1: 1,200.50 or more")
    assert (builder.set("c2.among", "above").size, builder.rows[1].cutoff) == (1, "top 1: 10 or more")
    assert builder.do(["values", "c1", "test", "Rome"])["text"].endswith("among (city = Rome)")
    assert build(builder["text"]).fields["c2.among"] == ["above"]
    assert "whole number" in builder.set("c2.test.rank", "1.5").rows[1].note
    builder.set("c2.test.rank", "1")
    assert "Too many clauses" in builder.post("count/", *[["duplicate", "c2"]] * 40).text


@pytest.mark.parametrize(
    ("text", "is_said"),
    [
        ("cart is set within 30 days", False),
        ("cart is set within 31 days", True),
        ("cart is set within 721 hours", True),
        ("cart is not set", False),
        ("last(cart) more than 60 days ago", True),
        (f"cart is set since {NOW.date() - timedelta(29)}", False),
        (f"count(cart since {NOW.date() - timedelta(30)}) > 1", True),
        ("last(cart) within 7 days", False),
        ("orders is set within 9999 days", False),
    ],
)
def test_a_window_past_the_retention_says_so(build, text, is_said):
    assert ("last 30 days" in build(text).rows[0].hint) == is_said


PERSONAL = [
    "orders where (Aisle = Garden)",
    "commonest(orders, Aisle) = Garden",
    "top 1% by spend",
    "top 1% by total(orders)",
    "top 1% by joined among (spend > 1)",
    "sequence (cart is set) then not (orders = hat)",
    "lifetime > 1",
    "home within 1 km of (59.9, 10.7)",
]


def test_a_viewer_reaches_no_personal_field_through_any_new_clause(as_viewer, build, dataset):
    db = dataset.open()
    db.add_fields({"lifetime": {"kind": "computed", "as": "total(orders)"}})
    for name in ("spend", "orders"):
        db.change_field(name, personal=True)
    own = Builder(as_viewer, dataset, "cart is set")
    for text in PERSONAL:
        theirs = build(text)
        assert Builder(as_viewer, dataset, text).response.status_code == 403
        assert own.post("count/", ["text", text]).status_code == 403
        assert as_viewer.post(own.url + "count/", theirs.fields).status_code == 403
        url = reopened(theirs, dataset)["audience"].get_absolute_url()
        for page in (as_viewer.get(url), as_viewer.get(url + "versions/")):
            assert "a personal field" in page.text
            assert not re.search(r"Garden|\bhat\b|59\.9|1,200|\b250\b|or more", page.text), text
    for parameters in ({"properties": "orders"}, {"field": "orders", "property": "Aisle"}):
        assert as_viewer.get("/d/people/audiences/search/", parameters).status_code == 403
    assert search(as_viewer, events="1") == [("cart", None)]
    assert Builder(as_viewer, dataset, "top 1% by joined").rows[0].cutoff == ""
    for text in ("top 1 by joined", 'top 1% by joined among (list "Staff")'):
        assert Builder(as_viewer, dataset, text).response.status_code == 403


def test_uses_renames_holdouts_and_rules_see_inside_new_clauses(build, dataset, admin):
    text = 'top 1 by total(orders) among (audience "Romans" or list "Staff") or sequence (cart is set)'
    audience, db, romans = (
        reopened(build(text), dataset)["audience"],
        dataset.open(),
        resolve.find(dataset, "Romans"),
    )
    for thing in (db.spec.field("orders"), db.spec.field("cart"), db.lists[0], romans):
        assert [use.name for use in users_of(dataset, thing)] == [audience.name]
    db.change_field("cart", name="baskets")
    shares = [
        {"name": "Held", "percent": 99, "holdout": True},
        {"name": "Sent", "percent": 1, "holdout": False},
    ]
    splits.create(admin, romans, "Spring", shares, seed=1)
    builder = Builder(build().client, dataset, audience=audience)
    assert (builder["text"], builder.size) == (text.replace("cart", "baskets"), 2)
    assert builder["tally"].exportable == 1
    suppression.mark(admin, dataset, audience)
    assert rules.never_export_lists(dataset) == rules.consent_lists(dataset) == {db.lists[0].id}


@pytest.mark.parametrize(("typed", "k"), [("1.000", 1000), ("1 000", 1000), ("1.0000", None), ("2.5", None)])
def test_the_size_of_a_sample_is_never_read_as_a_fraction(typed, k):
    form = SampleForm({"k": typed})
    assert (form.cleaned_data["k"] if form.is_valid() else None) == k


def test_an_erasure_reaches_whom_a_rank_is_among(build, dataset, command):
    audience = reopened(build("top 1 by spend among (email = ann@x.org or plan = free)"), dataset)["audience"]
    command("erase", "a", "--dataset", "people")
    audience.refresh_from_db()
    assert "ann@" not in json.dumps(audience.definition)
    assert list(dataset.open().ids(audience.query)) == ["b"]


def test_entering_and_leaving_have_rows_and_words(dataset):
    query = mc.Query.parse('entered "Romans" within 7 days and not left "Romans"')
    with dataset.open().snapshot() as snapshot:
        assert draft_of(query, snapshot.spec).finished_query() == query
        assert describe(dataset, snapshot, query) == (
            "People who entered “Romans” in the last 7 days and who did not leave “Romans”."
        )
