"""A field's values across parts, as small writes change them."""

import random
from collections import Counter

from meeseeks_core.index import terms, texts, vocabulary


def people(rng, ids, words, spellings):
    def tag():
        return rng.choice(spellings)(f"w{rng.randrange(words)}")

    return {id: [tag() for _ in range(rng.randint(0, 3))] for id in ids}


def write(db, profiles):
    db.index_many({"id": id, "tags": tags} for id, tags in profiles.items())
    return profiles


def test_it_follows_writes_as_a_new_process_would_find_them(connect):
    db, rng = connect({"tags": "tags"}), random.Random(1)
    model = write(db, people(rng, range(900), 400, [str]))
    for step in range(24):
        spellings = [[str], [str.upper], [str, str.upper, str.title]][min(step // 3, 2)]
        ids = rng.sample(range(1000), rng.choice([1, 2, 300]))
        model |= write(db, people(rng, ids, 400 + 20 * step, spellings))
        if step % 10 == 9:
            db.compact()
        held = [{tag.lower() for tag in tags} for tags in model.values()]
        found = db.breakdown(None, "tags", top=2000)
        assert {value.lower(): count for value, count in found} == Counter(tag for own in held for tag in own)
        assert found[:5] == db.breakdown(None, "tags", top=5)
        with connect() as fresh:
            assert found == fresh.breakdown(None, "tags", top=2000)
        model |= write(db, {"late": [f"New{step}x41"]})  # in a part that the vocabulary has yet to meet
        expected = sum(any("41" in tag for tag in tags) for tags in model.values())
        assert db.count("tags contains 41") == expected


def test_a_value_is_shown_in_its_commonest_spelling_and_then_the_first_in_order(connect):
    db = connect({"tags": "tags"})
    for ids, spelling, shown in [("ab", "oslo", "oslo"), ("cd", "Oslo", "Oslo"), ("e", "oslo", "oslo")]:
        write(db, {id: [spelling] for id in ids})
        assert db.breakdown(None, "tags")[0][0] == shown


def test_a_small_write_costs_only_its_own_words(connect, monkeypatch):
    db = connect({"tags": "tags"})
    for part in range(2):
        write(db, {f"{part} {n}": [f"w{n}"] for n in range(2000)})
    db.breakdown(None, "tags")
    write(db, {"late": ["w7", "new"]})
    encoded, encode = [], texts.encode
    monkeypatch.setattr(texts, "encode", lambda some: encoded.append(len(some)) or encode(some))
    assert db.breakdown(None, "tags", top=1) == [("w7", 3)]
    assert sum(encoded) < 10

    monkeypatch.setattr(terms, "folded_spellings", None)  # no part's own dictionary is needed
    assert db.count("tags contains 1999") == 2


def test_results_do_not_push_it_out_of_the_cache(connect, monkeypatch):
    db = connect({"tags": "tags", "spend": "number"}, cache_bytes=100_000)
    db.index_many({"id": n, "tags": [f"w{n % 50}"], "spend": n} for n in range(3000))
    before = db.breakdown(None, "tags")
    assert [db.count(f"spend >= {n}") for n in range(300)] == list(range(3000, 2700, -1))
    monkeypatch.setattr(vocabulary, "_extend", None)
    assert db.breakdown(None, "tags") == before
