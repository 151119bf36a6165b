"""The calls of the Python library."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from itertools import product

import polars as pl
import pyarrow as pa
import pytest

import meeseeks_core as mc
from meeseeks_core import limits
from meeseeks_core.storage import collection, heartbeat
from meeseeks_core.writing import building

SPEC = {"gender": "category", "keywords": "events", "hobbies": "tags", "spend": "number"}
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def test_the_core_imports_neither_django_nor_pandas():
    program = "import sys, meeseeks_core; sys.exit('django' in sys.modules or 'pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_shards_may_come_in_any_order(urls):
    with mc.connect(urls, spec=SPEC) as db:
        for n in range(6):
            db.index({"id": n})
    with mc.connect(urls[::-1], "default") as db:
        assert db.count() == 6


def test_an_unknown_dataset_is_an_error_until_a_write_creates_it(connect):
    connect(SPEC)
    db = connect(dataset="peeple")
    with pytest.raises(mc.UnknownDataset, match="peeple"):
        db.count()
    db.index({"id": "a"})
    assert (db.count(), connect().count()) == (1, 0)


def test_a_spec_may_omit_and_add_fields_but_not_change_a_kind(connect):
    connect(SPEC).index({"id": "a", "gender": "male"})
    db = connect({"sports": {"kind": "tags", "separator": "|"}})
    db.update({"id": "a", "sports": "golf|ski"})
    assert db.count("gender = male and sports has all (golf, ski)") == 1
    with pytest.raises(mc.BadInput, match="gender"):
        connect({"gender": "number"})


@pytest.mark.parametrize(
    "options",
    [
        {"spec": {"a": "colour"}},
        {"spec": {"a": {"kind": "tags", "seperator": "|"}}},
        {"spec": {"a": {}}},
        {"spec": {"id": "category"}},
        {"spec": {"": "category"}},
        {"spec": {"a": "tags", "A": "number"}},
        {"spec": ["a"]},
        {"spec": SPEC, "time_zone": "Mars/Olympus"},
        {"spec": SPEC, "id_kind": "number"},
        {"spec": SPEC, "id_to_iid": int},
    ],
    ids=str,
)
def test_bad_options_are_refused(connect, options):
    with pytest.raises(mc.BadInput):
        connect(**options)


def test_settings_left_out_are_the_stored_ones(connect):
    connect({"joined": "date"}, time_zone="Asia/Tokyo", id_kind="email")
    db = connect()
    db.index({"id": "A@example.com", "joined": datetime(2026, 5, 10, 15, 30, tzinfo=UTC)})
    assert db.count("joined = 2026-05-11 and id = a@example.com") == 1


def test_index_replaces_and_the_last_row_wins(connect):
    db = connect(SPEC)
    db.index({"id": "a", "gender": "male", "keywords": [("hat", NOON)]})
    db.index_many([{"id": "a", "hobbies": ["golf"]}, {"id": "a", "spend": 2}])
    assert db.fetch("a") == {"id": "a", "spend": 2}


def test_update_sets_only_what_it_is_given(connect):
    db = connect(SPEC)
    db.update({"id": "a", "gender": "male", "spend": 1, "hobbies": ["golf"], "keywords": [("hat", NOON)]})
    db.update({"id": "a", "spend": None, "hobbies": ["ski"], "keywords": [("cap", NOON, 2.5)]})
    assert (
        db.count("gender = male and spend is not set and hobbies != golf and keywords has all (hat, cap)")
        == 1
    )
    db.update({"id": "a", "keywords": None})
    assert db.count("keywords is set") == 0


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table])
def test_profiles_may_be_a_table(connect, table):
    db = connect(SPEC | {"joined": "date"})
    columns = {
        "id": [1, 2, 1],
        "spend": [5, None, 7],
        "hobbies": [["golf"], [], ["ski"]],
        "gender": [1, 2, 3],
    }
    db.index_many(table(columns))
    db.update_many(table({"id": [2], "joined": [date(2026, 1, 1)]}))
    assert list(db.ids("spend = 7 and hobbies = ski and gender = 3")) == ["1"]
    assert list(db.ids("joined = 2026-01-01 and gender = 2")) == ["2"]


@pytest.mark.parametrize(
    "profile",
    [
        {"id": "a", "colour": "red"},
        {"gender": "male"},
        {"id": None},
        {"id": " "},
        {"id": ["a"]},
        {"id": "\ud800"},
        {"id": "a", 1: "x"},
        {"id": "a", "gender": ["male", "female"]},
        {"id": "a", "gender": {"a": 1}},
        {"id": "a", "gender": "\ud800"},
        {"id": "a", "hobbies": [["golf"]]},
        {"id": "a", "keywords": ["hat"]},
        {"id": "a", "keywords": "hat"},
        {"id": "a", "keywords": [("hat",)]},
        {"id": "a", "keywords": [("hat", None)]},
        {"id": "a", "keywords": [("hat", "soon")]},
        {"id": "a", "keywords": [("hat", NOON, 1, 2)]},
        "a",
        None,
    ],
    ids=ascii,
)
def test_a_bad_profile_is_refused(connect, profile):
    db = connect(SPEC)
    for write in (db.index, db.update):
        with pytest.raises(mc.BadInput):
            write(profile)
    assert db.count() == 0


def test_one_string_is_not_taken_for_many_ids(connect):
    db = connect(SPEC)
    db.index_many([{"id": "a"}, {"id": "b"}])
    db.unindex_many("ab")
    db.save_list("staff", "ab")
    assert db.count_many([None, "list staff"]) == [2, 0]


def test_writing_or_removing_nobody_is_no_error(connect):
    db = connect(SPEC)
    db.index_many([])
    db.unindex("nobody")
    db.compact()
    assert (db.count(), db.fetch("nobody"), list(db.sample(None, 5)), db.count_many([])) == (0, None, [], [])
    assert type(db.count()) is int


def test_a_breakdown_is_the_commonest_values_first(connect):
    db = connect(SPEC)
    db.index_many({"id": n, "hobbies": ["Golf", "Ski", "Chess"][:n], "spend": n} for n in range(4))
    assert db.breakdown(None, "hobbies", top=2) == [("Golf", 3), ("Ski", 2)]
    assert db.breakdown("spend = 1", "hobbies") == [("Golf", 1)]


def describe(user):
    return [("gender", user["gender"]), ("age", user["age"]), ("keywords", set(user["seen"]))]


USERS = [
    {"id": "a", "gender": "male", "age": "18-24", "seen": [1, 2], "more": {"kept": [True, None]}},
    {"id": "b", "gender": "male", "age": "25-34", "seen": []},
    {"id": "c", "gender": None, "age": "18-24", "seen": [2]},
    {"id": "d", "gender": "male", "age": "65+", "seen": [3]},
]


def test_an_index_fn_decides_what_is_indexed(connect):
    calls = []
    db = connect(index_fn=lambda user: calls.append(user["id"]) or describe(user))
    db.index_many(USERS)
    db.index(USERS[0])
    db.compact()
    assert sorted(db.ids({"gender": ["male"], "age": ["18-24", "25-34"]})) == ["a", "b"]
    assert sorted(db.ids({"keywords": 2})) == ["a", "c"]
    assert list(db.ids("gender is not set")) == ["c"]
    assert db.fetch("a") == connect().fetch("a") == USERS[0]
    assert calls == list("abcda")


def test_an_index_fn_may_name_a_field_twice_and_use_the_spec(connect):
    db = connect({"n": "number"}, index_fn=lambda user: [("n", user["n"]), ("tag", "x"), ("tag", "y")])
    db.index({"id": 1, "n": 10})
    assert db.count("n > 9 and tag has all (x, y)") == 1


def test_a_dataset_with_an_index_fn_takes_whole_objects_only(connect):
    db = connect(index_fn=describe)
    db.index_many(USERS)
    for each in (db, connect()):
        with pytest.raises(mc.BadInput):
            each.update({"id": "a", "gender": "female"})
    assert db.fetch("a") == USERS[0]


def test_ids_are_translated_at_the_edge(connect):
    db = connect(
        SPEC, id_to_iid=lambda text: int(text.removeprefix("user-")), iid_to_id=lambda n: f"user-{n:d}"
    )
    db.index_many({"id": f"user-{n}", "spend": n} for n in range(4))
    db.update({"id": "user-1", "gender": "male"})
    db.unindex("user-0")
    db.save_list("staff", ["user-1", "user-2"])
    assert sorted(db.ids("list staff")) == sorted(db.sample("list staff", 5)) == ["user-1", "user-2"]
    assert (
        list(db.split("gender = male", {"all": 1}, seed=1)["all"])
        == list(db.ids("id = user-1"))
        == ["user-1"]
    )
    assert (
        db.sample("spend = 3", 1, fields=["spend"])[0] == db.fetch("user-3") == {"id": "user-3", "spend": 3}
    )
    assert sorted(connect().ids(None)) == ["1", "2", "3"]


def test_threads_share_a_db(connect):
    db = connect(SPEC)

    def write_then_count(n):
        db.index({"id": n, "spend": n})
        return db.count(f"spend = {n}")

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(write_then_count, range(24))) == [1] * 24
    assert db.count() == 24


WRITER = """
import sys, meeseeks_core as mc
name, *urls = sys.argv[1:]
with mc.connect(urls, "people", spec={name: "number", "visits": "events"}) as db:
    for day in range(1, 7):
        db.update_many({"id": n, name: day, "visits": [(name, f"2026-01-{day:02}")]} for n in range(20))
        db.add_to_list("written", [f"{name}{day}"])
"""


def test_several_processes_write_at_once_and_lose_nothing(urls, connect):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, name, *urls[:2]]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    db = connect()
    assert (
        db.count() == db.count("a = 6 and b = 6 and c = 6 and visits has all (a, b, c) exactly 6 times") == 20
    )
    assert sum(map(len, db.list_entries("written"))) == 18


def test_the_counts_of_one_request_add_up_during_writes(connect):
    db = connect(SPEC)

    def write():
        for turn in range(15):
            db.index_many({"id": n, "spend": turn % 2} for n in range(50))

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        while not writing.done():
            assert db.count_many(["spend = 0", "spend = 1", None]) in ([0, 0, 0], [50, 0, 50], [0, 50, 50])
        writing.result()


def test_a_long_read_keeps_its_snapshot_through_compaction(connect, shared_servers, monkeypatch):
    monkeypatch.setattr(building, "PART_ROWS", 100)
    monkeypatch.setattr(collection, "GRACE_SECONDS", 0)
    db, writer = connect(SPEC, cache_bytes=1), connect()
    writer.index_many({"id": n, "spend": 1} for n in range(300))

    def stored_keys():
        writer.tidy()
        return {key for server in shared_servers for key in server.client.keys("meeseeks:{*}")}

    with db.snapshot() as view:
        old_keys, frames = stored_keys(), view.rows(None, ["spend"])
        first = next(frames)
        while not any(server.client.keys("*:pins") for server in shared_servers):
            time.sleep(heartbeat.INTERVAL / 10)
        writer.index_many({"id": n, "spend": 2} for n in range(400))
        writer.compact()
        assert old_keys <= stored_keys()
        assert pl.concat([first, *frames])["spend"].to_list() == [1] * 300
        assert view.count("spend = 1") == db.count("spend = 2") - 100 == 300
    assert not old_keys & stored_keys()


def test_events_past_their_retention_are_dropped(connect):
    db = connect({"visits": {"kind": "events", "retention_days": 30}})
    today = datetime.now(UTC).date()
    db.index({"id": "a", "visits": [(days, today - timedelta(days)) for days in (0, 9, 10, 29, 30)]})
    assert {value for value, _ in db.fetch("a")["visits"]} == {"0", "9", "10", "29"}
    db.change_field("visits", retention_days=10)
    assert {value for value, _ in db.fetch("a")["visits"]} == {"0", "9"}


def test_every_read_takes_the_deepest_query(connect):
    db = connect(SPEC)
    db.index_many([{"id": "a", "spend": 1}, {"id": "b"}])
    query = mc.field("spend") == 1
    for level in range(limits.QUERY_DEPTH):
        query = mc.Or((query, mc.field("spend") == -level)) if level % 2 else mc.And((query, mc.everyone()))
    assert db.count_many([query, str(query), db.with_ids(query)], within=query) == [1, 1, 1]
    assert list(db.ids(query)) == db.sample(query, 2) == ["a"]
    assert db.explain(query, "a").holds
    assert db.split(query.clauses[0], {"all": 1}, seed=1)["all"] == ["a"]


JUNK = [None, True, -1, 1.5, "", "\ud800", b"a", [None], [[1]], {}, {1: 2}, object()]
CALLS = {
    "count_many": ([None],),
    "sample": (None, 1),
    "split": (None, {"a": 1}),
    "breakdown": (None, "gender"),
    "fetch": ("a",),
    "explain": (None, "a"),
    "rows": (None, ["gender"]),
    "index_many": ([],),
    "unindex": ("z",),
    "save_list": ("staff", []),
    "add_to_list": ("staff", []),
    "remove_from_list": ("staff", []),
    "rename_list": ("staff", "staff"),
    "drop_list": ("nothing",),
    "list_entries": ("staff",),
    "add_fields": ({},),
    "drop_field": ("nothing",),
}


def test_junk_in_any_argument_raises_only_our_errors(connect):
    db = connect(SPEC)
    db.index({"id": "a", "gender": "male"})
    db.save_list("staff", [])
    escaped = []
    for name, arguments in CALLS.items():
        for place, junk in product(range(len(arguments)), JUNK):
            given = (*arguments[:place], junk, *arguments[place + 1 :])
            try:
                getattr(db, name)(*given, **({"seed": 1} if name == "split" else {}))
            except mc.BadInput:
                pass
            except Exception as error:
                escaped.append(f"{name}{given!a}: {error!a}")
    assert not escaped, "\n".join(escaped)


@pytest.mark.parametrize("kind", ["number", "date"])
def test_an_error_does_not_quote_the_value_of_a_personal_field(connect, kind):
    db = connect({"secret": {"kind": kind, "personal": True}, "open": kind})
    with pytest.raises(mc.QueryError, match='"secret": The value is not a'):
        db.count({"secret": " ada@example.com "})
    with pytest.raises(mc.QueryError, match='"open": "gold" is not a'):
        db.count({"open": "gold"})
