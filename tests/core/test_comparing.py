"""Comparing groups: against statsmodels and scipy, and against a plain loop over people."""

import math
import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import confint_proportions_2indep

import meeseeks_core as mc
from meeseeks_core.reading.statistics import Moments, newcombe, welch

START = datetime(2026, 3, 1, 12, tzinfo=UTC)
GROUPS = {"held back": "arm = b", "mailed": "arm = a"}


def ends(interval):
    return interval.low, interval.high


def welch_by_scipy(own, other):
    return pytest.approx(tuple(stats.ttest_ind(own, other, equal_var=False).confidence_interval()), rel=1e-6)


@pytest.mark.parametrize(
    "counts", [(56, 70, 48, 80), (0, 10, 0, 20), (10, 10, 0, 1), (9000, 10**7, 800, 10**6)]
)
def test_the_interval_of_rates_is_newcombes(counts):
    assert ends(newcombe(*counts)) == pytest.approx(confint_proportions_2indep(*counts, method="newcomb"))


@pytest.mark.parametrize("sizes", [(2, 2), (2, 500), (5, 9), (300, 40), (500_000, 100_000)])
def test_the_interval_of_means_is_welchs(sizes):
    rng = np.random.default_rng(1)
    own, other = (1e6 + rng.lognormal(3, 1.5, size) for size in sizes)
    in_halves = Moments.of(own[:1]) + Moments.of(own[1:])
    assert ends(welch(in_halves, Moments.of(other))) == welch_by_scipy(own, other)


def test_intervals_cover_a_planted_effect_on_skewed_spend():
    rng, covered = np.random.default_rng(2), np.zeros(2)
    lift = 0.01 * math.exp(3.5 + 1.2**2 / 2)
    for _ in range(1000):
        hits = rng.binomial([45_000, 5000], [0.05, 0.04])
        spend = [
            Moments.of(rng.lognormal(3.5, 1.2, n)) + Moments(m - n)
            for n, m in zip(hits, (45_000, 5000), strict=True)
        ]
        rates, means = newcombe(hits[0], 45_000, hits[1], 5000), welch(*spend)
        covered += rates.low <= 0.01 <= rates.high, means.low <= lift <= means.high
    assert all(930 <= each <= 970 for each in covered), covered


@pytest.fixture
def shop(connect):
    rng = random.Random(3)

    def order():
        time = START + timedelta(seconds=rng.randrange(-5 * 86_400, 20 * 86_400))
        return rng.choice(["hat", "tent"]), time, rng.choice([-4, 10, 25.5, 300])

    people = [
        {
            "id": f"u{n}",
            "arm": rng.choice("aab"),
            "wave": str(n % 4),
            "spend": rng.choice([None, n]),
            "orders": [order() for _ in range(rng.randrange(4))],
        }
        for n in range(600)
    ]
    db = connect(spec={"arm": "category", "wave": "category", "spend": "number", "orders": "events"})
    db.index_many(people[:400])
    db.index_many(people[300:])
    return db, people


def check(result, people, lines_of):
    spend = {}
    for name, arm in (("mailed", "a"), ("held back", "b")):
        own = [lines_of(each) for each in people if each["arm"] == arm]
        spend[name] = [sum(amount for *_, amount in lines) for lines in own]
        buyers = sum(any(amount > 0 for *_, amount in lines) for lines in own)
        group = result[name]
        assert (group.people, group.converted, group.rate) == (len(own), buyers, buyers / len(own))
        assert group.mean == pytest.approx(np.mean(spend[name]))
    assert ends(result["mailed"].mean_difference) == welch_by_scipy(*spend.values())
    assert result["held back"].rate_difference is None


def test_a_goal_and_a_computed_value(shop):
    db, people = shop
    result = db.compare_groups(
        GROUPS,
        control="held back",
        converted="orders is set since 2026-03-05",
        value="total(orders since 2026-03-05)",
    )
    check(result, people, lambda person: [each for each in person["orders"] if str(each[1]) >= "2026-03-05"])


def test_someone_with_no_value_counts_as_0(shop):
    db, people = shop
    mailed = [each for each in people if each["arm"] == "a"]
    result = db.compare_groups(
        GROUPS | {"none": "arm = z"}, control="held back", converted=None, value="spend"
    )
    assert result["mailed"].mean == pytest.approx(np.mean([each["spend"] or 0 for each in mailed]))
    assert result["none"].rate is result["none"].mean_difference is None
    largest = db.compare_groups(GROUPS, control="held back", converted=None, value="largest(orders)")
    assert largest["mailed"].mean == pytest.approx(
        np.mean([max([0, *(a for *_, a in each["orders"])]) for each in mailed])
    )


def test_each_person_is_followed_from_their_own_first_record(shop):
    db, people = shop
    for wave in range(3):
        db.record("trial", f"wave in (0, {wave})", at=START + timedelta(days=3 * wave))

    def lines_of(person):
        entry = START + timedelta(days=3 * int(person["wave"]))
        hats = [each for each in person["orders"] if each[0] == "hat" and person["wave"] != "3"]
        return [each for each in hats if entry <= each[1] <= entry + timedelta(days=7)]

    goal = mc.AfterEntry("trial", mc.field("orders") == "hat", 7)
    result = db.compare_groups(GROUPS, control="held back", converted=goal)
    check(result, people, lines_of)
    by_day = result["mailed"].by_day
    assert len(by_day) == 7 and 0 < by_day[0] < by_day[-1] == result["mailed"].converted


def test_a_bare_day_counts_on_the_day_of_entry(connect):
    db = connect(spec={"arm": "category", "orders": "events"})
    days = ["2026-02-28", "2026-03-01", "2026-03-02", "2026-03-03"]
    db.index_many({"id": day, "arm": "a", "orders": [("hat", day)]} for day in days)
    db.record("trial", None, at=START)
    result = db.compare_groups(GROUPS, control="held back", converted=mc.AfterEntry("trial", "orders", 1))
    assert (result["mailed"].converted, result["mailed"].mean) == (2, 0)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"control": "nobody"}, "not one of the groups"),
        ({"value": "arm"}, "must be a number"),
        ({"value": "orders"}, "must be a number"),
        ({"converted": mc.AfterEntry("trial", "arm", 7)}, "no events"),
        ({"converted": mc.AfterEntry("trial", "orders", 0)}, "from 1 to"),
    ],
)
def test_bad_input_is_named(shop, options, problem):
    with pytest.raises(mc.BadInput, match=problem):
        shop[0].compare_groups(GROUPS, **{"control": "mailed", "converted": None} | options)
