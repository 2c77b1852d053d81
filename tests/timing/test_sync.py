import numpy as np
import pytest

from rigd.gates.pictures import PictureMeter
from rigd.timing.pooling import difference
from rigd.timing.results import Skew
from rigd.timing.sync import sync_skews
from rigd_drivers.sim.events import Event
from rigd_drivers.sim.settings import SimArm, SimCamera
from tests.timing.rendered import Rendered


def holds(skew, truth_ms):
    return skew.interval_ms[0] <= truth_ms <= skew.interval_ms[1]


def rendered(activity, views, slip_ms=0):
    cameras = {view: SimCamera(view=view, width=320, height=240) for view in views}
    events = [Event(time_ns=0, kind=activity)]
    events += [Event(time_ns=0, kind="skew", device=view, amount=slip_ms) for view in views]
    station = Rendered({**cameras, "arm": SimArm()}, events, seed=0, seconds=4.5)
    signals = {}
    for view in views:
        meter = PictureMeter()
        rows = [(t, meter.measure(grey)["difference"]) for t, grey in station.pictures(view)]
        signals[view] = tuple(zip(*rows, strict=True))
    return sync_skews(signals, station.joints())


def test_a_gripper_snap_times_the_cameras_that_see_it():
    skews = rendered("gripper_snap", ["front", "away"], slip_ms=60)
    assert list(skews) == ["front"]
    assert holds(skews["front"], 60) and not holds(skews["front"], 40)


def test_ordinary_work_is_no_event():
    assert rendered("work", ["front"]) == {}


def flashes(rng, times_s, late_ms, fps=30):
    """The frame differences of a camera that integrates a 0.1 s flash over a random exposure."""
    shown_s = (np.arange(6 * fps) + rng.random()) / fps
    exposure_s = rng.uniform(0.001, 1 / fps)
    light = sum(
        np.clip((shown_s - t) / exposure_s + 0.5, 0, 1)
        - np.clip((shown_s - t - 0.1) / exposure_s + 0.5, 0, 1)
        for t in times_s
    )
    change = np.abs(np.diff(40 * light, prepend=np.nan)) + rng.normal(0.3, 0.01, len(shown_s))
    return np.round(1e9 * shown_s + 1e6 * late_ms).astype(np.int64), change


def test_a_flash_times_a_camera_that_sees_no_arm_against_one_that_does():
    known = {"top": Skew(5, (2, 8))}
    for seed in range(40):
        rng = np.random.default_rng(seed)
        cameras = {"top": flashes(rng, [2], 5), "door": flashes(rng, [2], 125, (30, 60)[seed % 2])}
        door = sync_skews(cameras, [], known)["door"]
        assert holds(door, 125) and door.interval_ms[1] - door.interval_ms[0] < 60


def test_drift_is_the_difference_between_the_two_ends():
    rng, known = np.random.default_rng(0), {"top": Skew(0, (-2, 2))}
    start, end = (
        sync_skews({"top": flashes(rng, [2], 0), "door": flashes(rng, [2], ms)}, [], known)["door"]
        for ms in (0, 80)
    )
    assert holds(difference(end, start), 80) and difference(end, start).interval_ms[0] > 10


@pytest.mark.parametrize("door_s", [[4], [1.1, 2.9, 4.45]])
def test_unrelated_events_give_no_number(door_s):
    rng = np.random.default_rng(0)
    cameras = {
        "top": flashes(rng, [1, 2.5, 4.7][: len(door_s)], 0),
        "door": flashes(rng, door_s, 0),
    }
    assert sync_skews(cameras, [], {"top": Skew(0, (-2, 2))}) == {}


def test_empty_and_unmeasured_cameras_are_left_out():
    cameras = {"empty": ([], []), "shed": (np.arange(99) * 10**8, np.full(99, np.nan))}
    assert sync_skews(cameras, [], {"empty": Skew(reason="still")}) == {}
