"""The stored structures at sizes where they page, pack, bin and bucket, against plain Python."""

import random
import uuid
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import meeseeks_core as mc
from meeseeks_core.execute import breakdown
from meeseeks_core.fields import moments
from meeseeks_core.index import fingerprints, inverting, ragged, scaling, texts, timeline
from meeseeks_core.writing import building

PEOPLE = 70_000
START = datetime(2026, 1, 1, tzinfo=UTC)

ID_SHAPES = {
    "hex": lambda rng, n: f"{rng.getrandbits(128):032x}",
    "uuid": lambda rng, n: str(uuid.UUID(int=rng.getrandbits(128), version=4)).upper(),
    "numbered": lambda rng, n: f"Kø-{n:07}",
    "one stranger": lambda rng, n: "zzzzzzzzz" if n == 7777 else f"{n * 7919:09}",
    "ragged": lambda rng, n: f"user {n}",
}


@pytest.mark.parametrize("shape", ID_SHAPES)
def test_ids_come_back_exactly(connect, shape):
    rng = random.Random(1)
    ids = [ID_SHAPES[shape](rng, n) for n in range(30_000)]
    connect({}).index_many({"id": each} for each in ids)
    for db in connect(), connect(cache_bytes=0):
        assert [db.fetch(each) for each in ids[::2999]] == [{"id": each} for each in ids[::2999]]
        assert set(db.sample(None, 20, seed=1)) <= set(ids)
        assert list(db.ids()) == ids


def person(rng, number):
    def word(most):
        return f"w{int(most ** rng.random())}"

    def event():
        return word(3000), START + timedelta(hours=rng.randrange(2000)), rng.randrange(-5, 50)

    return {
        "id": str(number),
        "city": word(9000) if number % 7 else None,
        "tags": {word(20_000) for _ in range(rng.randrange(6))},
        "spend": rng.choice([None, 0, round(rng.lognormvariate(4, 1), 2)]),
        "orders": list({each[:2]: each for each in (event() for _ in range(rng.randrange(4)))}.values()),
    }


def test_a_large_part_agrees_with_python(connect, monkeypatch):
    rng = random.Random(2)
    people = [person(rng, number) for number in range(PEOPLE)]
    writer = connect({"city": "category", "tags": "tags", "spend": "number", "orders": "events"})
    writer.index_many(people)
    writer.unindex_many(range(0, PEOPLE, 11))
    people = [each for each in people if int(each["id"]) % 11]

    def bought(each):
        return [event for event in each["orders"] if event[2] >= 0]

    def january(each):
        return [event for event in bought(each) if event[1].month == 1]

    conditions = {
        "city in (w1, w40, w8000, nobody)": lambda p: p["city"] in ("w1", "w40", "w8000"),
        "tags contains 1": lambda p: any("1" in tag for tag in p["tags"]),
        "tags starts with w199": lambda p: any(tag.startswith("w199") for tag in p["tags"]),
        "tags has all (w1, w2)": lambda p: {"w1", "w2"} <= p["tags"],
        "spend between 20.5 and 90.31": lambda p: 20.5 <= (p["spend"] or 0) <= 90.31,
        "spend in (0, 54.6, 7.5)": lambda p: p["spend"] in (0, 54.6, 7.5),
        "spend > 0": lambda p: (p["spend"] or 0) > 0,
        "orders is set < 2026-02-01 at most 1 times": lambda p: len({e[1] for e in january(p)}) <= 1,
        "orders = w900 at most 0 times": lambda p: all(e[0] != "w900" for e in bought(p)),
        "orders contains 1 < 2026-02-01 total > 30": lambda p: (
            sum(e[2] for e in p["orders"] if "1" in e[0] and e[1].month == 1) > 30
        ),
        "orders in (w1, w2) at least 2 times": lambda p: (
            len({e[1] for e in bought(p) if e[0] in ("w1", "w2")}) > 1
        ),
        "orders in (w1, w3, w700) < 2026-02-01": lambda p: any(
            e[0] in ("w1", "w3", "w700") for e in january(p)
        ),
        'orders in (ANY, "") < 2026-02-01': lambda p: False,
        "spend between 54 and 58": lambda p: 54 <= (p["spend"] or 0) <= 58,
        "spend < 9 or spend > 400": lambda p: p["spend"] is not None and not 9 <= p["spend"] <= 400,
        "last(orders) < 2026-02-01": lambda p: bought(p) and len(january(p)) == len(bought(p)),
    }
    for db in connect(), connect(cache_bytes=0):
        for query, holds in conditions.items():
            members = list(filter(holds, people))
            assert list(db.ids(query)) == [each["id"] for each in members], query
            counts = Counter(tag for each in members for tag in each["tags"])
            commonest = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:5]
            assert db.breakdown(query, "tags", top=5) == commonest, query
        spends = [each["spend"] for each in people if each["spend"] is not None]
        assert db.quantiles("spend", [0, 1]) == [min(spends), max(spends)]
        for expected in people[::9973]:
            found = db.fetch(expected["id"])
            assert set(found.get("tags", ())) == expected["tags"]
            assert set(found.get("orders", ())) == set(expected["orders"])


@pytest.mark.parametrize("zone", ["UTC", "Europe/Oslo", "America/Sao_Paulo"])
def test_a_column_of_times_is_read_as_each_would_be_in_a_query(zone):
    texts = [
        f"{day}{gap}{time}{offset}"
        for day in ("2026-03-29", "2026-10-25", "2018-11-04", "2026-02-30", "1899-01-01", "2060-07-01")
        for gap in "T "
        for time in ("00:30:00", "02:30:00.25", "23:59", "24:10:00")
        for offset in ("", "Z", "-03:30")
    ]
    read, problems = moments.read(pl.Series(texts), ZoneInfo(zone))
    assert read.to_list() == [moments.parse(text, ZoneInfo(zone)) for text in texts]
    assert list(problems) == read.is_null().arg_true().to_list()


def test_a_long_list_matches_parts_from_before_and_after_it(connect):
    db = connect({})
    db.index_many({"id": n} for n in range(6000))
    db.save_list("even", range(0, 20_000, 2))
    db.remove_from_list("even", range(0, 4400, 4))
    db.index_many({"id": n} for n in range(5900, 7000))
    expected = {str(n) for n in range(0, 7000, 2) if n % 4 or n >= 4400}
    assert set(connect().ids('list "even"')) == expected
    db.compact()
    assert set(connect().ids('list "even"')) == expected


def test_a_list_is_frozen_a_part_at_a_time_and_follows_its_people(connect, monkeypatch):
    monkeypatch.setattr(building, "PART_ROWS", 2000)
    db = connect({"n": "number"})
    db.index_many({"id": n, "n": n % 10} for n in range(10_000))
    db.update_many({"id": n, "n": n % 10} for n in range(0, 10_000, 7))
    steps, expected = [], {str(n) for n in range(10_000) if n % 10 < 7}
    report = db.freeze_list("kept", "n < 7", progress=lambda done, total: steps.append(done))
    assert (report.size, report.changed) == (7000, 7000)
    assert steps[-1] == 7000
    assert max(np.diff([0, *steps])) <= 2000
    assert set(db.ids("list kept")) == set(pl.concat(db.list_entries("kept"))) == expected

    db.update_many({"id": n, "n": 9} for n in range(0, 10_000, 3))
    assert db.remove_from_list("kept", ["0", "1", "7"]).size == 6998
    for _ in range(2):
        assert set(db.ids("list kept")) == expected - {"0", "1"}
        db.compact()


def test_a_freeze_starts_again_if_the_ids_change_kind_under_it(connect):
    db = connect({"n": "number"})
    db.index({"id": "A@example.com"})

    def start_afresh(*_):
        if db.spec.id_kind == "text":
            db.unindex("A@example.com")
            db.declare(None, id_kind="email")
            db.index({"id": "A@example.com"})

    db.freeze_list("kept", None, progress=start_afresh)
    assert db.count("list kept") == 1


def test_a_freeze_never_replaces_a_list_even_one_made_while_it_runs(connect):
    db = connect({})
    db.index_many({"id": n} for n in range(3))
    with pytest.raises(mc.BadInput, match="already a list"):
        db.freeze_list("opted out", "id = 1", progress=lambda *_: db.save_list("Opted out", [2]))
    assert list(db.ids('list "opted out"')) == ["2"]


def test_a_breakdown_too_large_for_one_batch_of_bitmaps_reads_no_rows(connect, monkeypatch):
    monkeypatch.setattr(breakdown, "_BITMAP_BYTES", 1000)
    monkeypatch.delattr(breakdown, "_count_by_reading")
    db, tags = connect({"half": "category", "tags": "tags"}), [f"t{n}" for n in range(1, 9)]
    db.index_many(
        {"id": n, "half": n // 10_000, "tags": [f"own{n}", *(tag for tag in tags if n % int(tag[1:]) == 0)]}
        for n in range(20_000)
    )
    assert db.breakdown("half = 0", "tags", top=3) == [("t1", 10_000), ("t2", 5000), ("t3", 3334)]


def test_idle_upkeep_drops_dead_rows_and_matches_long_lists_again(connect):
    db = connect({"plan": "category"})
    db.index_many({"id": n} for n in range(30_000))
    db.save_list("even", range(0, 40_000, 2))
    db.remove_from_list("even", range(0, 4400, 4))
    db.update_many({"id": n, "plan": "gold"} for n in range(27_000, 30_500))
    expected = {str(n) for n in range(0, 30_500, 2) if n % 4 or n >= 4400}
    assert set(connect().ids('list "even"')) == expected
    assert [db.tidy() for _ in range(4)] == [True, True, True, False]  # the parts, then each of two pieces
    assert set(connect().ids('list "even"')) == expected
    assert db.lists[0].size == 20_000 - 1100


@given(
    st.lists(st.floats(allow_nan=False), min_size=1).map(np.array)
    | st.lists(st.decimals(-1e17, 1e17, places=2).map(float), min_size=1).map(np.array)
    | st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1).map(np.array)
)
def test_scaled_values_come_back_bit_for_bit(values):
    assert scaling.restore(*scaling.scale(values)).tobytes() == values.tobytes()


@pytest.mark.parametrize(
    ("values", "size"),
    [
        ([19.99, 0.5, 600], 2),
        ([18.0, 95], 1),
        ([0, 86_400_000, 864_000_000], 1),
        ([1.0] * 2000 + [1.001, 90], 4),
    ],
)
def test_everyday_values_are_scaled_to_few_bytes(values, size):
    scale, codes = scaling.scale(np.array(values))
    assert (codes.itemsize, scaling.restore(scale, codes).tolist()) == (size, values)


@pytest.mark.parametrize("greatest", [2**16, 2**21 - 2, 2**21 - 1, 2**32])
def test_numbers_of_any_width_are_read_whole_and_in_pieces(connect, greatest):
    numbers = [0, 1, None, greatest, *np.random.default_rng(1).integers(greatest, size=30_000).tolist()]
    connect({"n": "number"}).index_many(pl.DataFrame({"id": range(len(numbers)), "n": numbers}))
    db = connect(cache_bytes=0)
    assert pl.concat(db.rows(None, ["n"]))["n"].to_list() == numbers
    assert [each["n"] for each in db.sample(None, 30, seed=1, fields=["n"])] == [
        numbers[int(each)] for each in db.sample(None, 30, seed=1)
    ]


@pytest.mark.parametrize("values", [1, 3, 5000, 10**9])
def test_texts_are_coded_in_order_of_appearance(monkeypatch, values):
    monkeypatch.setattr(texts, "_TABLE_BITS", 4)
    rng = random.Random(values)
    words = ["long " * (n % 5) + str(n) for n in (rng.randrange(values) for _ in range(10_000))]
    words += [f"{'é' * n}{middle}{'x' * m}" for n in range(9) for middle in "ab" for m in (0, 1, 9)] * 2 + [
        ""
    ]
    later = pl.Series(words)[7:]  # a slice, in a second chunk
    distinct, codes = texts.encode(pl.concat([pl.Series(words[:7]), later], rechunk=False))
    assert distinct.to_list() == list(dict.fromkeys(words))
    assert distinct[codes].to_list() == words


@pytest.mark.parametrize(("size", "rows"), [(1, 1), (4097, 2**20), (2**21, 2**20 + 1), (300, 40)])
def test_codes_are_inverted(size, rows):
    rng = random.Random(size)
    pairs = sorted([(rows - 1, size - 1), *((rng.randrange(rows), rng.randrange(size)) for _ in range(5000))])
    owners, codes = np.array(pairs, np.uint32).T
    held, counts = inverting.invert(codes, owners, size)
    expected = sorted({(code, row) for row, code in pairs})
    assert list(zip(ragged.owners(counts).tolist(), held.tolist(), strict=True)) == expected
    assert ragged.owners(ragged.lengths_of(owners, rows)).tolist() == owners.tolist()


def test_fingerprints_that_differ_only_in_their_last_bits_are_sorted():
    hashed = pl.DataFrame(
        {"hash": [2**63, 3, None, 1, 2], "check": [7, 3, None, 1, 2]}, {"hash": pl.UInt64, "check": pl.UInt32}
    )
    prints = fingerprints.sort(hashed)
    assert [each.tolist() for each in (prints.hashes, prints.checks, prints.rows)] == [
        [1, 2, 3, 2**63],
        [1, 2, 3, 7],
        [3, 4, 1, 0],
    ]


@given(
    st.lists(st.none() | st.text("= é\u3000a", max_size=20)), st.integers(0, 5), st.sampled_from("= é\u3000")
)
def test_first_bytes_tell_whether_a_text_starts_with_a_character(cells, skipped, character):
    expected = any(cell and cell.startswith(character) for cell in cells[skipped:])
    assert texts.may_start_with(pl.Series(cells, dtype=pl.String)[skipped:], character) == expected


@pytest.mark.parametrize("sizes", [(3, 20_000), (15_000, 20_000), (20_000, 15_000)])
def test_equal_hashes_are_paired_however_often_they_repeat(sizes):
    rng = np.random.default_rng(1)
    pool = rng.integers(2**64, size=30_000, dtype=np.uint64)
    left, right = (np.sort(np.append(rng.choice(pool, size), pool.max())) for size in sizes)
    joined = (
        pl.DataFrame({"hash": left})
        .with_row_index()
        .join(pl.DataFrame({"hash": right}).with_row_index(), "hash")
    )
    pairs = zip(*(each.tolist() for each in fingerprints._equal_pairs(left, right)), strict=True)
    assert sorted(pairs) == sorted(joined.drop("hash").rows())


def test_a_person_met_again_in_any_later_part_is_merged(connect, monkeypatch):
    monkeypatch.setattr(building, "PART_ROWS", 10)
    db = connect({"first": "number", "again": "number"})
    met_again = {19: 10, 45: 20, 46: 1, 47: 47, 66: 55}  # in the same part, the latest and earlier ones
    rows = [{"id": met_again[n], "again": n} if n in met_again else {"id": n, "first": n} for n in range(70)]
    with db.transaction() as transaction:
        transaction.update(rows)
        assert (transaction.tally().created, transaction.tally().merged) == (66, 4)
    assert (db.count(), db.count("first is set and again is set")) == (66, 4)
    assert db.fetch(55) == {"id": "55", "first": 55, "again": 66}


def test_rows_with_an_instant_from_before_standard_time_can_be_written_back(connect):
    db = connect({"born": "date"}, time_zone="Europe/Amsterdam")
    born = {"old": datetime(1850, 5, 1, 12, 0, 7, tzinfo=UTC), "new": START, "day": START.date()}
    db.index_many({"id": id, "born": moment} for id, moment in born.items())
    db.index_many(db.page(None, ["born"]))
    assert {id: db.fetch(id)["born"] for id in born} == born


def test_no_array_outgrows_the_longest_string_of_redis(start_server, monkeypatch):
    """Scaled down 512 times, with the long texts all together."""
    monkeypatch.setattr(building, "PART_WEIGHT", building.PART_WEIGHT // 512)
    url = start_server("--proto-max-bulk-len", "1mb").url
    ids = [f"{n}" + "é" * 200 * (n < 3000) for n in range(20_000)]
    notes = [f"{n}" + "note" * 400 * (n > 19_000) for n in range(20_000)]
    with mc.connect(url, spec={"note": "text"}) as db:
        db.index_many(pl.DataFrame({"id": ids, "note": notes}))
        db.save_list("long", ids[:3000])
        db.remove_from_list("long", ids[:10])
        assert (db.count(), db.count(mc.InList("long"))) == (20_000, 2990)
        assert [db.fetch(ids[n])["note"] for n in (0, 19_999)] == [notes[0], notes[-1]]


def test_a_window_that_is_fetched_without_the_rest_of_a_values_events_misses_nobody(connect, monkeypatch):
    monkeypatch.setattr(timeline, "_FENCE", 4)
    rng, first = random.Random(1), date(2026, 1, 1)
    events = [(f"v{int(9 ** rng.random())}", first + timedelta(rng.randrange(60))) for _ in range(600)]
    connect({"orders": "events"}).index_many({"id": n, "orders": [each]} for n, each in enumerate(events))
    db = connect(cache_bytes=0)
    for _ in range(60):
        values = {f"v{rng.randint(1, 8)}" for _ in range(2)}
        start, end = sorted(first + timedelta(rng.randrange(-1, 61)) for _ in range(2))
        expected = sum(value in values and start <= day <= end for value, day in events)
        query = f"orders in ({', '.join(values)}) between {start} and {end}"
        assert db.count_many([query, f"{query} exactly 1 time"]) == [expected] * 2
