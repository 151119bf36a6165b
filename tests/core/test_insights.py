import math
import random
from datetime import UTC, date, datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import meeseeks_core as mc


def fill(db, field, values):
    with db.transaction() as tx:
        tx.replace([{"id": n, field: value} for n, value in enumerate(values)])
        tx.delete_others()


def assert_true_to(db, field, values, bins):
    """Each bin holds just the values between its edges, its clause finds them, and none is left out."""
    found = db.histogram(None, field, bins=bins)
    for each in found:
        inside = [
            v for v in values if (each.low is None or each.low <= v) and (each.high is None or v < each.high)
        ]
        assert each.count == len(inside) == db.count(str(each.clause))
    assert sum(each.count for each in found) == len(values)
    assert len(found) <= bins + 3


def test_a_histogram_of_any_numbers_holds_everyone_once(connect):
    db = connect({"x": "number"})
    numbers = st.floats(-9e15, 9e15) | st.integers(-20, 20)

    @settings(max_examples=40)
    @given(st.lists(numbers, min_size=1, max_size=60), st.integers(1, 12))
    @example([0.1, 0.2, 0.3, 0.7], 10)
    @example([2**53 - 1, -(2**53) + 1], 1)
    @example([2**53 - 1], 3)
    @example([5e-324, 0], 10)
    def check(values, bins):
        fill(db, "x", values)
        assert_true_to(db, "x", values, bins)

    check()


def test_a_histogram_of_any_days_holds_everyone_once(connect):
    db = connect({"x": "date"}, time_zone="Asia/Tokyo")
    days = st.dates(date(2, 1, 1), date(9998, 1, 1)) | st.dates(date(2026, 1, 1), date(2026, 3, 1))

    @settings(max_examples=30)
    @given(st.lists(days, min_size=1, max_size=30), st.integers(1, 12))
    @example([date(9999, 12, 31), date(2020, 1, 1)], 10)
    @example([date(9999, 12, 31)], 10)
    def check(values, bins):
        fill(db, "x", values)
        assert_true_to(db, "x", values, bins)

    check()


def test_edges_are_round_and_an_outlier_does_not_stretch_them(connect):
    db = connect({"spend": "number"})
    fill(db, "spend", [n + 0.37 for n in range(3, 480)] + [1_000_000])
    bins = db.histogram("spend < 150", "spend", bins=5)
    assert [(each.low, each.high, each.count) for each in bins] == [
        (0, 100, 97),
        (100, 200, 50),
        (200, 300, 0),
        (300, 400, 0),
        (400, 500, 0),
        (500, None, 0),
    ]


def test_whole_numbers_are_not_cut_into_fractions(connect):
    db = connect({"children": "number"})
    fill(db, "children", [0, 0, 1, 2, 2, 2])
    assert [(each.low, each.count) for each in db.histogram(None, "children")] == [(0, 2), (1, 1), (2, 3)]


def test_events_are_binned_by_their_last_time_in_the_datasets_zone(connect):
    db = connect({"orders": "events"}, time_zone="Asia/Tokyo")
    early, late = datetime(2026, 5, 10, 14, 30, tzinfo=UTC), datetime(2026, 5, 10, 15, 30, tzinfo=UTC)
    fill(db, "orders", [[("a", early)], [("a", early), ("b", late)], [("b", late)], []])
    bins = db.histogram(None, "orders")
    assert [(each.low, each.count) for each in bins] == [(date(2026, 5, 10), 1), (date(2026, 5, 11), 2)]


def test_a_histogram_needs_an_ordered_field_and_a_sane_number_of_bins(connect):
    db = connect({"x": "number", "plan": "category"})
    assert db.histogram(None, "x") == []
    with pytest.raises(mc.BadInput, match="no order"):
        db.histogram(None, "plan")
    with pytest.raises(mc.BadInput, match="1 or more"):
        db.histogram(None, "x", bins=0)
    with pytest.raises(mc.LimitExceeded):
        db.histogram(None, "x", bins=10**9)


@pytest.fixture
def golfers(connect):
    """200 gold among 2,000. Half of them play golf, against a tenth of the rest; star signs are noise."""
    db = connect({"plan": "category", "hobby": "tags", "sign": "category", "spend": "number"})
    dice = random.Random(1)

    def hobbies(n):
        return ["golf"] * (n < 100 or 200 <= n < 380) + ["polo"] * (n < 3) + ["sailing"] * (n < 20)

    db.index_many(
        {"id": n, "plan": "gold" if n < 200 else "free", "hobby": hobbies(n), "sign": dice.randrange(40)}
        for n in range(2000)
    )
    return db


def test_distinctive_values_are_neither_rare_nor_luck(golfers):
    found = golfers.distinctive("plan = gold", ["hobby", "sign"])
    assert [(each.value, each.count, each.share, each.baseline) for each in found] == [
        ("sailing", 20, 0.1, 0.01),
        ("golf", 100, 0.5, 0.14),
    ]
    assert found[0].lift == pytest.approx(10)
    assert golfers.count(found[1].clause) == 280


def test_distinctive_against_another_query(golfers):
    found = golfers.distinctive("plan = gold", against="plan = free", top=3)
    assert [(each.value, each.lift) for each in found] == [
        ("gold", math.inf),
        ("sailing", math.inf),
        ("golf", 5),
    ]


def test_nothing_is_distinctive_about_everyone_or_nobody(golfers):
    assert golfers.distinctive(None) == []
    assert golfers.distinctive("plan = lead") == []
    assert golfers.distinctive("plan = gold", against="plan = lead") == []
