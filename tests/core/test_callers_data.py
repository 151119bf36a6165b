"""Profiles and IDs in the forms that callers' programs hold them."""

import multiprocessing
import sys
from collections import namedtuple
from dataclasses import make_dataclass
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import meeseeks_core as mc

SPEC = {"plan": "category", "likes": "tags", "spend": "number", "joined": "date", "seen": "events"}
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def test_a_pandas_table_of_python_objects_is_read_as_its_dicts_are(connect):
    profiles = [
        {"id": "a", "plan": 1, "joined": date(2026, 1, 1), "seen": [("tea", NOON), ("cup", NOON, 2.5)]},
        {"id": 7, "plan": "gold", "joined": NOON, "spend": 3.5},
    ]
    db = connect(SPEC)
    db.index_many(pd.DataFrame(profiles))
    assert sorted(db.fetch("a")["seen"]) == [("cup", NOON, 2.5), ("tea", NOON)]
    assert db.fetch("7") == profiles[1] | {"id": "7"}


def test_a_pandas_index_can_be_the_id(connect):
    db = connect(SPEC)
    db.index_many(pd.DataFrame({"id": ["a"], "plan": ["gold"]}).set_index("id"))
    assert db.fetch("a") == {"id": "a", "plan": "gold"}


@pytest.mark.parametrize("missing", [pd.NA, pd.NaT, np.nan, np.float32("nan"), np.datetime64("NaT", "s")])
def test_what_pandas_calls_missing_is_not_set(connect, missing):
    db = connect(SPEC)
    db.index({"id": "a"} | dict.fromkeys(SPEC, missing))
    assert db.fetch("a") == {"id": "a"}


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_entries_may_be_a_column_or_a_table_of_one(connect, table):
    db = connect(SPEC)
    db.index_many({"id": each} for each in "abc")
    assert db.save_list("out", table({"id": ["a", "b"]})).matched == 2
    with pytest.raises(mc.BadInput, match="one column"):
        db.unindex_many(table({"id": ["a"], "plan": ["gold"]}))
    db.unindex_many(table({"id": ["a", "b"]})["id"])
    assert list(db.ids(None)) == ["c"]


@pytest.mark.parametrize(
    "profiles", [[{"id": 12345678901234567.0}], pl.DataFrame({"id": [123456789.0]}, {"id": pl.Float32})]
)
def test_an_id_that_a_float_has_rounded_is_refused(connect, profiles):
    with pytest.raises(mc.BadInput, match="kept its digits"):
        connect(SPEC).index_many(profiles)


@pytest.mark.parametrize(
    "kind", [namedtuple("Visit", "id page"), make_dataclass("Visit", ["id", "page"], slots=True)]
)
def test_an_index_fn_takes_records_and_may_return_one_event(connect, kind):
    db = connect(SPEC, index_fn=lambda visit: [("seen", (visit.page, NOON))])
    db.index(kind("a", "home"))
    assert db.count("seen = home") == 1
    assert db.fetch("a") == {"id": "a", "page": "home"}


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems do not list a process's threads.")
def test_a_fork_that_cannot_run_polars_gets_an_error_and_does_not_hang(connect):
    db = connect(SPEC | {"email": "email"})
    db.index_many({"id": n, "plan": "gold", "email": f"{n}@x.com"} for n in range(50))

    def child():
        assert db.count("plan = gold") == 50
        for call, *given in [
            (db.index, {"id": "b"}),
            (db.sample, None, 1),
            (db.save_list, "out", ["a"]),
            *((db.count, each) for each in ("plan contains g", "email contains x", "email = 1@x.com")),
        ]:
            with pytest.raises(mc.MeeseeksError, match="spawn"):
                call(*given)

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(30)
    process.kill()
    assert process.exitcode == 0


def test_a_write_inside_another_is_refused_at_once(connect):
    db = connect(SPEC)
    with db.transaction() as tx:
        tx.update([{"id": "outer"}])
        with pytest.raises(mc.WriteFailed, match="inside another"):
            db.update({"id": "inner"})
    db.update({"id": "later"})
    assert sorted(db.ids(None)) == ["later", "outer"]
