import itertools
import shutil
from contextlib import closing

import av
import numpy as np
import pytest

from rigd_drivers.datasets import DatasetError
from rigd_drivers.device import DeviceError, Site
from rigd_drivers.replay.devices import ArmReplay, CameraReplay
from rigd_drivers.replay.playlist import device_tables, episode_times
from rigd_drivers.replay.plugin import REPLAY
from rigd_drivers.replay.settings import ReplayArm, ReplayCamera
from rigd_drivers.sim.events import Timeline
from tests.replay.datasets import FPS, KEY, number_in, write_dataset
from tests.sim.stations import MS, event, take


@pytest.fixture(scope="module", params=["v2.1", "v3.0"])
def dataset(request, tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("replay") / "set", request.param)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path, tmp_path / "run")


def camera(dataset, site, **table):
    return CameraReplay(
        "cam", ReplayCamera(dataset=str(dataset), source="left_wrist", **table), site
    )


def play(source, ticks, *events):
    timeline = Timeline(events)
    return [sample for tick in ticks for sample in source.samples(timeline, tick)]


def numbers(frames):
    return [number_in(frame.pixels) for frame in frames]


def test_pictures_and_joints_loop_together_with_seams_marked(dataset, site):
    frames = play(camera(dataset, site), range(180))
    rows = play(ArmReplay("left", ReplayArm(dataset=str(dataset)), site), range(180))
    assert numbers(frames) == [row.values[0] - 1000 for row in rows] == [*range(100), *range(80)]
    for samples in (frames, rows):
        assert [s.stamp.seq for s in samples if s.stamp.after_seam] == [70, 90, 100, 170]


def test_the_schedule_tells_the_seams(dataset, site):
    schedule = itertools.islice(episode_times(dataset, site.run_dir), 4)
    ticks = [(p.episode, p.start_ns * FPS / 1e9, p.stop_ns * FPS / 1e9) for p in schedule]
    assert ticks == [(0, 0, 70), (1, 70, 90), (2, 90, 100), (0, 100, 170)]


@pytest.mark.parametrize("slip", [3, 20, -3])
def test_a_slip_shows_another_frame_and_changes_no_stamp(dataset, site, slip):
    skew = event(29.5 / FPS, "skew", "cam", slip * 1000 / FPS, duration_s=10 / FPS)
    clean, slipped = (play(camera(dataset, site), range(50), *e) for e in ([], [skew]))
    assert numbers(slipped) == [*range(30), *range(30 - slip, 40 - slip), *range(40, 50)]
    assert [f.stamp for f in slipped] == [f.stamp for f in clean]


def test_any_row_can_be_reached_from_any_other(dataset, site):
    ticks = np.random.default_rng(0).integers(0, 1000, 60).tolist()
    assert numbers(play(camera(dataset, site), ticks)) == [tick % 100 for tick in ticks]


def test_a_seam_survives_the_loss_of_its_first_frame(dataset, site):
    drop = event(69.5 / FPS, "drops", "cam", 100, duration_s=2 / FPS)
    frames = play(camera(dataset, site), range(68, 74), drop)
    assert [(f.stamp.seq, f.stamp.after_seam) for f in frames][1:3] == [(69, False), (72, True)]


def test_pictures_are_scaled_to_the_table(dataset, site):
    [frame] = play(camera(dataset, site, width=32, height=24), [5])
    assert frame.pixels.shape == (24, 32, 3) and number_in(frame.pixels) == 5


def test_the_tables_open_as_live_devices_on_the_schedule(dataset, site):
    tables = device_tables(dataset)
    assert tables["cameras"]["left_wrist"]["arm"] == "left"
    arm = ReplayArm(**tables["arms"]["right"])
    assert arm.streams("right") == ("right_state", "right_command")
    state, command = take(REPLAY.open("right", arm, site), 2)
    assert command.values == pytest.approx(state.values + 0.5)
    start_ns = next(episode_times(dataset, site.run_dir)).start_ns
    assert state.stamp.request_ns - start_ns == pytest.approx(state.stamp.seq * 40 * MS, abs=MS)
    frames = take(
        REPLAY.open("left_wrist", ReplayCamera(**tables["cameras"]["left_wrist"]), site), 3
    )
    assert numbers(frames) == [frame.stamp.seq % 100 for frame in frames]


def test_a_damaged_episode_is_left_out_by_every_device(site):
    dataset = write_dataset(site.config_dir / "set", "v2.1")
    (dataset / f"videos/chunk-000/{KEY}/episode_000001.mp4").write_bytes(b"not a video")
    rows = play(ArmReplay("left", ReplayArm(dataset="set"), site), range(69, 71))
    assert [row.values[0] - 1000 for row in rows] == [69, 90]
    with closing(camera("set", site)) as source:
        assert numbers(play(source, range(69, 71))) == [69, 90]
    shutil.rmtree(dataset / "videos")
    with pytest.raises(DatasetError, match="is missing"):
        device_tables(dataset)


@pytest.mark.parametrize(
    ("settings", "table", "message"),
    [
        (ReplayCamera, {}, "no camera 'x'. Set source to one of: left_wrist"),
        (ReplayCamera, {"source": "left_wrist", "fps": 30}, "has 25 fps"),
        (ReplayCamera, {"dataset": "nowhere"}, "nowhere does not exist"),
        (ReplayArm, {}, "no arm 'x'. Set source to one of: left, right"),
        (ReplayArm, {"source": "left", "roles": ["leader"]}, "roles to one of: command, state"),
    ],
)
def test_a_wrong_table_names_its_fix(dataset, site, settings, table, message):
    with pytest.raises(DeviceError, match=message):
        REPLAY.open("x", settings(**{"dataset": str(dataset), **table}), site)


@pytest.mark.parametrize(
    ("name", "episodes"),
    [("g1_inspire", [1, 2, 4]), ("piper_leader_follower", [0]), ("droid_cosmos_v3", [0])],
)
def test_real_recordings_play(shared_data, site, name, episodes):
    dataset = shared_data / "real" / name
    schedule = list(itertools.islice(episode_times(dataset, site.run_dir), 2 * len(episodes)))
    assert [playing.episode for playing in schedule] == 2 * episodes
    tables = device_tables(dataset)
    assert tables["arms"] and tables["cameras"]
    for arm, table in tables["arms"].items():
        assert np.isfinite(take(REPLAY.open(arm, ReplayArm(**table), site), 1)[0].values).all()
    for key, table in tables["cameras"].items():
        source = CameraReplay(key, ReplayCamera(**table), site)
        seam = source.first_tick(Timeline([]), schedule[0].stop_ns - MS)
        frames = play(source, [20, seam - 1, seam])
        assert [frame.stamp.after_seam for frame in frames] == [False, False, True]
        with av.open(min(p for p in dataset.rglob("*.mp4") if key in str(p))) as video:
            expected = next(itertools.islice(video.decode(video=0), 20, None))
        assert np.array_equal(frames[0].pixels, expected.to_ndarray(format="rgb24"))
