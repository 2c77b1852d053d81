"""The file against docs/episode-format.md, read with h5py, PyAV and zstandard alone."""

import hashlib
import io
import json
from pathlib import Path

import av
import h5py
import jsonschema
import numpy as np
import pytest
import zstandard

import rigd
from rigd.config.station import station_from
from rigd_drivers.sim.offline import OfflineStation
from tests.episode.schemas import schemas
from tests.episode.takes import CAMERAS, LEAD_IN_S

SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"
GOLDEN = Path(__file__).parent / "golden" / "version-1.h5"


@pytest.fixture(params=["new", "golden"])
def path(request, episode_path):
    return episode_path if request.param == "new" else GOLDEN


@pytest.fixture
def file(path):
    with h5py.File(path) as opened:
        yield opened


def plain_depth(group, index):
    start, stop = group["offsets"][index : index + 2]
    planes = zstandard.decompress(group["data"][start:stop].tobytes())
    pixels, value = [], 0
    for low, high in zip(planes[: len(planes) // 2], planes[len(planes) // 2 :], strict=True):
        zigzag = low + 256 * high
        value = (value + (-(zigzag + 1) // 2 if zigzag % 2 else zigzag // 2)) % 65536
        pixels.append(value)
    return np.reshape(pixels, (group.attrs["height"], group.attrs["width"]))


def test_the_user_block_is_the_checksum_of_the_rest(path):
    data = path.read_bytes()
    assert data[:512] == hashlib.sha256(data[512:]).digest() + bytes(480)


def test_the_json_parts_fit_the_published_schemas(file):
    assert dict(file.attrs) == {"format": "rigd.episode", "format_version": 1}
    for name in ("meta", "calibration", "verdict"):
        schema = json.loads((SCHEMAS / f"{name}.json").read_text())
        jsonschema.validate(json.loads(file[name][()]), schema)


def test_the_published_schemas_are_current():
    """If not: python -m tests.episode.schemas docs/schemas"""
    assert {p.stem: json.loads(p.read_text()) for p in SCHEMAS.glob("*.json")} == schemas()


def test_frames_lie_in_the_take_and_joints_reach_a_second_beyond(file):
    meta = json.loads(file["meta"][()])
    start_ns, stop_ns = meta["start_ns"], meta["stop_ns"]
    for group in (file["cameras/top"], file["cameras/wrist"], file["depth/wrist_depth"]):
        time_ns = group["time_ns"][()]
        assert 0 <= time_ns[0] - start_ns < 34e6 and 0 < stop_ns - time_ns[-1] < 34e6
        assert set(np.diff(group["seq"])) == {1}
        assert (group.attrs["clock_source"], group.attrs["seq_source"]) == ("device", "device")
    state = file["joints/main_state"]
    assert state["time_ns"][0] == pytest.approx(start_ns - 1e9, abs=11e6)
    assert state["time_ns"][-1] == pytest.approx(stop_ns + 1e9, abs=11e6)
    assert (state.attrs["role"], state.attrs["arm"]) == ("state", "main")
    assert state["position"].shape == (len(state["time_ns"]), len(state.attrs["names"]))
    assert "gripper" in json.loads(state.attrs["grippers"])


def test_the_video_plays_in_place_with_one_tagged_frame_a_row(path, file):
    video = file["cameras/top/video"]
    offset = video.id.get_offset()
    with av.open(io.BytesIO(path.read_bytes()[offset : offset + len(video)])) as container:
        frames = list(container.decode(video=0))
    assert [f.time for f in frames] == pytest.approx(np.arange(len(file["cameras/top/seq"])) / 30)
    assert {(f.colorspace, f.color_range) for f in frames} == {(6, 1)}  # BT.601, limited range.


def test_the_reader_agrees_with_a_plain_reading(path, file):
    with rigd.open_episode(path) as episode:
        depth = episode.depth["wrist_depth"]
        assert np.array_equal(depth.frame(3), plain_depth(file["depth/wrist_depth"], 3))
        assert episode.meta["task"] == json.loads(file["meta"][()])["task"]
        assert episode.verdict["saved"]


def test_pictures_joints_and_times_are_those_that_the_devices_gave(episode_path, tmp_path):
    table = {"cameras": CAMERAS, "arms": {"main": {"driver": "sim"}}}
    world = OfflineStation(station_from(table, tmp_path / "station.toml").devices)
    given = {
        (sample.stream, sample.stamp.host_ns): (time_ns, sample)
        for device in ("wrist", "main")
        for time_ns, sample in world.samples(device, LEAD_IN_S - 1.1, LEAD_IN_S + 2.6)
    }
    with rigd.open_episode(episode_path) as episode:
        colour, depth = episode.cameras["wrist"], episode.depth["wrist_depth"]
        assert len(colour) == len(depth) >= 29
        for index, host_ns in enumerate(colour["host_ns"]):
            time_ns, frame = given["wrist", host_ns]
            assert abs(colour.time_ns[index] - time_ns) < 2e6
            rgb = frame.pixels if frame.pixel_format == "rgb" else frame.pixels[..., ::-1]
            assert np.abs(colour.frame(index).astype(int) - rgb).mean() < 6
            assert np.array_equal(depth.frame(index), given["wrist_depth", host_ns][1].pixels)
        state = episode.joints["main_state"]
        values = [given["main_state", host_ns][1].values for host_ns in state["host_ns"]]
        assert np.array_equal(state["position"], values)
