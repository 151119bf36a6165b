"""Events past their retention are hidden at once, and deleted only by a clock that can be believed."""

import random
from datetime import date, timedelta

import pytest

import meeseeks_core as mc
from meeseeks_core.reading.view import View

START = date(2026, 3, 1)
SPEC = {"plan": "category", "seen": {"kind": "events", "retention_days": 30}}


@pytest.fixture
def set_day(monkeypatch):
    def set_day(days):
        monkeypatch.setattr(View, "today", START + timedelta(days))

    set_day(0)
    return set_day


def tidy(db):
    while db.tidy():
        pass


def test_reads_give_what_they_would_once_the_events_were_deleted(connect, set_day):
    dice = random.Random(1)

    def event():
        day = START - timedelta(dice.randrange(30))
        return f"v{dice.randrange(day.day + 1)}", dice.choice([day, f"{day}T08:00:00Z"]), dice.randrange(9)

    people = [
        {"id": n, "plan": dice.choice("ab"), "seen": [event() for _ in range(dice.randrange(5))]}
        for n in range(200)
    ]
    stale = connect(SPEC)
    stale.index_many(people)
    set_day(20)
    fresh = connect(SPEC, dataset="fresh")
    fresh.index_many(people)
    seen = mc.field("seen")
    dates = [
        ("<", "2026-02-24"),
        (">=", "2026-02-03"),
        ("in", "2026-02-05", "2026-02-22", "2026-02-26"),
        ("ago", 40),
    ]
    queries = [
        *(mc.Condition("seen", mc.Test.of(*test), moment) for test in dates for moment in ("first", "last")),
        *(seen.is_set().when(*test) for test in dates),
        *(seen.is_set(), ~seen.is_set(), seen.any_of("v1"), seen.all_of("v1", "v2"), 'seen contains "2"'),
        *(seen.is_set().at_least(2), seen.is_set().exactly(0), seen.is_set().totalling(">", 7)),
    ]

    def reads(db):
        return (
            db.count_many(queries),
            [db.fetch(n) for n in range(20)],
            [frame.to_dicts() for frame in (*db.rows(None, ["seen"]), db.page(None, ["seen"]))],
            db.sample(None, 20, seed=1, fields=["seen"]),
            [db.breakdown(query, "seen", top=top) for query in (None, "plan = a") for top in (1, 3, 50)],
        )

    assert 0 < fresh.count("seen is set") < 150
    assert reads(stale) == reads(fresh)
    with pytest.raises(mc.QueryError):
        stale.count(mc.Condition("seen", mc.Test.of("contains", "x"), "first"))


@pytest.mark.parametrize(
    ("days", "kept"),
    [
        ([1], 29),
        ([1, 2, 3], 27),
        ([365], 30),
        ([365, 366, 367], 30),
        ([365, 0, 368], 30),
        ([-365, 0], 30),
        ([10, 11, 13], 17),
        ([10, 365], 20),
    ],
)
def test_a_leap_of_the_clock_deletes_nothing_until_it_has_lasted(connect, set_day, days, kept):
    db = connect(SPEC)
    db.index({"id": "a", "seen": [("x", START - timedelta(age)) for age in range(30)]})
    for day in days:
        set_day(day)
        tidy(db)
        db.update({"id": "a", "plan": str(day)})
        db.compact()
    set_day(0)
    assert len(db.fetch("a")["seen"]) == kept
