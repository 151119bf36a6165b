import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError

import meeseeks_core as mc
from audience_site.accounts.models import AuditEntry
from audience_site.audiences import saving, suppression
from audience_site.audiences.models import Audience
from audience_site.imports.feed import feeds
from audience_site.platform.engine import store
from tests.core.test_feed import add, drain, remove, update, wait_until


@pytest.fixture
def dataset(make_dataset):
    return make_dataset({"plan": "category"}, [{"id": "a"}, {"id": "b"}])


@pytest.fixture
def push(command):
    with mc.Queues(command("feed-url").strip()) as queues:
        yield lambda name, *messages: queues.push(f"meeseeks:feed:{name}", *map(json.dumps, messages))


def consume(dataset):
    with feeds.open_feed(dataset) as feed:
        drain(feed)


def test_the_consumer_follows_datasets_as_they_come_and_are_renamed(dataset, make_dataset, push, monkeypatch):
    monkeypatch.setattr(feeds, "LOOK_SECONDS", 0.05)
    stop = threading.Event()
    push("later", update("z"))
    with ThreadPoolExecutor() as pool:
        consuming = pool.submit(feeds.consume_all, stop)
        try:
            push("people", update("c"))
            wait_until(lambda: dataset.open().count() == 3)
            later = make_dataset({"plan": "category"}, name="later")
            wait_until(lambda: later.open().count() == 1)
            store().rename_dataset("people", "customers")
            push("customers", update("d"))
            wait_until(lambda: store().open("customers").count() == 4)
        finally:
            stop.set()
        consuming.result()


def test_an_idle_feed_has_no_consumer_and_takes_back_someone_erased_long_ago(dataset, push, settings):
    dataset.open().note_erasure("c")
    watcher = mc.FeedWatcher(settings.JOBS_URL)
    assert feeds.follow_datasets({}, watcher) == {}
    assert feeds.status_of(dataset).consuming
    push("people", update("c"))
    [consumer] = feeds.follow_datasets({}, watcher).values()
    wait_until(lambda: dataset.open().count() == 3)
    consumer.stop.set()
    consumer.thread.join()
    watcher.close()


def test_a_server_that_evicts_is_named_wherever_an_admin_looks(
    dataset, as_admin, command, settings, start_server
):
    settings.JOBS_URL = start_server("--maxmemory-policy", "allkeys-lru").url
    assert "Messages can be lost" in as_admin.get("/d/people/feed/").text
    for name in ("feed-url", "check_data"):
        with pytest.raises(CommandError, match="allkeys-lru"):
            command(name)


def test_the_feed_takes_nobody_off_a_never_export_list(dataset, push):
    db = dataset.open()
    db.save_list("opted out", ["a"])
    suppression.mark(None, dataset, db.lists[0])
    db.save_list("staff", ["a"])
    push("people", add("opted out", "b"), remove("opted out", "a"), remove("staff", "a"))
    consume(dataset)
    assert db.count_many(['list "opted out"', "list staff"]) == [2, 0]


def test_the_feed_adds_nobody_to_a_list_that_lifts_never_export(dataset, push):
    db = dataset.open()
    db.save_list("consented", ["a"])
    others = saving.save(Audience(dataset=dataset, name="No consent"), ~mc.in_list("consented"), None)
    suppression.mark(None, dataset, others)
    push("people", add("consented", "b"), remove("consented", "a"))
    consume(dataset)
    assert db.count("list consented") == 0


def test_the_page_shows_the_backlog_and_dead_letters_as_text(dataset, push, as_admin):
    push("people", update("a", **{"<b>": "<i>"}))
    consume(dataset)
    push("people", update("a"), update("b"))
    page = as_admin.get("/d/people/feed/").text
    assert '<dd id="backlog">2</dd>' in page
    assert "There is no field &quot;&lt;b&gt;&quot;" in page
    assert "<i>" not in page
    assert "Nothing is reading this feed" in page


def test_an_admin_retries_and_discards_dead_letters(dataset, push, as_admin):
    push("people", update("a", city="Oslo"), update("a", colour="red"))
    consume(dataset)
    dataset.open().add_fields({"city": "category"})
    assert "Retried 2 dead letters." in as_admin.post("/d/people/feed/retry/", follow=True).text
    consume(dataset)
    assert dataset.open().count("city = Oslo") == 1
    assert "Discarded 1 dead letter." in as_admin.post("/d/people/feed/discard/", follow=True).text
    assert AuditEntry.objects.filter(action__endswith="dead letters").count() == 2


def test_the_backlog_and_dead_letters_can_be_monitored(dataset, push, client, settings):
    settings.METRICS_TOKEN = "token"
    push("people", update("a", plam="gold"))
    consume(dataset)
    push("people", update("a"), update("b"))
    metrics = client.get("/metrics", headers={"Authorization": "Bearer token"}).text
    assert 'meeseeks_feed_dead_letters{dataset="people"} 1.0' in metrics
    assert 'meeseeks_feed_backlog{dataset="people"} 2.0' in metrics
