"""Fixtures for tests/site and tests/browser. Each test has a blank database, home and pair of shards."""

import io

import pytest
from django.core.management import call_command
from django.test import Client

import meeseeks_core as mc
from audience_site.accounts.models import User
from audience_site.datasets.models import Dataset
from audience_site.jobs.running import queue
from audience_site.platform import engine
from audience_site.platform.models import Shard
from audience_site.privacy import erasing

PASSWORD = "correct horse battery"


@pytest.fixture
def site_servers(shared_servers, urls):
    return shared_servers[:2]


@pytest.fixture(autouse=True)
def site(transactional_db, settings, tmp_path, site_servers, urls, monkeypatch):
    monkeypatch.setattr(erasing, "CACHES_SECONDS", 0)  # there is no other process
    settings.HOME = tmp_path / "home"
    settings.HOME.mkdir()
    settings.JOBS_URL = urls[3]
    Shard.objects.bulk_create(Shard(location=server.url) for server in site_servers)
    yield
    engine.open_store.cache_clear()


@pytest.fixture
def admin():
    return User.objects.create_user("admin", PASSWORD, "admin")


@pytest.fixture
def marketer():
    return User.objects.create_user("marketer", PASSWORD, "marketer")


@pytest.fixture
def viewer():
    return User.objects.create_user("viewer", PASSWORD, "viewer")


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


@pytest.fixture
def as_admin(admin):
    return signed_in(admin)


@pytest.fixture
def as_marketer(marketer):
    return signed_in(marketer)


@pytest.fixture
def as_viewer(viewer):
    return signed_in(viewer)


@pytest.fixture
def make_dataset():
    """Makes it through the library, as another program would."""

    def make(spec, profiles=(), name="people", **options):
        with mc.connect(Shard.objects.urls(), name, spec=spec, **options) as db:
            if not isinstance(profiles, tuple | list) or profiles:
                db.index_many(profiles)
        return Dataset.objects.named(name)

    return make


def work_off_jobs():
    """Takes jobs off the real queue, but runs them here: polars does not survive the worker's fork."""
    jobs = queue()
    while not jobs.is_empty():
        jobs.fetch_job(jobs.pop_job_id()).perform()


@pytest.fixture
def run_jobs():
    return work_off_jobs


@pytest.fixture
def command():
    def run(name, *arguments):
        output = io.StringIO()
        call_command(name.replace("-", "_"), *map(str, arguments), stdout=output)
        return output.getvalue()

    return run
