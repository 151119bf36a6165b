"""Each argument of each public call is given things of the wrong type. Only our own errors may come out."""

import inspect
import io
from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import date

import pytest

import meeseeks_core as mc

SPEC = {"city": "category", "spend": "number", "email": "email"}
PEOPLE = [{"id": "a", "city": "Oslo", "spend": 1, "email": "a@example.com"}, {"id": "b", "spend": 2}]
WRONG = [None, 7, 1.5, b"x", object(), [None], [[]], {"a": object()}]
NEEDS_NO_SHARD = {"shard": "no such shard", "url": "not a URL"}


@pytest.fixture
def right(urls, tmp_path):
    """A sound value for each parameter, by its name."""
    (tmp_path / "people.csv").write_text("id,city\na,Oslo\n")
    return NEEDS_NO_SHARD | {
        **dict.fromkeys(["query", "other"], mc.everyone()),
        "profiles": PEOPLE,
        **dict.fromkeys(["ids", "entries", "values", "others"], ("a",)),
        **dict.fromkeys(["name", "new_name", "dataset"], "people"),
        "urls": urls[:1],
        "queries": [None],
        "profile": PEOPLE[0],
        "id": "a",
        "field": "spend",
        "fields": {},
        "kind": "category",
        "k": 1,
        "events": "orders",
        "by": "value",
        "rank": "top 1 by spend",
        "sequence": "sequence (orders is set)",
        "groups": {"a": "id = a", "b": "id = b"},
        "control": "a",
        **dict.fromkeys(["converted", "like"], "spend = 1"),
        "log": "sent",
        "before": date.max,
        "seed": 1,
        "shares": [0.5],
        "weights": {"a": 1},
        "path": tmp_path / "people.csv",
        "text": "everyone",
        "document": mc.everyone().to_json(),
        "file": io.BytesIO(),
    }


def escapes(function, right, more=()):
    """What comes out of `function` that is not ours, when one argument at a time is wrong."""
    named = [
        each for each in inspect.signature(function).parameters.values() if each.kind != each.VAR_KEYWORD
    ]
    named = [each for each in named if each.kind != each.VAR_POSITIONAL]
    needed = {each.name: right[each.name] for each in named if each.default is each.empty}
    by_position = [each.name for each in named if each.kind == each.POSITIONAL_ONLY]
    for name in [*(each.name for each in named), *more]:
        for wrong in WRONG:
            arguments = needed | {name: wrong}
            try:
                use(function(*map(arguments.pop, by_position), **arguments))
            except mc.MeeseeksError:
                pass
            except Exception as error:
                yield f"{function.__qualname__}({name}={wrong!r:.12}): {error!r:.80}"
                break


def use(result):
    if isinstance(result, Iterator):
        list(result)
    elif isinstance(result, AbstractContextManager):
        with result:
            pass
    elif isinstance(result, mc.Query):
        str(mc.as_query(result))


def methods(thing, but=()):
    names = [name for name, _ in inspect.getmembers(type(thing), inspect.isfunction)]
    return [getattr(thing, name) for name in names if not name.startswith("_") and name not in but]


@pytest.fixture
def db(connect):
    db = connect(SPEC, shards=1)
    db.index_many(PEOPLE)
    db.save_list("people", ["a"])
    db.record("sent", "id = a")
    return db


def test_reads(db, right):
    with db.snapshot() as view:
        found = [each for read in methods(view) for each in escapes(read, right)]
        found += escapes(mc.export, right | {"view": view})
    assert found == []


def test_writes(db, right):
    reads = [name for name in dir(mc.Snapshot) if not name.startswith("_")]
    writes = methods(
        db, but=[*reads, "close", "drafting", "erase", "erase_from_lists", "drop_field", "drop_list"]
    )
    found = [each for write in (*writes, db.drop_field, db.drop_list) for each in escapes(write, right)]
    found += escapes(db.erase, right | {"id": None})
    found += escapes(db.erase_from_lists, right | {"people": None})
    with db.transaction(dry_run=True) as transaction:
        found += [
            each
            for write in methods(transaction)
            for each in escapes(write, right | {"key": "k", "value": "v"})
        ]
    assert found == []


def test_connecting_and_stores(db, right, tmp_path):
    options = [name for name in inspect.signature(mc.Store.open).parameters if name != "self"]
    found = [
        *escapes(mc.connect, right, options),
        *escapes(mc.Queues, right),
        *escapes(mc.probe_shard, right),
    ]
    with mc.Store(right["urls"]) as store:
        given = right | {"path": tmp_path / "backup.zip", "name": "nothing"}
        found += [each for call in methods(store, but=["close"]) for each in escapes(call, given)]
    assert found == []


def test_queries(right):
    query, subject = mc.everyone(), mc.field("spend")
    makers = [mc.as_query, mc.in_list, mc.audience, mc.split_groups, mc.Query.parse, mc.Query.from_json]
    makers += [query.__and__, query.__or__, query.__sub__, lambda name: mc.field(name).is_set()]
    makers += [lambda other: other & query, lambda other: other | query, lambda other: other - query]
    makers += [
        subject.__lt__,
        subject.between,
        subject.within,
        subject.is_set().at_least,
        subject.is_set().when,
    ]
    makers += [
        mc.And,
        mc.Not,
        mc.InSplit,
        mc.Condition,
        lambda op, values: mc.Condition("a", mc.Test(op, values)),
    ]
    given = right | {"clauses": (query,), "clause": query, "start": 0, "end": 1, "test": mc.Test("set")}
    given |= {"value": 1, "low": 1, "high": 2, "days": 1, "times": 1, "op": "in"}
    assert [each for make in makers for each in escapes(make, given)] == []
