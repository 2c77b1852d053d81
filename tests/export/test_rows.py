"""Which frame and which joint values each row gets."""

import av
import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigd.episode.seal import seal
from rigd.episode.video import DatasetFile
from rigd.errors import RigdError
from rigd.export.rows import camera_rows, pair
from rigd.export.summary import cautions, figures
from tests.export import truth
from tests.export.crafted import (
    camera,
    craft,
    exported,
    frame_times,
    joints,
    ns,
    rows,
    seconds,
    shown,
    video,
)

TOP_S, WRIST_S = frame_times("top"), frame_times("wrist")
PERIOD_NS = 1e9 / 30


def decoded(file):
    with av.open(file, format="mp4") as container:
        return np.array([frame.to_ndarray() for frame in container.decode(video=0)])


def test_rows_are_the_first_cameras_frames_with_joints_interpolated_to_them(store, out):
    exported(craft(store), out)
    found = rows(out)
    np.testing.assert_array_equal(found["capture.time_ns"], ns(TOP_S))
    np.testing.assert_allclose(found["observation.state"], truth.joints("state", TOP_S), atol=1e-4)
    np.testing.assert_allclose(found["action"], truth.joints("command", TOP_S), atol=1e-4)
    assert shown(out, "top") == shown(out, "wrist") == list(range(60))
    np.testing.assert_allclose(found["capture.offset_ns.wrist"], -10e6, atol=2)


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_a_copied_video_has_the_recorded_pixels_at_exact_times(store, out, encoder):
    path = craft(store, camera("wrist", WRIST_S, 29.97, encoder))
    cameras = figures(exported(path, out).manifest)["cameras"]
    assert cameras["wrist"]["copied"] == 1
    assert cameras["wrist"]["pairing_error_ms"] == pytest.approx(10)
    with h5py.File(path) as file:
        recorded = decoded(DatasetFile(file["cameras/wrist/video"]))
    np.testing.assert_array_equal(decoded(video(out, "wrist")), recorded)
    with av.open(video(out, "wrist")) as container:
        assert [f.pts * f.time_base * 30 for f in container.decode(video=0)] == list(range(60))


def test_an_export_has_one_codec_for_each_camera(store, out):
    exported([craft(store), craft(store, camera("wrist", WRIST_S, encoder="libx265"))], out)
    with av.open(video(out, "wrist", 1)) as container:
        assert container.streams.video[0].codec_context.name == "h264"
    assert shown(out, "wrist", 1) == list(range(60))


def test_a_gap_is_filled_by_a_marked_repeat_and_the_joints_move_on(store, out):
    exported(craft(store, camera("top", np.delete(TOP_S, [20, 21]))), out)
    found = rows(out)
    assert shown(out, "top") == [*range(20), 19, 19, *range(20, 58)]
    assert shown(out, "top") == found["capture.frame.top"].tolist()
    assert np.flatnonzero(found["capture.repeat.top"]).tolist() == [20, 21]
    np.testing.assert_allclose(
        found["capture.offset_ns.top"][19:23] / PERIOD_NS, [0, 1, 2, 0], atol=1e-6
    )
    np.testing.assert_allclose(found["observation.state"], truth.joints("state", TOP_S), atol=1e-4)
    assert shown(out, "wrist") == list(range(60))


def test_a_frame_that_the_reference_lost_costs_no_row(store, out):
    exported(craft(store, camera("top", np.delete(TOP_S, 20))), out)
    assert shown(out, "wrist") == list(range(60))


def test_a_camera_that_falls_out_of_step_is_encoded_again_from_its_nearest_frames(store, out):
    wrist_s = np.arange(0.014, 2, 1 / 32)
    record = exported(craft(store, camera("wrist", wrist_s)), out).manifest.records[0]
    assert shown(out, "wrist") == np.abs(wrist_s - TOP_S[:, None]).argmin(axis=1).tolist()
    assert not record.cameras["wrist"].copied
    assert record.cameras["wrist"].pairing_error_ms <= 1000 / 32 / 2


def test_the_pairing_limit_decides_between_copying_and_the_nearest_frame(store, tmp_path):
    path = craft(store, camera("wrist", TOP_S + 0.025))
    exported(path, tmp_path / "loose")
    exported(path, tmp_path / "tight", pairing_limit_ms=20)
    assert shown(tmp_path / "loose", "wrist") == list(range(60))
    assert shown(tmp_path / "tight", "wrist") == [0, *range(59)]


def test_a_camera_with_one_frame_less_costs_a_row_and_is_still_copied(store, out):
    record = exported(craft(store, camera("wrist", WRIST_S[:-1])), out).manifest.records[0]
    assert record.rows == 59
    assert all(each.copied for each in record.cameras.values())
    assert shown(out, "top") == list(range(59))


def test_another_reference_gives_the_rows_its_times(store, out):
    exported(craft(store), out, reference="wrist")
    np.testing.assert_array_equal(rows(out)["capture.time_ns"], ns(WRIST_S))


@pytest.mark.parametrize("fps", [10, 30, 50])
def test_a_grid_is_even_and_takes_frames_near_it(store, out, fps):
    exported(craft(store), out, fps=fps)
    row_s = seconds(rows(out)["capture.time_ns"])
    np.testing.assert_allclose(row_s, 0.004 + np.arange(2 * fps) / fps, atol=2e-9)
    np.testing.assert_allclose(rows(out)["action"], truth.joints("command", row_s), atol=1e-4)
    nearest_s = np.abs(WRIST_S - row_s[:, None]).min(axis=1)
    np.testing.assert_allclose(np.abs(WRIST_S[shown(out, "wrist")] - row_s), nearest_s, atol=1e-8)


def test_arrival_pairs_the_latest_of_everything_that_had_arrived(store, out):
    record = exported(craft(store), out, align="arrival").manifest.records[0]
    found = rows(out)
    row_s = seconds(found["capture.time_ns"])
    np.testing.assert_allclose(row_s, TOP_S[: len(row_s)] + 0.08, atol=2e-9)
    assert len(row_s) >= 57
    assert shown(out, "top") == list(range(len(row_s)))
    assert shown(out, "wrist") == [np.flatnonzero(at_s >= WRIST_S + 0.03)[-1] for at_s in row_s]
    read_s = np.floor((row_s - 0.001) * 100) / 100
    np.testing.assert_allclose(found["observation.state"], truth.joints("state", read_s), atol=1e-6)
    assert record.cameras["top"].offset_ms == pytest.approx(
        80 - 1000 * (row_s - read_s).mean(), abs=0.01
    )
    assert "## Alignment: arrival" in (out / "README.md").read_text()


def test_a_loop_holds_its_own_reading_before_the_tap_delivers_it(store, out):
    stream, columns, _ = joints("state", clock_source="driver")
    columns |= {"request_ns": columns["time_ns"] - 10**6, "host_ns": columns["time_ns"] + 10**9}
    exported(craft(store, (stream, columns, None)), out, align="arrival")
    found = rows(out)
    read_s = np.floor((seconds(found["capture.time_ns"]) - 0.001) * 100) / 100
    np.testing.assert_allclose(found["observation.state"], truth.joints("state", read_s), atol=1e-6)


def test_a_stream_that_ends_early_is_an_error_and_not_a_shorter_episode(store, out):
    with pytest.raises(RigdError, match=r"wrist covers only a part.*--without wrist"):
        exported(craft(store, camera("wrist", WRIST_S[:10])), out)


def test_a_video_with_fewer_pictures_than_stamps_is_not_exported(store, out):
    path = craft(store, camera("wrist", WRIST_S[:-5]))
    with h5py.File(path, "r+") as file:
        for key, column in camera("wrist", WRIST_S)[1].items():
            del file["cameras/wrist"][key]
            file["cameras/wrist"][key] = column
    seal(path)
    for format in ("lerobot-v3.0", "aloha", "mcap"):
        with pytest.raises(RigdError, match=path.stem):
            exported(path, out, format)


def test_a_reference_that_missed_its_rate_and_an_unknown_latency_are_told(store, out):
    slow = camera("top", np.arange(0, 8, 1 / 28))
    told = " ".join(
        cautions(exported(craft(store, slow, duration_s=8, latencies={}), out).manifest)
    )
    assert "wrong speed" in told
    assert "The latency of top, wrist" in told


@given(st.sets(st.integers(1, 198), max_size=10), st.integers(0, 1000), st.floats(0.96, 1.04))
def test_lost_frames_get_their_rows_back_in_spite_of_jitter(lost, seed, pace):
    slots = np.array([slot for slot in range(200) if slot not in lost])
    jitter = np.random.default_rng(seed).uniform(-0.1, 0.1, len(slots))
    time_ns = np.rint((slots + jitter) * PERIOD_NS * pace).astype(np.int64)
    row_ns, frames = camera_rows(time_ns, time_ns, PERIOD_NS)
    assert len(row_ns) == 200
    np.testing.assert_array_equal(row_ns[slots], time_ns)
    np.testing.assert_array_equal(frames[slots], np.arange(len(slots)))


def test_a_late_stamp_is_no_gap():
    time_ns = np.rint((np.arange(20) + 0.8 * (np.arange(20) == 7)) * PERIOD_NS).astype(np.int64)
    assert len(camera_rows(time_ns, time_ns, PERIOD_NS)[0]) == 20


@given(st.lists(st.integers(1, 80), min_size=2, max_size=30), st.integers(0, 100))
def test_arrival_never_takes_a_frame_from_the_future(steps, limit):
    frame_ns = np.cumsum([0, *steps])
    row_ns = np.arange(len(steps)) * 33
    assert (frame_ns[pair(frame_ns, row_ns, "arrival", limit).frames] <= row_ns).all()
