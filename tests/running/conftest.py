import pytest

from tests.running.installation import Installation


@pytest.fixture
def install(tmp_path):
    made = []

    def make(**options):
        made.append(Installation(tmp_path, **options))
        return made[-1]

    yield make
    for installation in made:
        installation.stop()
