"""Samples and splits. Seeds are fixed, and a fair draw would pass each bound 999 times in 1,000."""

import io
import random
from collections import Counter
from fractions import Fraction

import polars as pl
import pytest

import meeseeks_core as mc

SPEC = {"n": "number"}
CHI_SQUARE_BOUND = {1: 10.83, 2: 13.82, 9: 27.88, 99: 148.2}


def people(numbers):
    return pl.DataFrame({"id": [f"u{n}" for n in numbers], "n": list(numbers)})


def assert_fits(observed, expected):
    assert observed.keys() <= expected.keys()
    statistic = sum((observed[cell] - count) ** 2 / count for cell, count in expected.items())
    assert statistic < CHI_SQUARE_BOUND[len(expected) - 1]


def assert_independent(one, other, everyone):
    shares = len(one) / len(everyone), len(other) / len(everyone)
    expected = len(everyone) * shares[0] * shares[1]
    variance = expected * (1 - shares[0]) * (1 - shares[1])
    assert (len(one & other) - expected) ** 2 / variance < CHI_SQUARE_BOUND[1]


@pytest.fixture
def db(connect):
    db = connect(SPEC)
    db.index_many(people(range(10_000)))
    return db


def test_samples_are_uniform_over_very_unequal_shards(start_server):
    # New servers: a write goes to the one that uses least memory, which earlier tests would sway.
    with mc.Store([start_server().url for _ in range(3)]) as store:
        db = store.open(spec=SPEC)
        for numbers in (range(10, 30_000), range(3, 10), range(3)):
            db.index_many(people(numbers))
        sizes = sorted(shard.profiles for shard in store.shards())
        assert 0 < sizes[-2] <= 10 < sizes[-1]
        samples = [db.sample("n < 100", 10, seed=seed) for seed in range(300)]
    assert all(len(set(sample)) == 10 for sample in samples)
    assert_fits(Counter(each for sample in samples for each in sample), {f"u{n}": 30 for n in range(100)})
    firsts = Counter(int(sample[0][1:]) // 10 for sample in samples)
    assert_fits(firsts, dict.fromkeys(range(10), 30))


def test_a_seed_gives_the_same_people_whatever_the_layout(urls, start_server):
    with mc.connect(start_server().url, spec=SPEC) as one, mc.connect(urls, "other", spec=SPEC) as four:
        one.index_many(people(range(3_000)))
        for start in (3_000, 2_000, 1_000, 0):
            four.index_many(people(range(start + 1_199, start - 1, -1)))
        four.unindex_many(f"u{n}" for n in range(3_000, 4_200))

        def draws(db):
            groups = db.split("n >= 500", {"a": 1, "b": 1}, seed=5)
            return list(db.sample("n >= 500", 200, seed=5)), set(groups["a"])

        assert draws(four) == draws(one)
        four.compact()
        assert draws(four) == draws(one)


def test_a_sample_depends_on_the_members_not_on_the_query(db):
    assert list(db.sample("n < 500", 50, seed=1)) == list(db.sample("not n >= 500", 50, seed=1))


def test_a_smaller_sample_is_the_start_of_a_larger_one(db):
    whole = list(db.sample(None, 20_000, seed=3))
    assert len(set(whole)) == len(whole) == 10_000
    for k in (1, 7, 1_000, 9_999):
        assert list(db.sample(None, k, seed=3)) == whole[:k]


def test_a_seed_is_drawn_and_reported(db):
    first, second = db.sample(None, 20), db.sample(None, 20)
    assert first.seed != second.seed
    assert 0 <= first.seed < 2**53
    assert list(db.sample(None, 20, seed=first.seed)) == list(first)
    assert db.sample(None, 1, seed=0).seed == 0


def test_a_sample_with_fields_is_the_same_people(db):
    ids = db.sample(None, 30, seed=2)
    assert list(db.sample(None, 30, seed=2, fields=["n"])) == [
        {"id": each, "n": int(each[1:])} for each in ids
    ]


@pytest.mark.parametrize("k", [0, -1, 1.5, "3", True, None])
def test_k_is_a_positive_whole_number(db, k):
    with pytest.raises(mc.BadInput):
        db.sample(None, k)


def test_a_split_covers_the_audience_in_about_its_weights(db):
    groups = db.split(None, {"a": 45, "b": 45, "holdout": 10}, seed=1)
    assert Counter(each for ids in groups.values() for each in ids) == Counter(db.ids(None))
    assert_fits({name: len(ids) for name, ids in groups.items()}, {"a": 4_500, "b": 4_500, "holdout": 1_000})


def test_a_person_keeps_their_group_as_the_audience_changes(db):
    weights = {"a": 90, "holdout": 10}
    before = set(db.split("n < 6000", weights, seed=1)["holdout"])
    db.index_many(people(range(9_000, 12_000)))
    after = set(db.split("n >= 4000", weights, seed=1)["holdout"])
    in_both = set(db.ids("n between 4000 and 5999"))
    assert before & in_both == after & in_both != set()
    assert after == set(db.ids(f"n >= 4000 and {mc.split_groups(weights, 1)['holdout']}"))


def test_splits_and_samples_are_independent(db):
    everyone = set(db.ids(None))
    halves = [set(db.split(None, {"a": 1, "b": 1}, seed=seed)["a"]) for seed in range(4)]
    samples = [set(db.sample(None, 2_000, seed=seed)) for seed in range(4)]
    draws = halves + samples
    for at, one in enumerate(draws):
        for other in draws[:at]:
            assert_independent(one, other, everyone)


@pytest.fixture
def homes(connect):
    dice = random.Random(5)
    rows = {
        f"u{n}": {
            "n": n,
            "land": dice.choice(["NO", "no ", "SE", "SE", "SE", "DK", None, f"rare{n % 7}"]),
            "home": dice.choice([None, f"h{dice.randrange(150)}", f"H{dice.randrange(150)}"]),
        }
        for n in range(900)
    }
    db = connect({"n": "number", "land": "category", "home": "text", "tags": "tags", "email": "email"})
    for some in (list(rows)[:500], list(rows)[400:]):
        db.index_many({"id": id} | rows[id] for id in some)
    folded = {id: {k: v and mc.fold(str(v)) for k, v in row.items()} for id, row in rows.items()}
    return db, folded


@pytest.mark.parametrize("one_per", [None, "home"])
def test_strata_get_their_shares_by_largest_remainder(homes, one_per):
    db, rows = homes
    for seed, k in enumerate([1, 7, 100, 333, 5000]):
        pool = db.sample("n >= 100", 5000, seed=seed, one_per=one_per)
        drawn = db.sample("n >= 100", k, seed=seed, stratify="land", one_per=one_per)
        k, got = min(k, len(pool)), Counter(rows[id]["land"] for id in drawn)
        sizes = Counter(rows[id]["land"] for id in pool)
        due = {land: Fraction(size * k, len(pool)) for land, size in sizes.items()}
        expected = {land: int(share) for land, share in due.items()}
        for land in sorted(due, key=lambda land: -(due[land] % 1))[: k - sum(expected.values())]:
            expected[land] += 1
        assert got == Counter(expected)
        first = {land: [id for id in pool if rows[id]["land"] == land][: got[land]] for land in got}
        assert drawn == [id for id in pool if id in first.get(rows[id]["land"], ())]


def test_one_per_keeps_one_of_those_in_the_query_and_all_with_no_value(homes):
    db, rows = homes
    members = [f"u{n}" for n in range(300, 900)]
    kept = db.sample("n >= 300", 5000, seed=1, one_per="home")
    wanted = Counter(rows[id]["home"] for id in members)
    assert set(kept) <= set(members)
    assert Counter(rows[id]["home"] for id in kept) == dict.fromkeys(wanted, 1) | {None: wanted[None]}
    assert db.count_drawable("n >= 300", one_per="home") == len(kept)
    db.compact()
    assert pl.concat(db.rows("n >= 300", seed=1, one_per="home"))["id"].to_list() == kept
    with db.snapshot() as snapshot:
        mc.export(snapshot, "n >= 300", file := io.BytesIO(), k=20, seed=1, one_per="home")
    assert file.getvalue().decode().split()[1:] == kept[:20]
    assert db.sample("n < 0", 5, stratify="land", one_per="home") == []


def test_a_large_household_is_no_likelier_than_a_small_one(db):
    db.add_fields({"home": "number"})
    db.update_many({"id": f"u{n}", "home": n if n < 1000 else 1000 + n % 1000} for n in range(10_000))
    drawn = db.sample(None, 500, seed=3, fields=["home"], one_per="home")
    assert_fits(Counter(each["home"] < 1000 for each in drawn), {True: 250, False: 250})


def test_one_per_knows_an_address_however_it_is_spelled(homes):
    db, _ = homes
    db.update_many([{"id": "u1", "email": "Kim <KIM@example.com>"}, {"id": "u2", "email": "kim@example.com"}])
    assert len(db.sample("n between 1 and 3", 9, one_per="email")) == 2
    with pytest.raises(mc.BadInput, match="can have several"):
        db.sample(None, 5, stratify="tags")
    with pytest.raises(mc.BadInput, match="needs a number of people"):
        db.rows(None, stratify="land")
