"""The folder that a machine's processes share gives the same answers, whatever has become of it."""

import random
import shutil
from collections import namedtuple
from datetime import date, timedelta

import pytest

import meeseeks_core as mc
from meeseeks_core.index import ranges
from meeseeks_core.reading import warming
from meeseeks_core.storage import arrays
from meeseeks_core.storage.server import Node

SPEC = {"city": "category", "tags": "tags", "spend": "number", "email": "email", "orders": "events"}
QUERIES = [
    "city in (c1, C2, c90, nowhere) and not tags = t3",
    "tags has all (t1, t2) or tags contains 77",
    "tags in (t400, t401) and city is set",
    "orders = hat and spend > 50",
]


@pytest.fixture
def folder(connect, tmp_path, monkeypatch):
    """Two parts that are large enough for it, and a later one that is not."""
    monkeypatch.setattr(warming, "LEAST_ROWS", 1000)
    rng, db = random.Random(1), connect(SPEC)

    def person(number):
        return {
            "id": f"u{number}",
            "city": rng.choice([None, f"c{int(99 ** rng.random())}", "C1"]),
            "tags": [f"t{int(900 ** rng.random())}" for _ in range(rng.randrange(5))],
            "spend": rng.randrange(100),
            "email": f"u{number}@example.com",
            "orders": [(rng.choice(["hat", "Hat", "cap"]), f"2026-01-0{day}") for day in (1, 2, 3)],
        }

    for numbers in (range(3000), range(3000, 5000), range(0, 300, 3)):
        db.index_many(map(person, numbers))
    return tmp_path / "cache"


def answers(db):
    return [
        (db.count(each), db.sample(each, 9, seed=1, fields=list(SPEC)), db.breakdown(each, "tags", top=5))
        for each in QUERIES
    ]


def warmed(connect, folder):
    db = connect(cache_folder=folder, cache_results=False)
    db.warm()
    return db


def files(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_a_second_process_makes_no_file_and_counts_any_value_in_one_round_trip(connect, folder, monkeypatch):
    connect().compact()
    assert answers(warmed(connect, folder)) == answers(connect())
    made = {path: path.stat().st_ino for path in files(folder)}
    db, expected, sent = warmed(connect, folder), connect().count("tags in (t5, t600) and city != c7"), []
    assert {path: path.stat().st_ino for path in files(folder)} == made != {}
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.rglob("*"))} == {0}
    send = Node.send
    monkeypatch.setattr(Node, "send", lambda node, *rest: sent.append(node) or send(node, *rest))
    assert db.count("tags in (t5, t600) and city != c7") == expected
    assert len(sent) == len(set(sent)) == 2


def test_arrays_that_are_fetched_in_pieces_make_the_same_files(connect, folder, monkeypatch):
    # With so many values, the codes are packed.
    connect().index_many({"id": n, "tags": [f"{n} {tag}" for tag in range(70)]} for n in range(1001))

    def made():
        shutil.rmtree(folder, ignore_errors=True)
        warmed(connect, folder)
        return {path: path.read_bytes() for path in files(folder)}

    whole = made()
    monkeypatch.setattr(arrays, "_LARGE_BYTES", 1000)
    monkeypatch.setattr(arrays, "_PIECE_BYTES", 768)
    assert made() == whole != {}


@pytest.mark.parametrize("fault", ["flipped", "cut short", "swapped", "deleted", "full", "not a folder"])
def test_answers_are_right_whatever_became_of_the_folder(connect, folder, fault, monkeypatch):
    first = warmed(connect, folder)
    contents = {path: path.read_bytes() for path in files(folder)}
    shutil.rmtree(folder)
    for number, (path, data) in enumerate(contents.items()):
        damaged = {
            "flipped": data[: len(data) // 2]
            + bytes([data[len(data) // 2] ^ 1])
            + data[len(data) // 2 + 1 :],
            "cut short": data[: number % 3 * 6],
            "swapped": list(contents.values())[number - 1],
        }
        if fault in damaged:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(damaged[fault])
    if fault == "full":
        monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(0))
    elif fault == "not a folder":
        folder.touch()
    assert answers(first) == answers(warmed(connect, folder)) == answers(connect())
    mended = {} if fault in ("full", "not a folder") else contents
    assert {path: path.read_bytes() for path in files(folder)} == mended


def test_an_erased_person_leaves_the_folder(connect, folder):
    db = warmed(connect, folder)
    assert any(b"u1234@example.com" in path.read_bytes() for path in files(folder))
    db.erase("u1234")
    assert not any(b"u1234@example.com" in path.read_bytes() for path in files(folder))
    db.warm()
    assert answers(db) == answers(connect())


def test_ranges_of_sorted_rows_agree_with_python(connect, tmp_path, monkeypatch):
    monkeypatch.setattr(warming, "LEAST_ROWS", 1000)
    monkeypatch.setattr(ranges, "_LEAST_BIN_ROWS", 50)
    rng, db = random.Random(2), connect({"n": "number", "day": "date", "rare": "category"})
    numbers = [rng.choice([None, 0, 7.5, rng.randrange(-50, 3000), rng.random()]) for _ in range(6001)]
    days = [date(2026, 1, 1) + timedelta(rng.randrange(400)) for _ in numbers]
    db.index_many({"id": at, "n": n, "day": days[at], "rare": at % 2000} for at, n in enumerate(numbers))
    db, known = warmed(connect, tmp_path), [n for n in numbers if n is not None]
    for _ in range(150):
        (low, high), some, day = sorted(rng.sample(known, 2)), rng.sample(known, 3), rng.choice(days)
        n = mc.field("n")
        queries = [n.between(low, high), n > low, n < high, n.any_of(some), mc.field("day") <= day]
        assert db.count_many(queries) == [
            sum(low <= each <= high for each in known),
            sum(each > low for each in known),
            sum(each < high for each in known),
            sum(each in some for each in known),
            sum(each <= day for each in days),
        ]
        few = [each for each in numbers[5::2000] if each is not None]
        assert db.count(queries[0] & (mc.field("rare") == 5)) == sum(low <= each <= high for each in few)
