"""Sources, through the command and the pages. tests/core/test_fetching.py has each kind of database."""

import os
import time
from datetime import UTC, datetime, timedelta

import pytest
from django.core.management import CommandError
from django.test import Client
from django.utils import timezone

from audience_site.audiences.rules import suppressed
from audience_site.connections.sources import freshness, tasks
from audience_site.connections.sources.models import Source
from audience_site.connections.sources.tracking import keys
from audience_site.datasets.models import Dataset
from audience_site.imports.models import Import
from audience_site.imports.running import run_upload
from audience_site.jobs import receipts, schedules
from audience_site.jobs.models import Alert, Job, Schedule, Status
from audience_site.jobs.running import start
from audience_site.privacy.backups import backup
from tests import databases


@pytest.fixture
def shop():
    with databases.sqlite() as database:
        database.run("CREATE TABLE customers (id, email, city, changed)")
        for number in range(10):
            database.run(
                f"INSERT INTO customers VALUES ('u{number}', 'u{number}@example.com', 'Oslo', '2026-01-01')"
            )
        yield database


@pytest.fixture
def add(command, shop):
    def add(*options, query="SELECT * FROM customers", name="customers"):
        command("source", "add", name, shop.url, "--dataset", "shop", "--query", query, *options)
        return lambda *more: command("source", "run", name, *more)

    return add


@pytest.fixture
def drop(tmp_path):
    def drop(name, text):
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (time.time() - 60,) * 2)

    return drop


def count(query=None):
    return Dataset.objects.named("shop").open().count(query)


def test_only_what_is_new_is_imported(add, shop):
    run = add("--cursor", "changed")
    assert "created            10" in run()
    assert "Nothing new." in run()
    shop.run("INSERT INTO customers VALUES ('late', NULL, 'Rome', '2026-01-01')")
    run()
    shop.run("UPDATE customers SET city = NULL, changed = '2026-01-02' WHERE id = 'u1'")
    run()
    shop.run("UPDATE customers SET city = NULL, changed = '2026-01-03' WHERE id = 'u2'")
    assert "read                1" in run()
    assert (count(), count("city = Oslo")) == (11, 8)


def test_changed_columns_stop_it_until_it_is_forced(add, shop):
    run = add()
    run()
    shop.run("ALTER TABLE customers RENAME city TO town")
    with pytest.raises(CommandError, match=r'"city" is gone, "town" is new.*--force'):
        run()
    assert freshness.staleness(Dataset.objects.get()) == "The source “customers” is failing."
    run("--force"), run()
    assert count("town = Oslo") == 10 and not Alert.objects.exists()


def test_a_replace_may_remove_a_fifth(add, shop):
    run = add("--replace")
    run()
    shop.run("DELETE FROM customers WHERE id < 'u2'")
    run()
    shop.run("DELETE FROM customers WHERE id < 'u4'")
    with pytest.raises(CommandError, match="remove 2 of 8 people"):
        run()
    assert count() == 8
    run("--force")
    shop.run("DELETE FROM customers")
    with pytest.raises(CommandError, match="never removes everyone"):
        run("--force")
    assert count() == 6


def test_only_newer_data_brings_an_erased_person_back(add, shop, command):
    whole, new = add(), add("--cursor", "changed", name="changes")
    entries = add("--list", "Gone", query="SELECT email FROM customers", name="leavers")
    whole()
    Dataset.objects.get().open().erase("u1")
    shop.run("INSERT INTO customers VALUES ('other', 'U1@example.com', 'Oslo', '2026-01-01')")
    assert "skipped             2" in whole() and "skipped             2" in new()
    assert "added               9" in entries()
    assert count() == 9
    shop.run(f"UPDATE customers SET changed = '{datetime.now(UTC)}' WHERE id = 'u1'")
    new()
    shop.run("UPDATE customers SET city = 'Rome' WHERE id = 'u1'")
    whole()
    assert (count(), count("city = Rome")) == (10, 1)


def test_someone_who_is_back_after_an_erasure_can_unsubscribe(add):
    add()()
    (db := Dataset.objects.get().open()).erase("u1")
    db.update({"id": "back", "email": "u1@example.com"})
    add("--list", "Stop", query="SELECT email FROM customers WHERE id = 'u1'", name="stop")()
    assert list(db.ids('list "Stop"')) == ["back"]


def test_a_consent_column_makes_its_rule_unless_told_not_to(add):
    query = "SELECT id, CASE WHEN id < 'u3' THEN 'no' ELSE 'yes' END AS {} FROM customers"
    add("--no-consent-rules", query=query.format("subscription"))()
    add(query=query.format("subscription"), name="again")()
    assert suppressed(Dataset.objects.get()) is None
    assert "Never exported from now on" in add(query=query.format("accepts_marketing"), name="new")()
    assert count(suppressed(Dataset.objects.get())) == 3


def test_a_bad_file_is_named_and_holds_up_later_ones(command, drop, tmp_path):
    command("source", "add", "in", f"file://{tmp_path}/*.csv", "--dataset", "shop")
    for name, text in [
        ("1.csv", "id,city\na,Oslo\n"),
        ("2.csv", "id,town\nb,Oslo\n"),
        ("3.csv", "id,city\nc,Rome\n"),
    ]:
        drop(name, text)
    with pytest.raises(CommandError, match=r"in: 2\.csv: The columns have changed"):
        command("source", "run", "in")
    receipts.settle()
    assert count() == 1 and Job.objects.get().status == Status.FAILED
    (tmp_path / "2.csv").unlink()
    command("source", "run", "in")
    assert count() == 2


def test_pages_say_how_fresh_the_data_is_and_when_it_is_late(add, as_viewer, run_jobs):
    add("--every", "0 * * * *", "--time-zone", "Asia/Tokyo")
    Schedule.objects.update(since=timezone.now() - timedelta(hours=5))
    schedules.tick(), run_jobs()
    Source.objects.update(reached={"as_of": datetime(2020, 1, 1, 3, 50, tzinfo=UTC).timestamp()})
    page = as_viewer.get("/", follow=True).text
    assert "Customers up to 1 Jan 2020, 12:50" in page and "Late" not in page
    Source.objects.update(checked=timezone.now() - timedelta(hours=3))
    tasks.report_late_sources()
    assert "Late" in as_viewer.get("/", follow=True).text
    assert Alert.objects.get().title == "The source “customers” is late"


def test_a_password_appears_nowhere(command, as_admin, caplog):
    url = f"postgresql://shop:hunter2@127.0.0.1:{databases.free_port()}/shop"
    command("source", "add", "db", url, "--dataset", "shop", "--query", "SELECT 1")
    with pytest.raises(CommandError, match="Connection refused") as failure:
        command("source", "run", "db")
    source = Source.objects.get()
    pages = [as_admin.get(each).text for each in ("/sources/", source.get_absolute_url(), "/alerts/")]
    pages.append(
        as_admin.post("/sources/new/", {"name": "x", "url": url, "query": "SELECT 1", "test": 1}).text
    )
    assert "Connection refused" in pages[-1]
    stored = [str(list(Source.objects.values())), backup._dump().decode(), command("source", "list")]
    assert "hunter2" not in "".join([*pages, *stored, str(failure.value), caplog.text])


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["ftp://host/x"], "must start with"),
        (["mysql://host/x"], "needs a query"),
        (["file:///x/*", "--cursor", "at"], "no query or cursor"),
        (["file:///x/*", "--every", "often"], "no schedule"),
        (["file://HOME/*"], "own files"),
        (["sqlite:///x", "--query", "q", "--cursor", "at", "--replace"], "no cursor can replace"),
    ],
)
def test_a_source_that_cannot_work_is_refused(command, settings, arguments, problem):
    url = arguments[0].replace("HOME", str(settings.HOME))
    with pytest.raises(CommandError, match=problem):
        command("source", "add", "x", url, *arguments[1:], "--dataset", "shop")
    assert not Source.objects.exists()


def test_a_source_that_is_discarded_in_the_wizard_is_gone(as_admin, shop, run_jobs):
    as_admin.post("/sources/new/", {"name": "x", "url": shop.url, "query": "SELECT * FROM customers"})
    run_jobs()
    record = Import.objects.get()
    assert record.state == "draft" and not Schedule.objects.exists()
    as_admin.post(f"{record.get_absolute_url()}discard/")
    assert not Source.objects.exists()


def test_orders_follow_the_database(add, shop):
    shop.run("CREATE TABLE sold (line, number, customer, day, price, status)")
    events = "orders:key=number,time=day,amount=price"
    run = add(
        "--events",
        events,
        "--id",
        "customer",
        "--cursor",
        "line",
        "--where",
        "status = paid",
        query="SELECT * FROM sold",
    )
    for row, total in [
        ("1, 'A', 'u1', '2026-01-01', 5", 5),
        ("2, 'A', 'u1', '2026-01-01', 5", 10),
        ("3, 'B', 'u1', '2026-01-01', 1", 11),
    ]:
        shop.run(f"INSERT INTO sold VALUES ({row}, 'paid')")
        run()
        assert count(f"total(orders) = {total}") == 1
    shop.run("UPDATE sold SET status = 'cancelled', line = line + 10 WHERE number = 'A'")
    run()
    assert count("total(orders) = 1") == 1
    Dataset.objects.get().open().erase("u1")
    shop.run("INSERT INTO sold VALUES (20, 'B', 'u1', '2026-01-01', 2, 'paid')")
    run()
    assert count() == 0
    shop.run(f"INSERT INTO sold VALUES (21, 'C', 'u1', '{datetime.now(UTC)}', 3, 'paid')")
    run()
    assert count("total(orders) = 3") == 1


def test_a_question_is_answered_on_the_page(command, drop, tmp_path, as_admin, run_jobs):
    drop("1.csv", "id,joined\na,01/02/2026\n")
    command("source", "add", "in", f"file://{tmp_path}/*.csv", "--dataset", "shop")
    with pytest.raises(CommandError, match=r"--date-order.*source change"):
        command("source", "run", "in")
    page = Source.objects.get().get_absolute_url()
    assert 'name="answer" value="dmy"' in as_admin.get(page).text
    as_admin.post(f"{page}run/", {"answer": "dmy"}), run_jobs()
    assert count("joined = 2026-02-01") == 1


def test_a_restore_keeps_this_homes_passwords_and_revocations(command, tmp_path):
    command(
        "source",
        "add",
        "db",
        url := "mysql://shop:hunter2@db.invalid/shop",
        "--dataset",
        "shop",
        "--query",
        "q",
    )
    revoked = command("write-key").strip()
    command("backup", tmp_path / "backup")
    keys.revoke(None, keys.find(revoked))
    later = command("write-key").strip()
    command("restore", tmp_path / "backup", "--replace")
    assert Source.objects.get().url == url
    assert keys.find(later) and not keys.find(revoked)


def test_orders_set_up_in_the_wizard_keep_coming(as_admin, add, shop, run_jobs, command):
    add()()
    Dataset.objects.get().open().erase("u2")
    shop.run("CREATE TABLE sold (order_id, customer_id, product, order_date, total)")
    shop.run("INSERT INTO sold VALUES (1, 'u1', 'tea', '2026-01-01', 5), (2, 'u1', 'tea', '2026-01-02', 6)")
    shop.run("INSERT INTO sold VALUES (3, 'u2', 'cup', '2026-01-03', 7)")
    source = {"name": "Orders", "url": shop.url, "query": "SELECT * FROM sold", "cursor": "order_id"}
    as_admin.post("/sources/new/", source | {"dataset": "shop"})
    run_jobs()
    record = Import.objects.first()
    assert record.options["events"]["orders"]["key"] == "order_id"
    start(run_upload, "Import", None, record_id=record.pk, dry_run=False), run_jobs()
    shop.run("INSERT INTO sold VALUES (4, 'u1', 'pot', '2026-01-04', 20)")
    assert "read                1" in command("source", "run", "orders")
    assert (count(), count("total(orders) = 31")) == (9, 1)


def test_the_api_adds_runs_and_removes_one(make_dataset, shop, admin, command, run_jobs):
    make_dataset({}, name="shop")
    api = Client(headers={"Authorization": f"Bearer {command('token', 'admin').strip()}"})
    path, source = (
        "/api/datasets/shop/sources",
        {"name": "c", "url": shop.url, "query": "SELECT * FROM customers"},
    )
    assert api.post(path, source | {"options": {"colour": 1}}, "application/json").status_code == 422
    own = f"{path}/{api.post(path, source, 'application/json').json()['id']}"
    assert api.post(f"{own}/runs", {}, "application/json").json()["last_run"] == "queued"
    run_jobs()
    assert [each["last_run"] for each in api.get(path).json()] == ["done"] and count() == 10
    assert api.delete(own).status_code == 200 and api.get(path).json() == []
