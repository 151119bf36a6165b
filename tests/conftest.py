import pytest
from hypothesis import HealthCheck, settings

import meeseeks_core as mc
from tests.servers import Server

settings.register_profile(
    "quick", deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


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
