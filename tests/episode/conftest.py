import pytest

from tests.episode.takes import record


@pytest.fixture(scope="session")
def episode_path(tmp_path_factory):
    """Shared, so tests that change anything work on a copy."""
    return record(tmp_path_factory.mktemp("store"), seconds=1.5)
