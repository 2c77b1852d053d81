import pytest

from tests.tap.rig import listening, private_endpoint


@pytest.fixture
def tap(monkeypatch):
    """The real tap, where this process and its children publish by default."""
    with private_endpoint() as endpoint:
        monkeypatch.setenv("RIGD_TAP", endpoint)
        with listening(endpoint) as listener:
            yield listener
