import pytest

from tests.tap.rig import listening, private_endpoint


@pytest.fixture(autouse=True)
def _no_override(monkeypatch):
    monkeypatch.delenv("RIGD_TAP", raising=False)


@pytest.fixture
def endpoint():
    with private_endpoint() as endpoint:
        yield endpoint


@pytest.fixture
def tap(endpoint):
    with listening(endpoint) as listener:
        yield listener
