import pytest

from tests.daemon.station import running
from tests.export.proof import CAMERAS, QUARTER_PERIOD_MS, TOLERANCE_MS, reported_and_found_ms

TAKES, SECONDS = 2, 20


def test_an_audit_finds_a_measured_latency_removed(tmp_path):
    with running(tmp_path / "store", cameras=CAMERAS, arms={"main": {"driver": "sim"}}) as daemon:
        daemon.begin_shift()
        assert all(daemon.take(SECONDS, task="stack")["saved"] for _ in range(TAKES))
    cameras = reported_and_found_ms(tmp_path / "store", tmp_path / "out", "physical")
    print("Reported offset and audited skew, in ms:", cameras)
    assert abs(cameras["top"][0]) <= QUARTER_PERIOD_MS + 1
    for reported_ms, found_ms in cameras.values():
        assert found_ms == pytest.approx(reported_ms, abs=TOLERANCE_MS)
