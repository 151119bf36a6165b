"""Logs of people, and the clauses that read them."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

import meeseeks_core as mc


@pytest.fixture
def db(connect):
    db = connect(spec={"n": "number", "left": "number"})
    db.index_many({"id": f"u{n}", "n": n, "left": n} for n in range(3000))
    return db


def ago(**time):
    return datetime.now(UTC) - timedelta(**time)


@pytest.mark.parametrize(
    ("text", "clause"),
    [
        ('entered "VIP" within 7 days', mc.entered("VIP").within(7)),
        ('left "is" between 2026-01-01 and 2026-02-01', mc.left("is").between("2026-01-01", "2026-02-01")),
        ('not left "VIP" and sends()', ~mc.left("VIP") & mc.sends()),
        ("sends() within 3 hours at most 2 times", mc.sends().within(3, "hours").at_most(2)),
    ],
)
def test_the_three_forms_agree(text, clause):
    assert mc.Query.parse(text) == clause == mc.Query.from_json(clause.to_json())
    assert str(clause) == text


def test_no_word_is_reserved():
    for text in (
        "left = 3",
        "left within 7 days",
        "entered is set",
        "left not in (1)",
        "sends > 2",
        "leftover = 1",
    ):
        assert mc.Query.parse(text).references()[0].to == "field"
    assert mc.Query.parse("left VIP") == mc.left("VIP")
    with pytest.raises(mc.QueryError, match="one window"):
        mc.Query.parse('left "VIP" at least 2 times')


def test_sends_are_counted_alike_before_and_after_merging(db):
    rng, recent, ever = random.Random(1), Counter(), Counter()
    for number, days in enumerate([0, 2, 2, 2, 9, 9]):
        ids = [f"u{n}" for n in rng.sample(range(3000), 1500)]
        for batch in (ids[:1200], ids[1000:], [*ids[:5], "nobody"]):
            db.record_ids("sends", batch, key=str(number), at=ago(days=days))
        ever.update(ids), recent.update(ids * (days < 7))
    for _ in range(2):
        for times in range(6):
            assert db.count(f"sends() within 7 days at most {times} times") == 3000 - sum(
                n > times for n in recent.values()
            )
            assert db.count(mc.sends().exactly(times + 1)) == sum(n == times + 1 for n in ever.values())
        db.merge_records("sends", ago(days=0).date())
    db.drop_records("sends", ago(days=7).date())
    assert set(db.ids("sends()")) == set(recent)
    assert db.lists == ()


def test_tracking_writes_only_the_moves(db):
    assert db.track("top", "n < 2000", at=ago(days=9)) == (0, 0)
    assert db.track("top", "n between 10 and 2004", at=ago(days=8)) == (5, 10)
    db.compact()
    assert db.track("top", "n between 8 and 2003") == (2, 1)
    assert db.track("top", "n between 8 and 2003") == (0, 0)
    assert [each.size for each in db.records("entered top")] == [5, 2]
    assert set(db.ids(mc.InLog("entered top").within(7))) == {"u8", "u9"}
    assert db.count(mc.InLog("left top")) == 11


def test_an_erased_person_leaves_no_record(db):
    db.record("sends", "n < 1500")
    db.erase("u7")
    db.record_ids("sends", ["u7"])
    db.index({"id": "u7"})
    assert [each.size for each in db.records("sends")] == [db.count("sends()")] == [1499]
