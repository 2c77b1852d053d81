"""Which columns of times are real, and whose they are."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rigd_drivers.datasets import DatasetError
from tests.datasets import sets
from tests.datasets.reading import episode_in, times_ns
from tests.datasets.sets import ROWS

GRID_NS = np.arange(ROWS) * 10**9 // 30
JITTER_NS = np.random.default_rng(0).integers(-3_000_000, 3_000_000, ROWS)
BOOT_NS, EPOCH_NS, EARLY_NS = 5000 * 10**9, 1_790_000_000 * 10**9, 15_000_000


def timed(folder, stamps):
    """The top camera's times less the state's, in ms, and whether each was measured."""
    episode = episode_in(sets.write_lerobot(folder, {0: sets.episode() | stamps}))
    measured = (episode.streams[name].measured_time for name in ("arm_state", "top"))
    return (times_ns(episode, "top") - times_ns(episode)) / 1e6, *measured


@pytest.mark.parametrize("origin_ns", [0, EARLY_NS, BOOT_NS, EPOCH_NS])
@pytest.mark.parametrize("in_unit", [lambda ns: ns, lambda ns: ns // 1000, lambda ns: ns / 1e9])
@pytest.mark.parametrize("rows_ns", [GRID_NS, GRID_NS + JITTER_NS - JITTER_NS[0]])
def test_stamps_serve_however_even_they_are(tmp_path, origin_ns, in_unit, rows_ns):
    stamps = {
        "observation.timestamps.state": in_unit(origin_ns + rows_ns),
        "observation.timestamps.top": in_unit(origin_ns + rows_ns - EARLY_NS),
    }
    offsets_ms, *measured = timed(tmp_path, stamps)
    assert offsets_ms == pytest.approx(-15, abs=0.01) and measured == [True, True]


def test_a_triggered_camera_beside_joints_that_software_stamps(tmp_path):
    stamps = {"state_time": BOOT_NS + GRID_NS + JITTER_NS, "top_time": BOOT_NS + GRID_NS - EARLY_NS}
    assert timed(tmp_path, stamps)[0] == pytest.approx(-15 - JITTER_NS / 1e6)


@pytest.mark.parametrize(
    "key", ["observation.images.top.timestamp", "top_ts", "camera_timestamp", "image_time_s"]
)
def test_a_camera_that_keeps_pace_with_counted_rows_is_timed_against_them(tmp_path, key):
    offsets_ms, *measured = timed(tmp_path, {key: (GRID_NS - EARLY_NS) / 1e9})
    assert offsets_ms == pytest.approx(-15, abs=0.01) and measured == [False, True]


@pytest.mark.parametrize(
    "stamps",
    [
        {"top_time": GRID_NS},
        {"top_time": GRID_NS * 1.05 + EARLY_NS},  # The rows were slower than they say.
        {"top_time": GRID_NS + JITTER_NS - JITTER_NS[0]},  # It counts from its own first frame.
        {"top_time": BOOT_NS + GRID_NS},
        {"state_time": EPOCH_NS + GRID_NS, "top_time": EPOCH_NS + GRID_NS},
        {"time_ms": np.rint(GRID_NS / 1e6)},
        {"timestamp": (7 + GRID_NS / 1e9).astype("f4")},
    ],
)
def test_times_that_were_computed_or_tie_to_nothing_are_not_taken_as_measured(tmp_path, stamps):
    offsets_ms, *measured = timed(tmp_path, stamps)
    assert not offsets_ms.any() and measured == [False, False]


def test_a_cameras_counted_times_give_way_to_the_rows_measured_ones(tmp_path):
    stamps = {"state_time": GRID_NS + JITTER_NS + EARLY_NS, "top_time": GRID_NS}
    assert not timed(tmp_path, stamps)[0].any()


def test_a_capture_time_is_taken_before_an_arrival_time(tmp_path):
    rows_ns = BOOT_NS + GRID_NS + JITTER_NS
    stamps = {"state_time": rows_ns, "top.arrival_time": rows_ns, "top.time": rows_ns - EARLY_NS}
    assert timed(tmp_path, stamps)[0] == pytest.approx(-15)


def test_an_arms_times_are_not_those_of_the_camera_on_its_side(tmp_path):
    rows_ns = BOOT_NS + GRID_NS + JITTER_NS
    stamps = {"top_arm.time": rows_ns, "top.time": rows_ns - EARLY_NS}
    assert timed(tmp_path, stamps)[0] == pytest.approx(-15)


def test_a_ros_stamp_in_two_columns(tmp_path):
    rows_ns, stamps = EPOCH_NS + 700_000_000 + GRID_NS + JITTER_NS, {}
    for stream, time_ns in (("state", rows_ns), ("top", rows_ns - EARLY_NS)):
        stamps[f"{stream}.stamp.sec"], stamps[f"{stream}.stamp.nanosec"] = divmod(time_ns, 10**9)
    root = sets.write_lerobot(tmp_path, {0: sets.episode() | stamps})
    episode = episode_in(root)
    assert np.array_equal(times_ns(episode, "top"), rows_ns - rows_ns[0] - EARLY_NS)


def test_times_in_arrows_own_type(tmp_path):
    rows_ns = EPOCH_NS + GRID_NS + JITTER_NS
    root = sets.write_lerobot(tmp_path, {0: sets.episode() | {"state_time": rows_ns}})
    (file,) = root.rglob("*.parquet")
    table = pq.read_table(file).drop_columns("state_time")
    pq.write_table(table.append_column("state_time", pa.array(rows_ns, pa.timestamp("ns"))), file)
    assert np.array_equal(times_ns(episode_in(root)), rows_ns - rows_ns[0])


@pytest.mark.parametrize("key", ["state_time", "top_time"])
def test_a_stamp_that_was_never_set_is_named(tmp_path, key):
    rows_ns = EPOCH_NS + GRID_NS + JITTER_NS
    stamps = {"state_time": rows_ns, "top_time": rows_ns - EARLY_NS}
    stamps[key][5] = 0
    with pytest.raises(DatasetError, match=f"`{key}` span .* row 5 "):
        timed(tmp_path, stamps)
