import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest

import meeseeks_core as mc
from meeseeks_core.feed import ledger
from meeseeks_core.feed.queue_server import QueueServer
from meeseeks_core.storage.server import Node
from meeseeks_core.writing.transaction import Transaction
from tests.core.model import Model
from tests.core.randomness import SPEC, Draw
from tests.faults import timings

KEY = "meeseeks:feed:people"


def update(person, **fields):
    return {"op": "update", "profile": {"id": person, **fields}}


def delete(person):
    return {"op": "delete", "id": person}


def add(name, *entries):
    return {"op": "add_to_list", "list": name, "entries": entries}


def remove(name, *entries):
    return {"op": "remove_from_list", "list": name, "entries": entries}


@pytest.fixture
def server(shared_servers, urls):
    return shared_servers[3]


@pytest.fixture
def push(server):
    def push(*messages):
        encoded = [each if isinstance(each, bytes) else json.dumps(each, default=str) for each in messages]
        server.client.rpush(KEY, *encoded)

    return push


@pytest.fixture
def brisk(monkeypatch):
    timings.shorten(monkeypatch.setattr, slack=10)


@pytest.fixture
def db(connect):
    return connect(SPEC)


@pytest.fixture
def feed(db, server):
    with mc.Feed(db, server.url) as feed:
        yield feed


def drain(feed):
    while feed.apply_batch():
        pass
    assert feed.status().backlog == 0


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def running(feed):
    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        consuming = pool.submit(feed.run, stop)
        try:
            yield
        finally:
            stop.set()
        consuming.result()


@pytest.mark.parametrize("batch_size", [120, 1_000])
def test_batches_have_the_effect_of_their_messages_in_order(db, feed, push, monkeypatch, batch_size):
    monkeypatch.setattr(ledger, "BATCH_MESSAGES", batch_size)
    draw, model = Draw(batch_size, population=12), Model(SPEC)
    lists = {"ids": None, "emails": "email", "phones": "phone"}
    for name, match_on in lists.items():
        db.save_list(name, [], match_on=match_on)
        model.save_list(name, [], match_on)
    for _ in range(70):
        profiles, gone = [draw.profile(model.kinds, 0.4) for _ in range(3)], draw.id()
        name, adds = draw.choice(list(lists)), draw.random() < 0.6
        entries = draw.some(lambda name=name: draw.value(lists[name] or "id"), 3)
        push(*({"op": "update", "profile": each} for each in profiles), delete(gone))
        push((add if adds else remove)(name, *entries))
        model.update_many(profiles)
        model.unindex_many([gone])
        (model.add_to_list if adds else model.remove_from_list)(name, entries)
    drain(feed)
    assert feed.dead_letters() == []
    assert {name: sum(map(len, db.list_entries(name))) for name in lists} == {
        name: len(entries) for name, (_, entries) in model.lists.items()
    }
    for query in [None, *map(mc.in_list, lists), *(draw.leaf(model) for _ in range(60))]:
        assert set(db.ids(query)) == model.ids(query), str(query)


def test_order_holds_between_spellings_of_one_id(connect, server, push):
    db = connect(SPEC, id_kind="email")
    push(
        update("Ada@example.com", city="Oslo"), delete("ADA@example.com "), update("ada@example.com", spend=1)
    )
    with mc.Feed(db, server.url) as feed:
        drain(feed)
    assert db.count() == db.count("spend = 1 and city is not set") == 1


BAD_MESSAGES = [
    (add("staf", "a"), 'Did you mean "staff"'),
    (add("staff", "a", None), "entry"),
    (b"not json", "not JSON"),
    (b'{"op": "delete", "id": "\xff"}', "UTF-8"),
    (b"[" * 100_000, "not JSON"),
    (b" " * 5_000_001, "limit"),
    (b'{"op": "update", "profile": {"id": "a", "spend": NaN}}', "NaN"),
    (update("a", city="\ud83d"), "surrogate"),
    ([], '"op"'),
    ({"op": "upsert"}, "one of: update"),
    ({"op": "update", "id": "a", "city": "Rome"}, '"profile"'),
    (delete("a") | {"when": "later"}, "nothing else"),
    (delete(1.5), "whole number"),
    (delete(" "), "blank"),
    (delete("a" * 513), "limit"),
    (update("a", citty="Rome"), 'Did you mean "city"'),
    (update("a", city="Rome", spend="much"), "much"),
    (update("a", spend=2**64 + 1), "too large"),
    (update("a", orders=[["hat", "soon"]]), "soon"),
]


def test_a_bad_message_is_a_dead_letter_and_holds_up_no_other(db, feed, push):
    db.save_list("staff", [])
    push(update("a", city="Oslo"), *(message for message, _ in BAD_MESSAGES), update(10**30 + 1))
    drain(feed)
    assert db.fetch("a") == {"id": "a", "city": "Oslo"}
    assert (db.count(), db.count("list staff"), db.count({"id": 10**30 + 1})) == (2, 0, 1)
    for letter, (_, reason) in zip(reversed(feed.dead_letters()), BAD_MESSAGES, strict=True):
        assert reason in letter.reason
    assert feed.retry_dead_letters() == len(BAD_MESSAGES)
    drain(feed)
    assert feed.discard_dead_letters() == len(BAD_MESSAGES)
    assert feed.dead_letters() == []


def test_junk_in_any_place_is_rejected_without_failing_the_write(db, feed, push, monkeypatch):
    monkeypatch.delattr("meeseeks_core.feed.batch.FeedBatch.refuse_culprits")
    db.save_list("staff", [])
    junk = [
        None,
        True,
        -1,
        10**400,
        1e300,
        "",
        "\x00",
        "9999-12-31T23:59:59",
        [],
        [[]],
        [None],
        {},
        {"a": {}},
    ]
    junk += [[[each, each, each]] for each in junk] + [[["hat", "2026-01-01", each]] for each in junk]
    messages = [update("a", **{name: each}) for name in [*SPEC, "", "ID", "CITY"] for each in junk]
    messages += [make(each) for each in junk for make in (update, delete, add, lambda e: add("staff", e))]
    push(*messages, *junk, *({"op": each} for each in junk), update("last"))
    drain(feed)
    assert db.fetch("last") == {"id": "last"}
    assert len(messages) / 2 < feed.status().dead_letters < feed.status().processed


def test_a_message_that_fails_the_whole_write_is_found(db, feed, push, monkeypatch):
    real = Transaction.update

    def choke(tx, rows, **options):
        if any(row["id"] in ("3", "8") for row in rows):
            raise OverflowError("unforeseen")
        return real(tx, rows, **options)

    monkeypatch.setattr(Transaction, "update", choke)
    push(*map(update, range(10)))
    drain(feed)
    assert db.count() == 8
    assert [(json.loads(letter.message), letter.reason) for letter in feed.dead_letters()] == [
        (update(person), "unforeseen") for person in (8, 3)
    ]


def test_a_dead_letter_applies_once_its_cause_is_fixed(db, feed, push):
    push(update("a", plan="gøld"))
    drain(feed)
    db.add_fields({"plan": "category"})
    feed.retry_dead_letters()
    drain(feed)
    assert (db.count("plan = gøld"), feed.dead_letters()) == (1, [])


def test_nobody_is_taken_off_a_protected_list(db, server, push):
    db.save_list("opted out", ["a"])
    push(update("a"), update("b"), add("opted out", "b"), remove("Opted Out", "a", "b"))
    with mc.Feed(db, server.url, forbidden=lambda: {("remove_from_list", db.lists[0].id)}) as feed:
        drain(feed)
        assert "Only an admin" in feed.dead_letters()[0].reason
    assert db.count('list "opted out"') == 2


def test_dead_letters_that_mention_a_person_can_be_purged(feed, push):
    theirs = [update("zoë", no=1), add("none", "x", "ZOE@example.com"), "{'id': 'zoë'".encode()]
    push(*theirs, update("zoëlla", no=1), theirs[0])
    drain(feed)
    assert feed.purge_dead_letters([""]) == 0
    assert feed.purge_dead_letters(["zoë", "zoe@example.com"]) == 4
    assert messages_of(feed) == [update("zoëlla", no=1), add("none", "x") | {"entries": ["x"]}]


def messages_of(feed):
    return [json.loads(letter.message) for letter in feed.dead_letters()]


def test_a_purge_takes_out_only_the_person_however_their_phone_is_written(db, feed, push):
    others = [
        update("a", no=12),
        update("b", no="12"),
        update("c", no=12.99, day="2026-12-05"),
        update("112", no=1),
    ]
    others += [update("d", no="jo.ann@example.com"), update("e", no="+33 202 555 9876")]
    push(*others, update(12, no=1), {"op": "upsert", "id": "12"}, b"{id: 12}", add("none", "12"))
    push(
        add("none", "11", 12, "13"), update("f", no=1, phone="1-202-555-9876", also=["ANN@example.com", "x"])
    )
    drain(feed)
    assert feed.purge_dead_letters(["12", "ann@example.com", "+12025559876"]) == 6
    kept = [add("none") | {"entries": ["11", "13"]}, *others, update("f", no=1, also=["x"])]
    assert messages_of(feed) == kept[::-1]


def test_dead_letters_are_cleared_one_at_a_time_or_as_far_as_one_that_was_seen(db, feed, push, monkeypatch):
    monkeypatch.setattr(ledger, "PAGE", 2)
    push(*(update(person, plan="gold") for person in range(8)))
    drain(feed)
    ids = [letter.id for letter in reversed(feed.dead_letters())]
    db.add_fields({"plan": "category"})
    assert [feed.retry_dead_letters(only=ids[1]) for _ in range(2)] == [1, 0]
    assert feed.discard_dead_letters(only=ids[6]) == 1
    assert [feed.discard_dead_letters(through=ids[5]) for _ in range(2)] == [5, 0]
    drain(feed)
    assert (list(db.ids()), messages_of(feed)) == (["1"], [update(7, plan="gold")])


def test_list_changes_apply_in_order_while_another_write_holds_the_dataset(db, feed, push):
    db.index_many([{"id": person} for person in "abc"])
    db.save_list("opted out", [])
    with running(feed), db.transaction() as importing:
        importing.update([{"id": "imported"}])
        push(update("a", city="Oslo"), add("opted out", "a"))
        wait_until(lambda: db.count('list "opted out"') == 1)
        escaped = json.dumps(add("opted out", "c")).replace("_list", "\\u005flist").encode()
        push(update("a", city="Rome"), add("opted out", "b"), remove("opted out", "a"), escaped)
        wait_until(lambda: feed.status().backlog == 2)
        assert (set(db.ids('list "opted out"')), db.count("city is set")) == ({"b", "c"}, 0)
    drain(feed)
    assert (db.fetch("a")["city"], db.count(), db.count('list "opted out"')) == ("Rome", 4, 2)


def test_a_batch_that_the_first_release_left_held_is_not_overtaken(db, feed, server, push):
    db.save_list("staff", [])
    with db.snapshot() as view:
        own = f"meeseeks:feed-1:{view.dataset_id}"
    server.client.rpush(f"{own}:held", json.dumps(update("a")), json.dumps(add("staff", "a", "b")))
    server.client.hset(f"{own}:state", "batch", "old")
    push(remove("staff", "a"), update("b"))
    feed.catch_up()
    assert list(db.ids("list staff")) == ["b"]


@pytest.mark.usefixtures("brisk")
def test_the_backlog_does_not_bring_back_an_erased_person_but_a_later_message_does(db, feed, push):
    db.index_many(
        [
            {"id": "a", "email": "ann@example.com", "phone": "+12025550100"},
            {"id": "b", "phone": "+12025550100"},
        ]
    )
    push(
        update("a", city="Oslo"),
        update("new", email="Ann@example.com"),
        update("b", phone="+1 202 555 0100", spend=1),
    )
    db.erase("a")
    drain(feed)
    assert (list(db.ids()), db.fetch("b")["spend"], feed.dead_letters()) == (["b"], 1, [])
    push(update("a", city="Rome"))
    drain(feed)
    assert db.fetch("a") == {"id": "a", "city": "Rome"}


def test_a_server_that_may_evict_messages_is_refused(db, start_server):
    server = start_server("--maxmemory-policy", "allkeys-lru")
    with pytest.raises(mc.ShardRefused, match="allkeys-lru"):
        mc.Feed(db, server.url)
    with mc.Queues(server.url) as queues:
        with pytest.raises(mc.ShardRefused, match="noeviction"):
            queues.push(KEY, "lost")
        server.client.config_set("maxmemory-policy", "volatile-lru")
        assert queues.push(KEY, "kept") == 1


class Killed(BaseException):
    pass


def kill_before_command(monkeypatch, number):
    """From this thread's command `number` on, none reaches any server, not even those that tidy up."""
    sent, victim = count(), threading.current_thread()

    def mortal(real):
        def send(*arguments, **options):
            if threading.current_thread() is victim and next(sent) >= number:
                raise Killed
            return real(*arguments, **options)

        return send

    monkeypatch.setattr(Node, "send", mortal(Node.send))
    monkeypatch.setattr(QueueServer, "call", mortal(QueueServer.call))


def test_a_consumer_killed_at_any_point_loses_and_doubles_nothing(db, server, push, shared_servers):
    db.save_list("seen", [])
    outcomes = set()
    for point in count():
        push(update(point, spend=1), b"bad", add("seen", point))
        doomed = mc.Feed(db, server.url)
        with pytest.MonkeyPatch.context() as patch:
            kill_before_command(patch, point)
            try:
                doomed.apply_batch()
                break
            except Killed:
                pass
        for each in shared_servers:  # as time would
            for lease in (*each.client.keys("*:lease"), *each.client.keys("*:claims:*")):
                each.client.delete(lease)
        was_applied = db.fetch(point) is not None
        outcomes.add(was_applied)
        db.update({"id": point, "spend": 2})  # which applying the batch again would undo
        with mc.Feed(db, server.url) as successor:
            drain(successor)
            assert successor.status().dead_letters == db.count("list seen") == point + 1
        assert db.fetch(point)["spend"] == (2 if was_applied else 1)
    assert outcomes == {False, True}


def test_a_consumer_that_wakes_after_being_replaced_changes_nothing(db, feed, server, push, monkeypatch):
    real = ledger.FeedLedger.held

    def stall(self, lane):
        messages = real(self, lane)
        monkeypatch.undo()
        server.client.delete(*server.client.keys("*:lease"))
        with mc.Feed(db, server.url) as successor:
            push(update("a", city="Rome"))
            drain(successor)
        return messages

    monkeypatch.setattr(ledger.FeedLedger, "held", stall)
    push(update("a", city="Oslo"), b"bad")
    assert feed.apply_batch() == 0
    assert (db.fetch("a")["city"], feed.status().dead_letters) == ("Rome", 1)


def test_a_consumer_that_wakes_just_before_its_list_commit_changes_nothing(
    db, feed, server, push, monkeypatch
):
    real = ledger.FeedLedger.stage

    def stall(*arguments):
        is_held = real(*arguments)
        monkeypatch.undo()
        server.client.delete(*server.client.keys("*:lease"))
        with mc.Feed(db, server.url) as successor:
            push(remove("staff", "a"))
            drain(successor)
        return is_held

    db.save_list("staff", [])
    monkeypatch.setattr(ledger.FeedLedger, "stage", stall)
    push(add("staff", "a"))
    assert (feed.apply_batch(), db.lists[0].size) == (0, 0)


def test_a_second_consumer_stands_by(db, feed, server, push):
    drain(feed)
    push(update("a"))
    with mc.Feed(db, server.url) as second:
        assert second.apply_batch() == 0
        feed.close()
        assert second.apply_batch() == 1


def test_the_status_shows_backlog_and_delay(feed, push):
    push(update("a"), b"bad")
    assert feed.status() == mc.FeedStatus(2, 0, 0, 0, consuming=False, problem=None)
    time.sleep(0.05)
    push(update("b"))
    assert feed.status().delay >= 0.05
    drain(feed)
    assert feed.status() == mc.FeedStatus(0, 0, 3, 1, consuming=True, problem=None)


def test_messages_wait_while_a_shard_is_down(start_server, server, push):
    shard = start_server()
    with mc.connect([shard.url], "people", spec=SPEC) as db, mc.Feed(db, server.url) as feed:
        shard.kill()
        push(update("a"))
        with running(feed):
            wait_until(lambda: str(shard.socket) in (feed.status().problem or ""))
            shard.start()
            wait_until(lambda: db.count() == 1)
        assert feed.dead_letters() == []


def test_a_full_server_refuses_producers_and_its_dead_letters_can_be_discarded(db, start_server):
    server = start_server()
    with mc.Feed(db, server.url) as feed, mc.Queues(server.url) as queues:
        queues.push(feed.key, "bad", json.dumps(update("a")))
        server.client.config_set("maxmemory", 1)
        with pytest.raises(mc.StorageError, match="maxmemory"):
            queues.push(feed.key, "more")
        drain(feed)
        assert (db.count("id = a"), feed.discard_dead_letters()) == (1, 1)


def test_the_feed_never_brings_back_a_dropped_dataset(urls, feed, push):
    store = mc.Store(urls[:2])
    store.drop_dataset("people")
    push(update("a"))
    with pytest.raises(mc.UnknownDataset):
        feed.run(threading.Event())
    assert store.datasets() == {}
    store.close()
