import pytest
from hypothesis import HealthCheck, settings

import meeseeks_core as mc
from meeseeks_core.maintenance import inventory, moving
from meeseeks_core.storage import collection
from tests.faults import timings
from tests.servers import Server

settings.register_profile(
    "quick", deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The engine's tests are short and go last, so that no worker ends on a long one while others idle."""
    items.sort(key=lambda item: item.path.parent.name == "core")


@pytest.fixture(autouse=True)
def short_grace_while_outwaited(monkeypatch):
    """An erasure and a shard's removal sit out the grace period. At other times it stays as it is."""
    collect_until = inventory.collect_until

    def hurried(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(collection, "GRACE_SECONDS", min(collection.GRACE_SECONDS, timings.GRACE))
            collect_until(*arguments)

    for module in (inventory, moving):
        monkeypatch.setattr(module, "collect_until", hurried)


@pytest.fixture(scope="session")
def shared_servers():
    servers = [Server() for _ in range(4)]
    yield servers
    for server in servers:
        server.remove()


@pytest.fixture
def urls(shared_servers):
    """Four blank shards. A test that kills or reconfigures a server uses `start_server`."""
    for server in shared_servers:
        server.client.flushall()
    return [server.url for server in shared_servers]


@pytest.fixture
def start_server():
    started = []

    def start(*options):
        started.append(Server(*options))
        return started[-1]

    yield start
    for server in started:
        server.remove()


@pytest.fixture
def connect(urls):
    """Opens a dataset on the first `shards` servers, and closes it after the test."""
    opened = []

    def open_dataset(spec=None, *, dataset="people", shards=2, **options):
        opened.append(mc.connect(urls[:shards], dataset, spec=spec, **options))
        return opened[-1]

    yield open_dataset
    for db in opened:
        db.close()
