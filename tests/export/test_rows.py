"""Which frame and which joint values each row gets."""

import av
import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rigd.episode.layout import seal
from rigd.episode.video import DatasetFile
from rigd.errors import RigdError
from rigd.export.rows import camera_rows, pair
from rigd.export.summary import figures
from tests.export import truth
from tests.export.crafted import (
    camera,
    craft,
    exported,
    frame_times,
    joints,
    records_of,
    row_times,
    rows,
    seconds,
    shown,
    video,
)

TOP_S, WRIST_S, ROW_S = frame_times("top"), frame_times("wrist"), row_times()
PERIOD_NS = 1e9 / 30


def decoded(file):
    with av.open(file, format="mp4") as container:
        return np.array([frame.to_ndarray() for frame in container.decode(video=0)])


def test_joints_are_read_midway_between_the_cameras_exposures(store, out):
    exported(craft(store), out)
    found = rows(out)
    np.testing.assert_allclose(seconds(found["capture.time_ns"]), ROW_S, atol=2e-9)
    np.testing.assert_allclose(found["observation.state"], truth.joints("state", ROW_S), atol=1e-4)
    np.testing.assert_allclose(found["action"], truth.joints("command", ROW_S), atol=1e-4)
    assert shown(out, "top") == shown(out, "wrist") == list(range(60))
    np.testing.assert_allclose(found["capture.offset_ns.top"], 5e6, atol=2)
    np.testing.assert_allclose(found["capture.offset_ns.wrist"], -5e6, atol=2)


def clock(time_s):
    return np.repeat(time_s[:, None], 3, axis=1)


@pytest.mark.parametrize(
    ("top_s", "wrist_s", "options"),
    [
        (TOP_S, TOP_S + 0.029, {}),
        (TOP_S, TOP_S + 0.0167, {}),
        (TOP_S, np.arange(0.015, 2, 1 / 29.2), {}),
        (np.delete(TOP_S, [9, 30, 31]), np.delete(TOP_S + 0.02, [0, 20, 44]), {}),
        (TOP_S, np.arange(0.015, 2, 1 / 60), {}),
        (np.arange(0, 2, 1 / 27.3), WRIST_S, {}),
        (TOP_S, TOP_S + 0.029, {"fps": 50}),
        (TOP_S, TOP_S + 0.022, {"fps": 12}),
    ],
    ids=["29 ms", "opposite", "drifting", "drops", "60 Hz", "slow", "fine grid", "coarse grid"],
)
def test_the_pictures_in_the_videos_lie_within_a_quarter_period_of_the_joints(
    store, out, top_s, wrist_s, options
):
    """The joints tell the time, and the pictures their numbers, so no stamp is taken on trust."""
    streams = camera("top", top_s), camera("wrist", wrist_s), joints("state", motion=clock)
    result = exported(craft(store, *streams), out, **options)
    read_s, fps = rows(out)["observation.state"][:, 0], options.get("fps", 30)
    for name, exposed_s in (("top", top_s), ("wrist", wrist_s)):
        worst_ms = 1000 * np.abs(exposed_s[shown(out, name)] - read_s).max()
        assert worst_ms <= 1000 / 30 / 4 + 1
        told = figures(result.manifest)["cameras"][name]
        assert told["pairing_error_ms"] == pytest.approx(worst_ms, abs=0.01)
    assert len(read_s) / fps == pytest.approx(2, abs=0.07)


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_a_copied_video_has_the_recorded_pixels_at_exact_times(store, out, encoder):
    path = craft(store, camera("wrist", WRIST_S, 29.97, encoder))
    cameras = figures(exported(path, out).manifest)["cameras"]
    assert cameras["wrist"]["copied"] == 1
    assert cameras["wrist"]["pairing_error_ms"] == pytest.approx(5)
    with h5py.File(path) as file:
        recorded = decoded(DatasetFile(file["cameras/wrist/video"]))
    np.testing.assert_array_equal(decoded(video(out, "wrist")), recorded)
    with av.open(video(out, "wrist")) as container:
        assert [f.pts * f.time_base * 30 for f in container.decode(video=0)] == list(range(60))


def test_the_frame_that_plays_at_a_rows_timestamp_is_the_rows_own(store, out):
    exported(craft(store), out, "lerobot-v2.1")
    with av.open(video(out, "top")) as container:
        begins_s = [frame.time for frame in container.decode(video=0)]
    stamps_s = rows(out)["timestamp"]
    assert (np.searchsorted(begins_s, stamps_s, "right") - 1).tolist() == list(range(60))
    np.testing.assert_allclose(stamps_s, begins_s, atol=1e-6)


def test_an_export_has_one_codec_for_each_camera(store, out):
    exported([craft(store), craft(store, camera("wrist", WRIST_S, encoder="libx265"))], out)
    with av.open(video(out, "wrist", 1)) as container:
        assert container.streams.video[0].codec_context.name == "h264"
    assert shown(out, "wrist", 1) == list(range(60))


def test_a_row_that_lost_a_frame_is_a_marked_repeat_of_the_one_before(store, out):
    exported(craft(store, camera("top", np.delete(TOP_S, [20, 21]))), out)
    found, held = rows(out), [*range(20), 19, 19, *range(22, 60)]
    assert shown(out, "top") == [*range(20), 19, 19, *range(20, 58)]
    assert shown(out, "top") == found["capture.frame.top"].tolist()
    assert shown(out, "wrist") == held
    assert np.flatnonzero(found["capture.repeat.top"]).tolist() == [20, 21]
    expected = truth.joints("state", ROW_S[held])
    np.testing.assert_allclose(found["observation.state"], expected, atol=1e-4)


def test_over_a_long_loss_the_joints_move_on_and_the_summary_tells_the_error(store, out):
    result = exported(craft(store, camera("wrist", np.delete(WRIST_S, range(20, 27)))), out)
    assert shown(out, "top") == list(range(60))
    np.testing.assert_allclose(seconds(rows(out)["capture.time_ns"]), ROW_S, atol=0.0051)
    told = figures(result.manifest)["cameras"]["wrist"]
    assert told["pairing_error_ms"] == pytest.approx(4000 / 30 - 10, abs=0.01)


def keyframes(path):
    with av.open(path) as container:
        return [i for i, each in enumerate(container.demux(video=0)) if each.is_keyframe]


def test_a_video_that_is_encoded_again_has_a_keyframe_for_every_other_frame(store, tmp_path):
    path = craft(store)
    exported(path, tmp_path / "copied")
    exported(path, tmp_path / "forced", encode_again=True)
    exported(path, tmp_path / "grid", fps=15)
    assert keyframes(video(tmp_path / "copied", "top")) == [0, 15, 30, 45]
    assert keyframes(video(tmp_path / "forced", "top")) == list(range(0, 60, 2))
    assert keyframes(video(tmp_path / "grid", "top")) == list(range(0, 30, 2))
    assert shown(tmp_path / "forced", "top") == list(range(60))


def test_only_the_frames_between_a_break_and_the_next_keyframe_are_encoded_again(store, out):
    late, lost = TOP_S + 0.025, 40
    path = craft(store, camera("wrist", np.delete(late, lost)))
    assert records_of(exported(path, out).manifest)[0].cameras["top"].copied
    frames = [*range(1, lost + 1), lost, *range(lost + 2, 60)]
    assert shown(out, "top") == rows(out)["capture.frame.top"].tolist() == frames
    with h5py.File(path) as file:
        recorded = np.array(decoded(DatasetFile(file["cameras/top/video"])))[frames]
    written = np.array(decoded(video(out, "top")))
    copied = [*range(14, 40), *range(44, 59)]
    np.testing.assert_array_equal(written[copied], recorded[copied])
    assert keyframes(video(out, "top")) == [0, 14, 29, 40, 44]


@pytest.mark.parametrize("seed", range(4))
def test_every_row_has_its_picture_wherever_the_breaks_fall(store, out, seed):
    lost = np.random.default_rng(seed).choice(np.arange(1, 179), 3, replace=False)
    wrist_s = np.delete(frame_times("wrist", 6), lost)
    result = exported(craft(store, camera("wrist", wrist_s), duration_s=6), out)
    assert records_of(result.manifest)[0].cameras["top"].copied
    frames = rows(out)["capture.frame.top"].tolist()
    assert shown(out, "top") == frames != list(range(len(frames)))
    with av.open(video(out, "top")) as container:  # A trainer seeks.
        stream = container.streams.video[0]
        for row in reversed(range(len(frames))):
            container.seek(pts := row * stream.duration // stream.frames, stream=stream)
            frame = next(each for each in container.decode(stream) if each.pts == pts)
            assert truth.number_in(frame.to_ndarray(format="rgb24"), "top") == frames[row]


def test_a_video_of_other_settings_than_its_episode_states_is_not_spliced(store, out):
    stated = {"video": {"quality": 30}}
    path = craft(store, camera("wrist", TOP_S + 0.025), configuration=stated)
    assert not records_of(exported(path, out).manifest)[0].cameras["top"].copied
    assert shown(out, "top") == list(range(1, 60))


def test_a_pairing_limit_lets_videos_be_copied_though_other_frames_are_nearer(store, tmp_path):
    path = craft(store, camera("wrist", TOP_S + 0.025))
    exported(path, tmp_path / "loose", pairing_limit_ms=30)
    exported(path, tmp_path / "tight", pairing_limit_ms=20)
    assert shown(tmp_path / "loose", "top") == shown(tmp_path / "loose", "wrist") == [*range(60)]
    assert shown(tmp_path / "tight", "top") == list(range(1, 60))
    assert shown(tmp_path / "tight", "wrist") == list(range(59))


def test_a_camera_with_one_frame_less_costs_a_row_and_is_still_copied(store, out):
    record = records_of(exported(craft(store, camera("wrist", WRIST_S[:-1])), out).manifest)[0]
    assert record.rows == 59
    assert all(each.copied for each in record.cameras.values())
    assert shown(out, "top") == list(range(59))


def test_another_reference_gives_the_rows_its_frames(store, out):
    exported(craft(store, camera("wrist", WRIST_S[::2], 15)), out, reference="wrist")
    assert shown(out, "wrist") == list(range(30))
    assert shown(out, "top") == list(range(0, 60, 2))


@pytest.mark.parametrize("fps", [10, 30, 50])
def test_a_grid_only_chooses_the_frames(store, out, fps):
    exported(craft(store), out, fps=fps)
    frames = np.rint(np.arange(2 * fps) * 30 / fps).astype(int)
    assert shown(out, "top") == shown(out, "wrist") == frames.tolist()
    expected = truth.joints("command", ROW_S[frames])
    np.testing.assert_allclose(rows(out)["action"], expected, atol=1e-4)


@pytest.mark.parametrize("align", ["physical", "arrival"])
@pytest.mark.parametrize(
    "top_s",
    [
        np.arange(0, 5, 1 / 27.3),
        np.arange(0, 5, 1 / 31.5),
        np.r_[np.arange(0, 2.5, 1 / 27), np.arange(2.52, 5, 1 / 33)],
    ],
    ids=["slow", "fast", "right only on average"],
)
def test_a_camera_that_misses_its_rate_does_not_change_the_speed(store, out, align, top_s):
    streams = camera("top", top_s), joints("state", 5, motion=clock)
    exported(craft(store, *streams, duration_s=5, lacks=["wrist"]), out, align=align)
    found = rows(out)
    assert np.ptp(found["observation.state"][:, 0] - found["timestamp"]) <= 1 / 27
    assert len(found["timestamp"]) >= 147


def test_arrival_pairs_the_latest_of_everything_that_had_arrived(store, out):
    record = records_of(exported(craft(store), out, align="arrival").manifest)[0]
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


def test_frames_that_arrive_in_a_burst_are_not_taken_for_a_missed_rate(store, out):
    stream, columns, encoder = camera("top", TOP_S)
    columns["host_ns"][20:23] = columns["host_ns"][23]
    exported(craft(store, (stream, columns, encoder)), out, align="arrival")
    assert shown(out, "top")[:50] == list(range(50))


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


def test_an_unknown_latency_is_told(store, out):
    told = " ".join(exported(craft(store, latencies={}), out).notes)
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
