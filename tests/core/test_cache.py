"""The cache counts about as many bytes as its entries take."""

import tracemalloc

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
