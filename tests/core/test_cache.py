"""The cache counts about as many bytes as its entries take."""

import random
import tracemalloc

import pytest

from meeseeks_core.index import programs
from meeseeks_core.storage.cache import Cache
from meeseeks_core.storage.server import Node


def test_values_that_nobody_has_are_weighed_for_every_part(connect):
    db = connect({"plan": "category"})
    for size in (8, 64, 512):
        for part in range(6):
            db.index_many({"id": f"{size} {part} {row}", "plan": "gold"} for row in range(size))
    cache = db.handle.catalog.cache
    db.count("plan = gold")
    cache.clear()
    tracemalloc.start()
    assert db.count({"plan": [f"unheard of {number}" for number in range(400)]}) == 0
    taken, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert taken < 1.5 * cache._entries.currsize


def test_a_write_costs_a_reader_few_round_trips_however_many_fields_it_reads(connect, monkeypatch):
    spec = {f"c{n}": "category" for n in range(8)} | {"spend": "number"}
    writer, reader = connect(spec, shards=1), connect(shards=1)
    writer.index_many(dict.fromkeys(spec, n % 3) | {"id": n} for n in range(9000))

    def insights():
        with reader.snapshot() as snapshot:
            snapshot.histogram("c0 = 1", "spend")
            return [snapshot.breakdown("c0 = 1", name)[0][1] for name in spec]

    for number in (1, 4):  # the first teaches the reader where the extremes of a part with dead rows are
        insights()
        writer.update({"id": number, "c0": 0})
    sent, send = [], Node.send
    monkeypatch.setattr(Node, "send", lambda node, *rest: sent.append(rest) or send(node, *rest))
    assert insights() == [2998] * 9
    assert len(sent) <= 5


def test_it_holds_what_it_was_last_given_and_never_more_than_its_size():
    cache, rng = Cache(100_000), random.Random(1)
    for step in range(2000):
        put, key = rng.choice([cache.put, cache.put_costly]), rng.randrange(20)
        put(key, step, rng.choice([10, 9000, 45_000, 90_000]))
        assert cache.get(key) == step
        assert cache._used <= cache.size
    cache.clear()
    assert [cache.get(key) for key in range(20)] == [None] * 20


@pytest.mark.parametrize(("cache_bytes", "remembered"), [(200_000, 3), (60_000, 1)])
def test_quick_results_are_remembered_only_where_many_fit(connect, monkeypatch, cache_bytes, remembered):
    db = connect({"plan": "category", "spend": "number"}, cache_bytes=cache_bytes)
    db.index_many({"id": n, "plan": f"p{n % 4}", "spend": n} for n in range(20_000))
    made, materialize = [], programs.materialize
    monkeypatch.setattr(programs, "materialize", lambda *given: made.append(1) or materialize(*given))
    assert db.count_many(["spend >= 5000", "plan in (p1, p2)", "plan contains 3"]) == [15_000, 10_000, 5000]
    assert len(made) == remembered
