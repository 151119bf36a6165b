import pytest

import meeseeks_core as mc
from meeseeks_core.writing import building
from tests.faults import timings


@pytest.fixture
def quick(monkeypatch):
    """Leases and grace periods of about a second, and parts of 200 people."""
    timings.shorten(monkeypatch.setattr, slack=3)
    monkeypatch.setattr(building, "PART_ROWS", 200)


@pytest.fixture
def open_store():
    opened = []

    def open_one(urls, **options):
        opened.append(mc.Store(urls, **options))
        return opened[-1]

    yield open_one
    for store in opened:
        store.close()
