"""Each way of counting a field's values gives what a plain count does."""

import math
import random
from collections import Counter

from meeseeks_core.execute import value_counts
from meeseeks_core.reading import warming

SPEC = {
    "n": "number",
    "city": "category",
    "code": "category",
    "tags": "tags",
    "pair": "tags",
    "orders": "events",
}
SCOPES = {"n = 7": range(7, 8), "n < 300": range(300), "n < 800": range(800)}


def person(number, rng):
    return {
        "id": f"u{number}",
        "n": rng.randrange(1000),
        "city": rng.choice([None, f"c{int(99 ** rng.random())}", "C1"]),
        "code": f"k{int(900 ** rng.random())}",
        "tags": [f"t{int(900 ** rng.random())}" for _ in range(rng.randrange(4))],
        "pair": [f"a{rng.randrange(5)}", f"b{rng.randrange(9)}"],
        "orders": [
            (rng.choice(["hat", "Hat", "cap", "mug"]), f"2026-01-0{day}", rng.choice([5, 5, -5]))
            for day in range(1, rng.randrange(1, 5) if number % 7 == 0 else 0)
        ],
    }


def held(profile, field):
    cell = profile[field] or []
    if field == "orders":
        cell = [value for value, _, amount in cell if amount > 0]
    return {value.lower() for value in ([cell] if isinstance(cell, str) else cell)}


def test_postings_fetched_values_and_mapped_values_agree(connect, tmp_path, monkeypatch):
    monkeypatch.setattr(warming, "LEAST_ROWS", 1000)
    rng, db = random.Random(1), connect(SPEC)
    people = [person(number, rng) for number in range(36_000)]  # more rows than are listed at once
    db.index_many(people)
    people[:50] = [person(number, rng) for number in range(50)]
    db.index_many(people[:50])
    mapped = connect(cache_folder=tmp_path)
    mapped.warm()
    for scope, numbers in SCOPES.items():
        for field in list(SPEC)[1:]:
            counts = Counter(key for each in people if each["n"] in numbers for key in held(each, field))
            expected = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:12]
            for reader, cost in ((mapped, math.inf), (mapped, 0), (connect(cache_bytes=0), 0)):
                monkeypatch.setattr(value_counts, "cost", lambda *_, cost=cost: cost)
                found = reader.breakdown(scope, field, top=12)
                assert [(value.lower(), count) for value, count in found] == expected, (scope, field, cost)
