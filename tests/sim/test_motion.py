import numpy as np
import pytest

from rigd_drivers.sim.events import ACTIVITIES, Event
from rigd_drivers.sim.offline import OfflineStation
from rigd_drivers.sim.settings import SimArm
from tests.sim.stations import MS, event, frame_at, joints, station

STEP_S = 0.02


def leader(*events, seconds=60, seed=0, **options):
    arm = SimArm(**options)
    world = OfflineStation({"arm": arm}, events, seed).world
    return np.array([world.leader(arm, round(t * 1e9)) for t in np.arange(0, seconds, STEP_S)])


@pytest.mark.parametrize(("seed", "side"), [(0, "centre"), (1, "left"), (2, "right")])
def test_work_looks_like_teleoperation(seed, side):
    values = leader(seed=seed, side=side, seconds=120)
    velocity = np.diff(values[:, :6], axis=0) / STEP_S
    moving = np.abs(velocity).max(axis=1) > 0.05
    assert 0.8 < moving.mean() < 0.98
    assert np.diff(np.flatnonzero(moving)).max() * STEP_S < 1
    assert np.abs(velocity).max() < 4
    assert np.abs(np.corrcoef(velocity.T) - np.eye(6)).max() < 0.95
    for shift in range(round(1 / STEP_S), round(10 / STEP_S), 5):
        assert np.sum(velocity[shift:] * velocity[:-shift]) < 0.5 * np.sum(velocity**2)
    grasps = np.count_nonzero(np.diff((values[:, 6] < 0.04).astype(int)) == 1)
    assert 14 <= grasps <= 18


def test_a_wave_moves_every_joint_slowly_and_quickly_in_both_directions():
    waves = [leader(event(-2, "wave"), seconds=8, seed=seed)[:, :6] for seed in range(10)]
    velocity = np.diff(waves, axis=1) / STEP_S
    for onward in (velocity, -velocity):
        assert np.median(onward.max(axis=1), axis=0).min() > 1
        assert np.mean((onward > 0.05) & (onward < 0.3), axis=1).min() > 0.04


@pytest.mark.parametrize("side", ["centre", "left"])
def test_every_change_of_activity_is_smooth_and_inside_the_limits(side):
    order = [*ACTIVITIES, *ACTIVITIES[::-2]]
    times_s = [*range(0, 6 * len(order), 6), 6 * len(order) - 5.7]  # The last interrupts a change.
    events = [event(t, kind) for t, kind in zip(times_s, [*order, "rest"], strict=True)]
    values = leader(*events, side=side, seconds=times_s[-1] + 3)
    assert np.abs(np.diff(values[:, :6], 2, axis=0)).max() / STEP_S**2 < 60
    stream = OfflineStation({"arm": SimArm()}).streams["arm_state"]
    low, high = np.array([*stream.limits.values(), (0, 0.07)]).T
    assert (values > low).all() and (values < high).all()


def test_the_follower_lags_and_encoders_count_in_steps():
    rig = station(only="arm", lag_ms=120)
    command, state = (joints(rig, f"arm_{role}", 0, 3)[1] for role in ("command", "state"))
    assert np.array_equal(state[12:], command[:-12])
    counts = state[:, :6] * 4096 / (2 * np.pi)
    assert counts == pytest.approx(np.rint(counts))


def test_rest_is_still():
    assert not np.ptp(
        joints(station(event(1, "rest"), only="arm"), "arm_state", 2.3, 4)[1], 0
    ).any()


def test_an_idle_arm_moves_only_in_checks():
    assert not np.ptp(leader(idle=True, seconds=5), axis=0).any()
    assert np.ptp(leader(event(0, "wave"), idle=True, seconds=5)[:, 0]) > 0.1


def test_a_snap_closes_the_gripper_in_a_moment_while_the_arm_holds():
    values = leader(event(-2, "gripper_snap"), seconds=10)
    assert not np.ptp(values[:, :6], axis=0).any()
    assert np.diff(values[:, 6]).min() / STEP_S < -0.8


def test_the_board_is_held_between_its_moves():
    world = station(event(-2, "board_sweep"), only="arm").world
    poses = np.array([world.world_from_board(t * MS) for t in range(0, 20_000, 50)])
    speed = np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1) / 0.05
    assert 0.35 < np.mean(speed < 0.005) < 0.6
    assert np.ptp(poses[:, :2, 2], axis=0).min() > 0.5


def test_backlash_moves_the_links_and_not_the_encoders():
    arm = SimArm(backlash_deg=2)
    world = OfflineStation({"arm": arm}).world
    play = [world.links(arm, t * MS) - world.follower(arm, t * MS) for t in range(0, 9000, 100)]
    assert np.degrees(np.ptp(play, axis=0)) == pytest.approx([2] * 6 + [0], abs=0.1)


def test_the_world_depends_on_nothing_but_seed_time_and_events():
    busy = station(only="wrist")
    list(busy.samples("wrist", 50, 50.2))
    fresh, other = station(only="wrist"), station(only="wrist", seed=1)
    pictures = [frame_at(rig, "wrist", 7)[1].pixels for rig in (busy, fresh, other)]
    assert np.array_equal(*pictures[:2]) and not np.array_equal(*pictures[1:])


def test_a_seed_plays_the_same_whenever_the_station_starts():
    opened = Event(time_ns=5000 * MS, kind="opened", device="other")
    late = OfflineStation({}, [opened]).world.leader(SimArm(), 8000 * MS)
    assert np.array_equal(late, OfflineStation({}).world.leader(SimArm(), 3000 * MS))
