import pytest

from tests.episode.takes import record
from tests.export.proof import CAMERAS, LATENCY_MS, TOLERANCE_MS, reported_and_found_ms


def test_an_audit_finds_the_latency_removed_or_kept_as_the_export_says(store, tmp_path):
    record(store, seconds=20, cameras=CAMERAS)
    for align, left_ms in (("physical", 0), ("arrival", LATENCY_MS - 5)):
        cameras = reported_and_found_ms(store, tmp_path / align, align)
        # A live loop's joint state is itself half a reading old.
        assert cameras["top"][0] == pytest.approx(left_ms, abs=2)
        for reported_ms, found_ms in cameras.values():
            assert found_ms == pytest.approx(reported_ms, abs=TOLERANCE_MS)
