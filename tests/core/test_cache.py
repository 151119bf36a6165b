"""The cache counts about as many bytes as its entries take."""

import tracemalloc

import numpy as np
import polars as pl


def test_values_that_nobody_has_are_weighed_for_every_part(connect):
    db = connect({"plan": "category"})
    for size in (8, 64, 512):
        for part in range(6):
            db.index_many({"id": f"{size} {part} {row}", "plan": "gold"} for row in range(size))
    cache = db.source.catalog.cache
    db.count("plan = gold")
    cache.clear()
    tracemalloc.start()
    assert db.count({"plan": [f"unheard of {number}" for number in range(400)]}) == 0
    taken, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert taken < 1.5 * cache._entries.currsize


def test_a_remembered_intersection_keeps_no_spare_room(connect):
    db, rows = connect({"hobbies": "tags"}), np.arange(20_000)
    hobbies = [["golf"] * (row % 70 == 0) + ["ski"] * (row % 71 == 0) for row in rows.tolist()]
    db.index_many(pl.DataFrame({"id": rows, "hobbies": hobbies}))
    with db.snapshot() as snapshot:
        [(_, members)] = snapshot._view.members("hobbies has all (golf, ski)")
    assert (len(members), members.shrink_to_fit()) == (5, 0)
