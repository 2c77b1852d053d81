import pytest

from tests.episode.takes import journal
from tests.faults.sweep import SLOW, drop_reserves


@pytest.fixture(scope="session")
def journalled(tmp_path_factory):
    """A store with the journals of one small, clean take. Tests work on a copy."""
    root = tmp_path_factory.mktemp("journalled")
    journal(root, seconds=0.6, table=SLOW)
    drop_reserves(root)
    return root
