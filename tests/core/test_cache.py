"""The cache counts about as many bytes as its entries take."""

import tracemalloc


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
