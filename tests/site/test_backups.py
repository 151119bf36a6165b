from datetime import timedelta

import pytest
from django.utils import timezone

from audience_site.jobs.models import Job
from audience_site.platform.engine import store
from audience_site.privacy import tasks
from audience_site.privacy.backups import schedule
from audience_site.server import backup_folder as folder


@pytest.fixture
def people(make_dataset):
    return make_dataset({"city": "category"}, [{"id": "a", "city": "Oslo"}, {"id": "b"}])


@pytest.fixture
def tick(run_jobs, monkeypatch):
    monkeypatch.setattr(tasks, "QUIET_UNTIL", 0)

    def run():
        tasks.back_up_when_due()
        run_jobs()
        return len(folder.backups())

    return run


def plant(**age):
    path = folder.path() / (timezone.now() - timedelta(**age)).strftime(folder.NAME)
    path.write_bytes(b"an earlier backup")
    return path


def test_a_backup_is_made_when_due_and_can_be_restored(people, tick, as_admin, command, client, settings):
    assert "None yet" in as_admin.get("/backups/").text
    assert (tick(), tick()) == (1, 1)
    [backup] = folder.backups()
    assert f"meeseeks restore {backup.path} --replace" in as_admin.get("/backups/").text
    settings.METRICS_TOKEN = "token"
    assert "backup_age_seconds " in client.get("/metrics", headers={"Authorization": "Bearer token"}).text

    people.open().unindex("a")
    command("restore", backup.path, "--replace")
    assert command("count", "city = Oslo") == "1\n"
    assert schedule.latest_job() is None  # and not shown as failed


def test_old_backups_go_only_once_a_new_one_is_whole(people, tick, as_admin, monkeypatch):
    old, recent, other = plant(days=8), plant(days=2), folder.path() / "mine.zip"
    other.touch()
    with monkeypatch.context() as full:
        full.setattr(folder, "free_bytes", lambda: 1 << 20)
        assert (tick(), tick(), Job.objects.count()) == (2, 2, 1)
    page = as_admin.get("/backups/").text
    assert "Overdue" in page
    assert "It would leave less than" in page

    Job.objects.update(created=timezone.now() - timedelta(hours=2))
    assert tick() == 2
    assert (old.exists(), recent.exists(), other.exists()) == (False, True, True)
    assert "Overdue" not in as_admin.get("/backups/").text


def test_a_store_that_has_lost_its_datasets_does_not_push_out_their_backups(people, tick, as_admin, run_jobs):
    old = plant(days=30)
    store().drop_dataset("people")
    tick()
    as_admin.post("/backups/make/")
    run_jobs()
    assert [each.path for each in folder.backups()] == [old]


def test_a_backup_dated_in_the_future_does_not_stop_the_others(people, tick):
    plant(days=-300)
    assert tick() == 2


def test_with_the_schedule_off_one_is_made_only_when_asked_for(people, tick, as_admin, run_jobs, settings):
    settings.BACKUP_HOURS = 0
    assert tick() == 0
    as_admin.post("/backups/make/")
    as_admin.post("/backups/make/")
    assert (tick(), Job.objects.count()) == (1, 1)


def test_a_folder_that_is_not_mounted_is_named_and_not_made(people, tick, as_admin, settings, tmp_path):
    settings.BACKUP_FOLDER = str(tmp_path / "disk")
    assert tick() == 0
    assert "does not exist" in as_admin.get("/backups/").text
    assert not (tmp_path / "disk").exists()


def test_a_backup_that_may_hold_someone_erased_is_marked_and_can_be_deleted(people, as_admin, admin):
    backup, other = plant(hours=1), folder.path().parent / "secret"
    other.touch()
    people.erasures.create(user=admin)
    assert "May hold 1 person since erased" in as_admin.get("/backups/").text
    for name in ("../secret", backup.name):
        as_admin.post("/backups/delete/", {"name": name})
    assert (backup.exists(), other.exists()) == (False, True)
