import pytest

from tests.episode.takes import record
from tests.export.proof import (
    CAMERAS,
    LATENCY_MS,
    QUARTER_PERIOD_MS,
    TOLERANCE_MS,
    reported_and_found_ms,
)


def test_an_audit_finds_the_latency_removed_or_kept_as_the_export_says(store, tmp_path):
    record(store, seconds=12, cameras=CAMERAS)
    physical, arrival = (
        reported_and_found_ms(store, tmp_path / align, align) for align in ("physical", "arrival")
    )
    assert abs(physical["top"][0]) <= QUARTER_PERIOD_MS
    assert physical["top"][0] == pytest.approx(-physical["wrist"][0], abs=0.01)
    # A live loop's joint state is itself half a reading old.
    assert arrival["top"][0] == pytest.approx(LATENCY_MS - 5, abs=2)
    for reported_ms, found_ms in (*physical.values(), *arrival.values()):
        assert found_ms == pytest.approx(reported_ms, abs=TOLERANCE_MS)
