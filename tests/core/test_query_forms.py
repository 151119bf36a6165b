import json
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import meeseeks_core as mc
from meeseeks_core import And, Condition, InList, Not, Off, Or, Query, Test, field, limits
from meeseeks_core.query import grammar

a, b, c = (field(name) == 1 for name in "abc")
orders = field("orders")

TEXTS = {
    "a = 1 or b = 1 and not c = 1": a | (b & ~c),
    "NOT a = 1 AND b = 1": ~a & b,
    "(a=1 or b=1)and(c=1)": And((a | b, c)),
    "plan != gold": field("plan") != "gold",
    "plan not in (gold, silver)": field("plan").none_of("gold", "silver"),
    "plan in ()": field("plan").any_of(),
    "state = OR or country in (IN, IS)": (field("state") == "OR") | field("country").any_of("IN", "IS"),
    "age = 65+": field("age") == "65+",
    "x = not": field("x") == "not",
    "notes = a and listed = b": (field("notes") == "a") & (field("listed") == "b"),
    "last = a and split = b": (field("last") == "a") & (field("split") == "b"),
    "and in (or)": field("and") == "or",
    "`list` = a": field("list") == "a",
    '`Home ``town` = "New ""York"", NY"': field("Home `town") == 'New "York", NY',
    'email contains "@example."': field("email").contains("@example."),
    "email does not contain (a, b)": ~field("email").contains("a", "b"),
    "email is valid": field("email").is_valid(),
    "zip starts with 100": field("zip").starts_with(100),
    "zip not starts with 100": ~field("zip").starts_with(100),
    "tags has all (golf, ski)": field("tags").all_of(["golf", "ski"]),
    "tags has any of (golf)": field("tags").any_of("golf"),
    "tags has none (golf)": field("tags").none_of("golf"),
    "spend >= 99.5": field("spend") >= 99.5,
    "spend between 10 and 20 and a = 1": field("spend").between(10, 20) & a,
    "city is not set": field("city").is_not_set(),
    "joined < 2026-01-31": field("joined").before(date(2026, 1, 31)),
    "joined after 2026-01-31": field("joined").after("2026-01-31"),
    "joined within 30 days": field("joined").within(30),
    "joined in the last 1 day": field("joined").within(1),
    "renews in the next 7 days": field("renews").in_next(7),
    "last(orders) more than 90 days ago": orders.last().older_than(90),
    "First (orders) on 2026-01-01": orders.first().on("2026-01-01"),
    "orders = x at least 3 times within 14 days": orders.any_of("x").within(14).at_least(3),
    "orders != x exactly 1 time": ~orders.any_of("x").exactly(1),
    "orders is set since 2026-01-01 at most 2 times": orders.is_set().when(">=", "2026-01-01").at_most(2),
    "orders is set between 1 and 2 total > 200": orders.is_set().between(1, 2).totalling(">", 200),
    'everyone and not list "opted out"': mc.everyone() - mc.in_list("opted out"),
    'audience "Big spenders"': mc.audience("Big spenders"),
    "split(123) between 0 and 0.45": mc.InSplit(123, 0, 0.45),
}


@pytest.mark.parametrize(("text", "tree"), TEXTS.items())
def test_text_and_objects_give_the_same_tree(text, tree):
    assert mc.as_query(text) == tree
    assert Query.parse(str(tree)) == tree


KEYWORDS = ["not", "LIST", "everyone", "audience", "and", "or", "in", "is", "set", "last", "split", "total"]
words = st.sampled_from(KEYWORDS) | st.text('a1 \n"`(),=!<>{}', max_size=4) | st.text(max_size=4)


def some_test(*ops):
    sizes = {"set": (0, 0), "valid": (0, 0), "between": (2, 2)}
    sizes |= dict.fromkeys(["in", "all", "contains", "starts"], (0, 3))

    def of(op):
        least, most = sizes.get(op, (1, 1))
        return st.builds(Test, st.just(op), st.lists(words, min_size=least, max_size=most).map(tuple))

    return st.one_of([of(op) for op in ops])


numbers = ("in", "<", "<=", ">", ">=", "between")
dates = (*numbers, "within", "ago", "next", "anniversary_within", "anniversary_next")
any_test = some_test(*dates, "all", "contains", "starts", "set", "valid")
events = st.builds(
    Condition, words, some_test("in", "contains", "starts", "set"), window=st.none() | some_test(*dates)
)
formulas = st.builds(
    mc.Formula, st.sampled_from(["count", "total", "average", "largest"]), events
) | st.builds(mc.Formula, st.sampled_from(["distinct", "commonest"]), events, words)
steps = st.builds(mc.Step, events, st.none() | some_test("within"), st.none() | words)
leaves = st.one_of(
    st.builds(mc.Computed, formulas, any_test),
    st.builds(mc.InRank, st.sampled_from(["top", "bottom"]), st.just("10"), words | formulas, st.booleans()),
    st.builds(
        lambda first, more, last: mc.InSequence((mc.Step(first), *more)).then_not(last),
        events,
        st.lists(steps, max_size=2),
        events,
    ),
    st.builds(lambda name, *values: mc.field(name).near(values[:2], values[2], "miles"), *[words] * 4),
    st.builds(Condition, words, any_test, st.sampled_from([None, "first", "last"])),
    st.builds(
        Condition,
        words,
        any_test,
        window=st.none() | some_test(*dates),
        times=st.none() | st.builds(Test, st.sampled_from(["in", ">=", "<="]), st.tuples(words)),
        total=st.none() | some_test(*numbers),
    ),
    st.builds(InList, words) | st.builds(mc.InAudience, words) | st.just(mc.everyone()),
    st.builds(mc.InSplit, st.integers(0, 2**64 - 1), st.floats(0, 0.5), st.floats(0.5, 1)),
)


def trees(*wrappers):
    def around(inner):
        clauses = st.lists(inner, min_size=2, max_size=3).map(tuple)
        return st.one_of(clauses.map(And), clauses.map(Or), *(inner.map(wrapper) for wrapper in wrappers))

    return st.recursive(leaves, around, max_leaves=5)


@given(trees(Not))
def test_any_tree_prints_back_to_itself(tree):
    assert Query.parse(str(tree)) == tree


@settings(max_examples=50)
@given(trees(Not, Off))
def test_any_tree_survives_json(tree):
    assert Query.from_json(json.dumps(tree.to_json())) == tree


@pytest.mark.parametrize(
    "word",
    ["top", "bottom", "sequence", "then", "among", "by", "count", "total", "same", "anniversary", "km"],
)
def test_the_words_of_derived_clauses_are_still_fields_and_values(word):
    named = mc.field(word)
    assert Query.parse(f"{word} in ({word}) or {word} = {word}") == named.any_of(word) | named.any_of(word)
    assert Query.parse(f"{word} between 1 and 2") == named.between(1, 2)


def test_derived_clauses_read_as_their_objects():
    spend = mc.computed("total", orders.is_set().within(365))
    carts = mc.sequence("views").then("carts", 1, "hours", same="value").then_not(orders == "hat", 2)
    assert Query.parse("total(orders within 365 days) > 80") == (spend > 80)
    assert Query.parse("top 2.5% by total(orders within 365 days) among (a = 1)") == spend.top(
        2.5, percent=True, among=a
    )
    assert Query.parse("bottom 5 by last(orders)") == orders.last().bottom(5)
    assert carts == Query.parse(
        "sequence (views) then (carts is set) in 1 hour with same value then not (orders = hat) in 2 days"
    )


def test_every_name_inside_a_derived_clause_is_a_reference_and_can_be_renamed():
    text = (
        'top 5 by {0}a among (list "{0}b" or top 1% by count({0}c) among (audience "{0}d"))'
        " and sequence ({0}e is set) then not ({0}f where (price > 1)) and average({0}g) > 1"
    )
    query = Query.parse(text.format(""))
    assert [each.name for each in Off(query).references()] == list("abcdefg")
    assert [each.to for each in query.references()][:4] == ["field", "list", "field", "audience"]
    assert str(query.renamed(lambda each: "x" + each.name)) == text.format("x")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("top 1.5 by a", "whole number of people"),
        ("top 101% by a", "percentage from 0 to 100"),
        ("distinct(orders) > 1", "name a property"),
        ("count(orders) > 1 within 3 days", "inside its brackets"),
        ("count(orders has all (a, b)) > 1", "at most some values"),
        ("sequence (a = 1 at least 2 times)", "at most some values"),
        ("sequence (a) then not (b) then (c)", "Only the last step"),
        ("sequence (a)" + " then (a)" * 10, "Too many steps"),
        ("born anniversary within 3 hours", "within N days"),
        ("home within 3 km of (1)", "a latitude and a longitude"),
    ],
)
def test_a_malformed_derived_clause_says_why(text, problem):
    with pytest.raises(mc.BadInput, match=problem):
        Query.parse(text)


def test_text_leaves_out_switched_off_clauses():
    assert str(And((Or((a, b)), Off(c))) & Not(And((Off(a), b | c)))) == (
        "(a = 1 or b = 1) and not (b = 1 or c = 1)"
    )


def test_stored_json_of_version_1_still_reads():
    stored = """{"version": 1, "query": {"and": [
        {"field": "orders", "op": "set", "window": {"op": "within", "values": [30]}},
        {"off": {"not": {"list": "staff"}}}]}}"""
    assert Query.from_json(stored) == orders.is_set().within(30) & Off(~InList("staff"))


def test_a_dict_ands_fields_and_ors_values():
    assert mc.as_query({"gender": "male", "age": ["18-24", 25]}) == mc.as_query(
        "gender = male and age in (18-24, 25)"
    )


@pytest.mark.parametrize(
    "query", [{}, {"a": None}, {"a": {"b": 1}}, {"a": [[1]]}, {1: "a"}, "", 5, [a], a & "b = 1", field("a")]
)
def test_what_is_not_a_query_is_refused(query):
    with pytest.raises(mc.BadInput):
        mc.as_query(query)


@pytest.mark.parametrize(
    ("text", "position", "words"),
    [
        ("city = New York", 12, "double quotes"),
        ('city = "Oslo', 8, "never closed"),
        ("a in (1, 2", 11, 'expected ")"'),
        ("a = 1)", 6, "end of the query"),
        ("a = 1 and", 10, "expected a condition"),
        ("a is nice", 6, '"set"'),
        ("a", 2, "expected a test"),
        ("list = a", 6, "expected a value"),
        ("split(x) between 0 and 1", 7, "expected numbers"),
    ],
)
def test_a_syntax_error_gives_its_position(text, position, words):
    with pytest.raises(mc.QuerySyntaxError, match=f"position {position}:") as caught:
        Query.parse(text)
    assert caught.value.position == position
    assert words in str(caught.value)


@pytest.mark.parametrize(
    "clause",
    [
        {},
        {"and": [{"everyone": True}], "or": []},
        {"everyone": False},
        {"list": 1},
        {"field": "a", "op": "in"},
        {"field": "a", "op": "like", "values": ["x"]},
        {"field": "a", "op": "between", "values": [1]},
        {"field": "a", "op": "set", "windows": {"op": "within", "values": [1]}},
        {"field": "a", "op": "set", "window": {"op": "contains", "values": [1]}},
        {"field": "a", "op": "set", "moment": "middle"},
        {"split": {"seed": 1, "start": 0.5, "end": 0.2}},
    ],
)
def test_malformed_json_is_refused(clause):
    with pytest.raises(mc.QueryError):
        Query.from_json({"version": 1, "query": clause})


def test_a_later_version_of_the_json_is_refused():
    with pytest.raises(mc.QueryError, match="version 2"):
        Query.from_json({"version": 2, "query": {"everyone": True}})


def nested_objects(depth):
    query = a
    for _ in range(depth):
        query = Not(query)
    return query


NESTINGS = {
    "brackets": lambda depth: mc.as_query("(" * depth + "a in (1, 2)" + ")" * depth),
    "groups": lambda depth: mc.as_query("(a = 1 or " * depth + 'a = "("' + ")" * depth),
    "nots": lambda depth: mc.as_query("not " * depth + "a = 1"),
    "objects": lambda depth: mc.as_query(nested_objects(depth)),
    "json": lambda depth: Query.from_json(
        '{"version": 1, "query": ' + '{"not": ' * depth + '{"everyone": true}' + "}" * (depth + 1)
    ),
}


@pytest.mark.parametrize("nested", NESTINGS.values(), ids=NESTINGS)
def test_depth_is_limited_in_every_form(nested):
    deepest = nested(limits.QUERY_DEPTH)
    assert Query.parse(str(deepest)) == deepest == Query.from_json(deepest.to_json())
    for depth in (limits.QUERY_DEPTH + 1, 50_000):
        with pytest.raises(mc.QueryError, match="too deep"):
            nested(depth)


def test_depth_is_refused_before_parsing():
    with pytest.raises(mc.LimitExceeded, match="too deep"):
        Query.parse("= = " + "(" * 101)


def test_size_is_limited():
    values = [f"v {n}" for n in range(limits.CLAUSE_VALUES)]
    assert Query.parse(str(field("a").any_of(values))).test.values == tuple(values)
    doubled = a
    for _ in range(60):
        doubled = Or((doubled, doubled))
    too_long = "a = " + "x" * limits.QUERY_CHARACTERS
    for query in ({"a": [*values, "more"]}, doubled, " or ".join(["everyone"] * 300_000), too_long):
        with pytest.raises(mc.LimitExceeded):
            mc.as_query(query)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (12345678901234567, "12345678901234567"),
        (np.int64(7), "7"),
        (7.0, "7"),
        (19.99, "19.99"),
        (np.float32(0.1), "0.1"),
        (Decimal("1E+3"), "1000"),
        (True, "true"),
        (date(2026, 1, 31), "2026-01-31"),
        (datetime(2026, 1, 31, 8, tzinfo=UTC), "2026-01-31T08:00:00+00:00"),
    ],
)
def test_python_values_become_text(value, text):
    assert mc.as_text(value) == text


@pytest.mark.parametrize("value", [None, float("nan"), float("inf"), b"a", object(), Decimal("1e9999")])
def test_what_cannot_be_a_value_is_refused(value):
    with pytest.raises(mc.BadInput):
        mc.as_text(value)


def test_split_groups_cover_the_line_whatever_the_order_of_the_dict():
    groups = mc.split_groups({"holdout": 10, "a": 45, "b": 45}, seed=1)
    assert [(group.start, group.end) for group in groups.values()] == [(0.9, 1), (0, 0.45), (0.45, 0.9)]
    assert groups == mc.split_groups({"a": 45, "b": 45, "holdout": 10}, seed=1)


@pytest.mark.parametrize("weights", [{}, {"a": 0}, {"a": 2, "b": -1}, {"a": "1"}, {"a": float("nan")}, [1]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(mc.BadInput):
        mc.split_groups(weights, seed=1)


pieces = [name.strip("_").lower() for name in grammar.RULES.split() if name.isupper()]
pieces += [*'()",`=!<>', "a", "1", "last(", "split(", "\ud800", "\x00"]


@settings(max_examples=300)
@given(st.sampled_from(list(TEXTS)), st.lists(st.tuples(st.integers(0, 60), st.sampled_from(pieces))))
def test_garbled_text_parses_or_raises_our_error(text, insertions):
    for at, piece in insertions:
        text = f"{text[:at]} {piece} {text[at + len(piece) :]}"
    try:
        tree = Query.parse(text)
    except mc.BadInput:
        return
    assert Query.parse(str(tree)) == tree


def variants(node, junk):
    """The document with each node in turn replaced by `junk`."""
    yield junk
    if isinstance(node, dict):
        yield from ({**node, key: each} for key in node for each in variants(node[key], junk))
        yield from ({other: node[other] for other in node if other != key} for key in node)
    elif isinstance(node, list):
        yield from (
            [*node[:i], each, *node[i + 1 :]] for i in range(len(node)) for each in variants(node[i], junk)
        )


@pytest.mark.parametrize("junk", [None, True, -1, 10**400, 1e999, "", "\ud800", [], [[]], {}, {"field": []}])
def test_garbled_json_reads_or_raises_our_error(junk):
    whole = Or((*TEXTS.values(), Off(a)))
    for clause in whole.clauses:
        for document in variants(clause.to_json(), junk):
            try:
                tree = Query.from_json(document)
            except mc.BadInput:
                continue
            assert Query.from_json(json.dumps(tree.to_json())) == tree
