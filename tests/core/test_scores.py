"""Scores, on people whose liking for the gold plan follows a known rule."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import meeseeks_core as mc

SPEC = {
    "plan": "category",
    "age": "number",
    "land": "category",
    "likes": "tags",
    "joined": "date",
    "home": {"kind": "location", "personal": False},
    "secret": {"kind": "category", "personal": True},
    "orders": "events",
    "spend": {"kind": "computed", "as": "total(orders)"},
}
COUNT = 900


def invent():
    dice, people, chances = np.random.default_rng(2), [], []
    for n in range(COUNT):
        age, land, orders = (
            int(dice.integers(18, 80)),
            str(dice.choice(["no", "se", "dk"])),
            dice.poisson(1.5),
        )
        chances.append(1 / (1 + np.exp(5.5 - age / 20 - 1.5 * (land == "se") - 0.7 * orders)))
        plan, days = "gold" if dice.random() < chances[-1] else "free", dice.choice(900, orders + 1, False)
        first, *later = (date(2023, 1, 1) + timedelta(int(each)) for each in days)
        people.append(
            {"id": f"u{n}", "plan": plan, "secret": plan, "age": age if n % 50 else None, "land": land}
            | {"likes": ["a", "b", "c"][: n % 4], "joined": first, "home": f"{n % 80}, {n % 7}"}
            | {
                "orders": [
                    {"time": day, "value": "tea", "amount": int(dice.integers(5, 50))} for day in later
                ]
            }
        )
    return people, chances


PEOPLE, CHANCES = invent()


@pytest.fixture
def db(connect):
    db = connect(SPEC)
    db.index_many(PEOPLE)
    return db


def scores(db, name="likely"):
    return dict(pl.concat(db.rows(None, [name])).rows())


def test_a_score_comes_near_the_truth_wherever_people_are_stored(db, connect):
    report = db.add_score("likely", like="plan = gold")
    labels, written = [each["plan"] == "gold" for each in PEOPLE], scores(db)
    auc = roc_auc_score(labels, [written[each["id"]] for each in PEOPLE])
    assert auc == pytest.approx(report.auc, abs=1e-4)  # so what is written is out of fold
    assert auc == pytest.approx(roc_auc_score(labels, CHANCES), abs=0.04)
    assert (report.beats_chance, report.giveaways, report.tested) == (True, [], ["plan"])
    signs = {each.field: each.sign for each in report.drivers}
    assert (signs["age"], signs["land"], signs["count(orders)"]) == ("higher", "se", "higher")
    assert report.gains[0] == 0 < 0.2 < report.gains[10] < report.gains[100] == 1

    other = connect(SPEC, dataset="other", shards=1)
    other.index_many([*PEOPLE[::-2], {"id": "gone"}])
    other.index_many(PEOPLE[::2])
    other.unindex("gone")
    assert other.add_score("likely", like="plan = gold") == report
    assert scores(other) == written


def test_nothing_is_learned_from_what_chose_the_people_or_from_a_score(db):
    first = db.add_score("big", like="top 20% by spend", among="age > 0", ignore=["joined"])
    assert set(first.tested) == {"spend", "orders", "age"}
    assert {each.field for each in first.drivers} <= {"plan", "land", "likes", "home"}
    assert db.count("big is set") == COUNT
    db.freeze_list("top", "top 10% by big")
    alone = db.add_score("again", like="list top", ignore=[each for each in SPEC if each != "joined"])
    assert (alone.beats_chance, alone.is_seed_small) == (False, True)


def test_a_giveaway_is_named_and_people_written_meanwhile_are_scored(db):
    def write_meanwhile(done, total):
        if done == 0:
            db.index({"id": "new", "secret": "gold"})
            db.unindex("u1")

    db.change_field("secret", personal=False)
    report = db.add_score("likely", like="plan = gold", ignore=["orders"], progress=write_meanwhile)
    assert report.giveaways == ["secret"]
    assert db.fetch("new")["likely"] > 50
    assert db.count("likely is set") == db.count(None) == COUNT


@pytest.mark.parametrize(
    ("name", "options", "problem"),
    [
        ("age", {}, "not a score"),
        ("likely", {"like": "id in (u1, u2)"}, "too few people to be like: 2"),
        ("likely", {"among": "plan = gold"}, "too few people to tell them from"),
        ("likely", {"ignore": list(SPEC)}, "nothing to learn from"),
        ("likely", {"ignore": ["agee"]}, "agee"),
    ],
)
def test_what_cannot_be_learned_changes_nothing(db, name, options, problem):
    before = db.spec
    with pytest.raises(mc.BadInput, match=problem):
        db.add_score(name, **{"like": "plan = gold"} | options)
    assert db.spec == before
