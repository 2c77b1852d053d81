import pytest

from rigd_drivers.cameras import silence


@pytest.fixture(autouse=True)
def patience_for_an_emulated_processor(monkeypatch):
    monkeypatch.setattr(silence, "FIRST_FRAME_S", 15)
    monkeypatch.setattr(silence, "SILENCE_S", 5)
