"""Schedules, alerts and credentials."""

import json
import socketserver
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from django.utils import timezone

import meeseeks_core as mc
from audience_site.datasets import lifecycle
from audience_site.jobs import alerts, schedules
from audience_site.jobs.models import Alert, AlertChannel, Job, Schedule, Status
from audience_site.platform import credentials
from audience_site.privacy.backups import backup


def work(job, problem=""):
    if problem:
        raise mc.BadInput(problem)


@pytest.fixture
def keep(make_dataset):
    dataset = make_dataset({"city": "category"}, time_zone="Asia/Tokyo")

    def keep(key, **when):
        return schedules.keep(key, work, f"The work {key}", {}, dataset=dataset.key, url="/work/", **when)

    keep.dataset = dataset
    return keep


@pytest.fixture
def serve():
    def start(server):
        servers.append(server)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server.server_address[1]

    servers = []
    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_times_are_in_the_datasets_zone(keep):
    zone = schedules.zone_of(keep.dataset.key)
    due = schedules.next_time("0 6 * * *", datetime(2026, 5, 1, tzinfo=UTC), zone)
    assert due == datetime(2026, 5, 1, 21, tzinfo=UTC)


@pytest.mark.parametrize("cron", ["daily", "* * * * * *", "61 * * * *", "0 0 30 2 *"])
def test_a_bad_schedule_is_refused(keep, cron):
    with pytest.raises(mc.BadInput, match="is no schedule"):
        keep("a", cron=cron)


def test_missed_runs_happen_once_and_never_overlap(keep, run_jobs):
    keep("a", cron="0 6 1 1 *")
    for jobs, missed in [(0, False), (1, True), (1, False), (1, True)]:
        if missed:
            Schedule.objects.update(since=timezone.now() - timedelta(days=2000))
        schedules.tick()
        assert Job.objects.count() == jobs
    assert schedules.start_now("a") is None
    for _ in range(2):
        run_jobs()
        schedules.tick()
    assert [job.status for job in Job.objects.all()] == [Status.DONE] * 2
    Job.objects.update(finished=timezone.now() - timedelta(days=31))
    schedules.forget_old_runs()
    assert Job.objects.get() == Schedule.objects.get().job


def test_a_failure_is_shown_to_admins_and_holds_back_what_follows(keep, as_admin, as_marketer, settings):
    keep("a"), keep("b", after="a")
    assert schedules.run_here("a", problem="No luck.").error == "No luck."
    schedules.tick()
    assert Job.objects.count() == 1
    assert "The work a failed" in as_admin.get("/", follow=True).text
    assert "No luck." in as_admin.get("/alerts/").text
    assert "failed" not in as_marketer.get("/", follow=True).text
    settings.METRICS_TOKEN = "t"
    assert "meeseeks_alerts 1.0" in as_admin.get("/metrics", headers={"Authorization": "Bearer t"}).text

    schedules.run_here("a")
    schedules.tick()
    assert not Alert.objects.exists()
    assert Job.objects.first().title == "The work b"


def test_a_run_whose_process_died_is_reported_until_the_dataset_goes(keep):
    keep("a")
    schedules.start_now("a").row().update(status=Status.RUNNING, heartbeat=timezone.now() - timedelta(1))
    Job.objects.fail_abandoned()
    schedules.tick()
    assert "stopped before it finished" in Alert.objects.get().problem
    lifecycle.delete(keep.dataset, None)
    assert not Alert.objects.exists() and not Schedule.objects.exists()


def test_a_chat_room_is_told_once_and_its_address_stays_secret(serve, as_admin):
    heard, statuses = [], [302, 200]

    class Room(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(statuses.pop(0))
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    port = serve(HTTPServer(("127.0.0.1", 0), Room))
    as_admin.post("/alerts/", {"url": f"http://127.0.0.1:{port}/hooks/s3cret"})
    alerts.report("a", "<!channel> failed", "ada@example.com is no date", "/work/")
    alerts.send_new()
    page = as_admin.get("/alerts/").text
    assert "status 302" in page
    for _ in range(2):
        alerts.send_new()
    assert heard == [{"text": "Meeseeks: &lt;!channel&gt; failed. http://localhost/work/"}] * 2
    sealed = AlertChannel.objects.get().credentials
    assert "s3cret" not in page + sealed
    assert sealed.encode() not in backup._dump()


def test_a_mailbox_is_told(serve):
    lines = []

    class MailServer(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            for line in self.rfile:
                if line.upper() == b"DATA\r\n":
                    self.wfile.write(b"354 go on\r\n")
                    lines.extend(iter(self.rfile.readline, b".\r\n"))
                self.wfile.write(b"250 ok\r\n")

    port = serve(socketserver.TCPServer(("127.0.0.1", 0), MailServer))
    alerts.add_channel(f"smtp://127.0.0.1:{port}", to="ops@example.com")
    alerts.report("a", "The work failed", "No luck.")
    alerts.send_new()
    assert {b"Subject: Meeseeks: The work failed.\r\n", b"To: ops@example.com\r\n"} <= set(lines)


def test_credentials_need_the_key_that_sealed_them(settings):
    sealed = credentials.seal({"password": "p@ss"})
    assert credentials.unseal(sealed) == {"password": "p@ss"}
    assert credentials.hide("no p%40ss or p@ss", ["p@ss", ""]) == "no *** or ***"
    settings.SECRET_KEY = "another"
    for lost in (sealed, ""):
        with pytest.raises(credentials.CredentialsLost):
            credentials.unseal(lost)
