import json
import threading
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import meeseeks_core as mc
from audience_site.audiences import operators, resolve, saving, splits, suppression
from audience_site.audiences.draft import Rule, draft_of
from audience_site.audiences.models import Audience
from meeseeks_core import planner
from meeseeks_core.storage.server import Node
from tests.builder_form import Builder

NOW = datetime.now(UTC)
SPEC = {
    "city": "category",
    "plan": "category",
    "likes": "tags",
    "spend": "number",
    "joined": "date",
    "orders": "events",
    "email": "email",
    "note": "text",
}
PEOPLE = [
    {"id": "a", "city": "Oslo", "plan": "gold", "likes": ["golf", "ski"], "spend": 9, "email": "ann@x.org"},
    {"id": "b", "city": "Oslo", "plan": "free", "likes": ["ski"], "spend": 10, "joined": "2020-01-31"},
    {"id": "c", "city": "Rome", "plan": "gold", "spend": 1200.5, "orders": [("hat", NOW, 250)]},
    {"id": "d", "city": "Rome", "orders": [("hat", NOW - timedelta(100), 5), ("cap", NOW, 5)]},
    {"id": "e", "plan": "golden", "note": "hi"},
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
""".strip().splitlines()


def test_any_text_opens_counts_and_comes_back_the_same(build, dataset):
    for text in [*TEXTS, 'city = "two\nlines"', "not " * 99 + "spend > 9"]:
        query = mc.Query.parse(text)
        builder = build(text).do()
        assert builder["text"] == str(query)
        assert builder.size == dataset.open().count(resolve.expand(dataset, query)), text
        assert "<b>" not in builder.response.text


def test_every_offered_test_can_be_finished_and_counted(build, dataset):
    filled = {"many": ['["1"]'], "number": ["1", "2"], "days": ["3"], "day": ["2020-01-01", "2020-02-01"]}
    for name, kind in [*SPEC.items(), ("id", "id")]:
        builder = build().do(["add", "include", subject(dataset, name)])
        for operator in operators.menu_for(mc.kind_of(dataset.open().spec.field(name))):
            is_date = kind == "date" or operator.moment
            values = (
                ['["2020-01-01"]'] if is_date and operator.shape == "many" else filled.get(operator.shape, [])
            )
            builder.fields[f"c1.test.{operator.shape}"] = values
            builder.set("c1.test", operator.key)
            assert (builder["problem"], builder["unfinished"]) == ("", 0), operator
            assert builder.size == dataset.open().count(builder["text"])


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
            "People who have hat in orders in the last 1 day at least 2 times totalling more than 9.",
        ),
        ("last(orders) more than 90 days ago", "People whose last orders date is more than 90 days ago."),
    ],
)
def test_the_sentence(build, text, sentence):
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
    assert offered == {"city", "plan", "likes", "joined", "orders", "Staff", "Romans", "Everyone"}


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
    builder = build(f"({TEXTS[8]}) and {TEXTS[18]} and {TEXTS[11]}")
    verbs = (
        "add group subject pick unpick values move switch duplicate wrap remove up down text narrow restore"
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
    name = st.sampled_from([*builder.fields, "c1.off", "include.off", "c2.window", "c3.mode", "do"])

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
