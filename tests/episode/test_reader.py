import hashlib
import io
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import arrays
from scipy.interpolate import interp1d

import rigd
from rigd.episode.depth import decode_depth, encode_depth
from rigd.episode.reader import EpisodeFile


@pytest.fixture
def episode(episode_path):
    with rigd.open_episode(str(episode_path)) as opened:
        yield opened


def test_frames_are_the_same_in_any_order(episode):
    camera = episode.cameras["wrist"]
    frames = list(camera.frames())
    assert len(frames) == len(camera) == 45
    assert frames[0].shape == (64, 96, 3) and not np.array_equal(frames[0], frames[-1])
    for index in [*np.random.default_rng(0).integers(45, size=40), 44, 44, -1, 0]:
        assert np.array_equal(camera.frame(index), frames[index])
    assert np.array_equal(camera.frame_at(camera.time_ns[20] + 10_000_000), frames[20])
    with pytest.raises(IndexError, match="has 45"):
        camera.frame(45)


def test_joints_are_interpolated_at_frame_times_and_never_extrapolated(episode):
    state, time_ns = episode.joints["main_state"], episode.cameras["top"].time_ns
    expected = interp1d(state.time_ns, state["position"], axis=0)(time_ns)
    assert state.at(time_ns) == pytest.approx(expected)
    assert state.at(time_ns[0]).shape == (len(state.names),)
    assert np.isnan(state.at(state.time_ns[-1] + 1)).all()
    with pytest.raises(KeyError, match="This stream has"):
        state["torque"]


@given(arrays(np.uint16, (5, 7)))
def test_depth_is_lossless(depth):
    assert np.array_equal(decode_depth(encode_depth(depth), 5, 7), depth)


def test_what_is_no_episode_gets_a_sentence(episode_path, tmp_path):
    (tmp_path / "text.h5").write_text("hello")
    (tmp_path / "cut.h5").write_bytes(episode_path.read_bytes()[:9000])
    h5py.File(tmp_path / "other.h5", "w").close()
    shutil.copy(episode_path, tmp_path / "later.h5")
    with h5py.File(tmp_path / "later.h5", "r+") as file:
        file.attrs["format_version"] = 2
    expected = {
        "none.h5": "not a file",
        "text.h5": "not an episode",
        "cut.h5": "damaged",
        "other.h5": "not a rigd episode",
        "later.h5": "Upgrade rigd",
    }
    for name, words in expected.items():
        with pytest.raises(rigd.RigdError, match=words):
            rigd.open_episode(tmp_path / name)


def test_importing_rigd_loads_nothing_heavy():
    heavy = {"numpy", "pydantic", "zmq"}
    code = f"import sys, rigd.cli.main as m; m.new_app(); print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_stream_gives_the_same_recording_and_frames_as_a_path(episode_path, episode):
    stream = episode_path.open("rb")
    with EpisodeFile(stream) as opened:
        opened.verify()
        assert opened.sha256 == hashlib.sha256(episode_path.read_bytes()[512:]).hexdigest()
        assert opened.recorded.id == episode.meta["id"]
        time_ns = opened.recording.streams["wrist"].columns["time_ns"]
        assert np.array_equal(time_ns, episode.cameras["wrist"].time_ns)
        video = opened.video("wrist")
        assert video.is_inter_coded()
        assert np.array_equal(list(video.frames("rgb")), list(episode.cameras["wrist"].frames()))
        assert [frame.shape for frame in video.frames("grey")] == [(64, 96)] * 45
    assert stream.closed


def test_a_stream_that_is_no_episode_is_named_and_closed():
    stream = io.BytesIO(b"hello")
    with pytest.raises(rigd.RigdError, match=r"^Episode 7 is damaged"):
        EpisodeFile(stream, "Episode 7")
    assert stream.closed
