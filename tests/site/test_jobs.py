from datetime import timedelta

import pytest
from django.utils import timezone

import meeseeks_core as mc
from audience_site.jobs import periodic
from audience_site.jobs.models import Job
from audience_site.jobs.running import enqueue, start
from audience_site.jobs.tasks import recover_jobs
from audience_site.platform.engine import jobs_redis, store

calls = []


def double(job, number):
    calls.append(job.pk)
    job.progress(1, 4, "Doubling")
    return 2 * number


def refuse(job):
    raise mc.BadInput("The file has no rows.")


def crash(job):
    raise KeyError("an internal detail")


def want_too_much(job):
    bytearray(1 << 60)


def be_cancelled(job):
    Job.objects.get(pk=job.pk).cancel()
    job.progress(1, 2)


def be_cancelled_too_late(job):
    Job.objects.get(pk=job.pk).cancel()


@pytest.fixture(autouse=True)
def no_calls_yet():
    calls.clear()


def test_a_job_runs_once_and_keeps_its_progress_and_result(run_jobs):
    job = start(double, "Doubling", None, number=21)
    enqueue(job)
    run_jobs()
    job.refresh_from_db()
    assert (job.status, job.result, job.percent, job.note) == ("done", 42, 25, "Doubling")
    assert calls == [job.pk]


@pytest.mark.parametrize(
    ("function", "status", "error"),
    [
        (refuse, "failed", "The file has no rows."),
        (crash, "failed", "Something went wrong. The details are in the server's log."),
        (want_too_much, "failed", "The server ran out of memory."),
        (be_cancelled, "cancelled", ""),
        (be_cancelled_too_late, "done", ""),
    ],
)
def test_a_job_says_how_it_really_ended(run_jobs, function, status, error):
    job = start(function, "A job", None)
    run_jobs()
    job.refresh_from_db()
    assert (job.status, job.error) == (status, error)


def test_a_job_is_cancelled_by_an_admin_but_not_by_another_marketer(as_admin, as_marketer, admin, run_jobs):
    job = start(double, "Doubling", admin, number=1)
    assert as_marketer.post(f"/jobs/{job.pk}/cancel/").status_code == 403
    assert "Waiting to start" in as_admin.get(f"/jobs/{job.pk}/").text
    assert as_admin.post(f"/jobs/{job.pk}/cancel/")["HX-Refresh"] == "true"
    run_jobs()
    assert calls == []


def test_a_silent_job_shows_as_failed_and_can_go_no_further(as_admin):
    alive = Job.objects.create(status="running", heartbeat=timezone.now())
    silent = Job.objects.create(status="running", heartbeat=timezone.now() - timedelta(minutes=1))
    assert as_admin.get(f"/jobs/{silent.pk}/")["HX-Refresh"] == "true"
    assert dict(Job.objects.values_list("pk", "status")) == {alive.pk: "running", silent.pk: "failed"}
    with pytest.raises(mc.MeeseeksError):
        silent.progress(1, 2)


def test_a_job_that_the_queue_never_got_is_offered_again(settings, tmp_path, run_jobs):
    working, settings.JOBS_URL = settings.JOBS_URL, f"unix://{tmp_path}/gone"
    job = start(double, "Doubling", None, number=1)
    settings.JOBS_URL = working
    job.row().update(created=timezone.now() - timedelta(minutes=1))
    recover_jobs()
    run_jobs()
    assert calls == [job.pk]


def test_a_periodic_task_runs_once_a_turn_and_its_failure_is_contained(monkeypatch, caplog):
    monkeypatch.setattr(periodic, "TASKS", {})

    @periodic.every(timedelta(hours=1))
    def task():
        calls.append("ran")
        raise ValueError

    periodic.run_if_due(task)
    periodic.run_if_due(task)
    assert calls == ["ran"]
    assert "task failed" in caplog.text
    [key] = jobs_redis().keys("meeseeks:periodic:*")
    assert 3500 < jobs_redis().ttl(key) <= 3600


def write_behind_another(job):
    Job.objects.get(pk=job.pk).cancel()
    store().open("people").index({"id": "a"})


def test_a_job_that_waits_for_a_dataset_can_be_cancelled(make_dataset, run_jobs, urls):
    make_dataset({"city": "category"})
    job = start(write_behind_another, "Writing", None)
    with mc.connect(urls[:2], "people") as db:
        with db.transaction():
            run_jobs()
        assert (Job.objects.get(pk=job.pk).status, db.count()) == ("cancelled", 0)
