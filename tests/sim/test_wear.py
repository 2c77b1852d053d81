"""The faults of a real rig, against physics, SciPy and the calibration's kinematics."""

import cv2
import numpy as np
import pytest
from scipy.signal import lsim

from rigd_calib.arms.kinematics import flange_track, joint_frames
from rigd_calib.arms.urdf import read_urdf
from rigd_calib.model import Calibration
from rigd_drivers.sim.calibration import nominal_calibration
from rigd_drivers.sim.kinematics import URDF
from rigd_drivers.sim.offline import OfflineStation
from rigd_drivers.sim.settings import SimArm, SimCamera
from tests.sim.stations import event, frame_at, joints, station
from tests.timing.rendered import Rendered

ARM = read_urdf(URDF, "flange")
TIMES_S = np.arange(0, 6, 0.005)
WORN = {"play_deg": 0.5, "stick_deg": 0.1, "hang_deg": 0.5, "flex_hz": 6, "cable": True}


def motors_and_links(*events, times_s=TIMES_S, **keys):
    arm = SimArm(**keys)
    world = OfflineStation({"arm": arm}, events).world
    return [
        np.array([angles(arm, round(time_s * 1e9))[:6] for time_s in times_s])
        for angles in (world.follower, world.links)
    ]


def wrist_picture(time_s, *events, readout_ms=0, **keys):
    camera = SimCamera(arm="arm", width=320, height=240, readout_ms=readout_ms)
    rig = OfflineStation({"wrist": camera, "arm": SimArm(**keys)}, events)
    return frame_at(rig, "wrist", time_s)[1].pixels.astype(int)


def test_a_link_moves_only_when_its_play_is_taken_up():
    motors, links = motors_and_links(play_deg=1)
    gap_deg, steps = np.degrees(motors - links)[1:], np.diff(links, axis=0)
    moves = np.abs(steps) > 1e-7
    assert gap_deg[moves] == pytest.approx(0.5 * np.sign(steps[moves]), abs=1e-3)
    assert np.abs(gap_deg).max() < 0.501 and 0.5 < moves.mean() < 0.95


def test_a_link_stays_where_it_stopped_however_long_the_arm_rests():
    motors, links = motors_and_links(event(3, "rest"), times_s=[5, 9, 30, 4000], play_deg=1)
    assert np.degrees(np.abs(motors - links)) == pytest.approx(np.full((4, 6), 0.5))
    assert np.ptp(links, axis=0).max() < 1e-9


def test_a_loaded_joint_hangs_to_the_side_that_lowers_the_hand():
    motors, links = motors_and_links(times_s=TIMES_S[::20], play_deg=1, hang_deg=2)

    def height_m(angles):
        return joint_frames(ARM, angles)[1][:, 2] @ [0.07, 0, 0, 1]

    levers_m = (
        np.array([height_m(motors) - height_m(motors + 1e-6 * j) for j in np.eye(6)]).T / 1e-6
    )
    loaded = np.abs(levers_m) > 0.005
    expected_deg = 0.5 * np.sign(levers_m) + 2 * levers_m / 0.64
    assert loaded[:, 1:4].all()
    assert np.degrees(links - motors)[loaded] == pytest.approx(expected_deg[loaded], abs=1e-3)


def test_a_sticky_link_follows_a_slow_motor_in_jumps():
    motors, links = motors_and_links(stick_deg=0.2)
    speed, steps = np.abs(np.gradient(motors, TIMES_S, axis=0))[1:], np.abs(np.diff(links, axis=0))
    slow = steps[(speed > 0.02) & (speed < 0.09)]
    assert np.mean(slow < 1e-7) > 0.8 and np.degrees(slow.max()) > 0.09
    wound_deg = np.degrees(np.abs(motors - links))[1:]
    assert np.median(wound_deg[speed > 0.3]) == pytest.approx(0.1) and wound_deg.max() < 0.201


def test_flex_is_a_mass_on_a_damped_spring():
    motors, links = motors_and_links(event(-9, "wave"), flex_hz=4)
    omega = 2 * np.pi * 4
    spring = [0.3 * omega, omega**2]
    waist, link = motors[:, 0] - motors[0, 0], links[:, 0] - motors[0, 0]
    expected = lsim((spring, [1, *spring]), waist, TIMES_S)[1]
    settled = TIMES_S > 2
    assert np.abs(link - expected)[settled].max() < 0.02 * np.abs(link - waist).max()


def test_a_worn_arm_is_the_same_whatever_was_asked_before():
    forwards = motors_and_links(times_s=[1.5, 2.999, 3, 7.2], **WORN)[1]
    backwards = motors_and_links(times_s=[7.2, 3, 2.999, 1.5], **WORN)[1]
    assert np.array_equal(forwards, backwards[::-1])


def test_the_arm_is_built_otherwise_than_its_owner_is_told():
    devices = {"wrist": SimCamera(arm="arm"), "arm": SimArm(urdf_error_mm=3, zero_error_deg=1)}
    rendered = Rendered(devices, seed=0, seconds=0.1)
    view, told = rendered.camera("wrist").arms["arm"], rendered.arms()["arm"]
    assert told.kinematics.joints == ARM.joints and not any(r.offset for r in told.readings)
    for built, joint in zip(view.model.kinematics.joints, ARM.joints, strict=True):
        error_m = np.linalg.norm(np.subtract(built.parent_from_joint, joint.parent_from_joint))
        assert error_m == pytest.approx(0.003)
    zeros = np.array([reading.offset for reading in view.model.readings])
    assert 0.3 < np.degrees(np.abs(zeros).max()) <= 1
    world = OfflineStation(devices).world
    angles = world.follower(devices["arm"], 0)[None, :6] + zeros
    expected = joint_frames(view.model.kinematics, angles)[1][0] @ view.mount_from_camera
    expected[0, 3] -= 0.34
    assert world.world_from_camera("wrist", devices["wrist"], 0) == pytest.approx(expected)


def test_a_cable_swings_on_after_the_arm_has_stopped_and_then_hangs_still():
    rest = event(3, "rest")
    swinging, later, still, last = (
        wrist_picture(time_s, rest, cable=True) for time_s in (4.3, 4.6, 8, 9)
    )
    assert np.mean(np.abs(swinging - later) > 20) > 0.005
    assert np.abs(still - last).max() < 20
    assert 0.03 < np.mean(np.abs(still - wrist_picture(8, rest)) > 20) < 0.3


@pytest.mark.parametrize("fixed_finger", [False, True])
def test_a_wrist_camera_sees_its_fingers_close(fixed_finger):
    pictures = [
        wrist_picture(time_s, event(-2, "gripper_snap"), fixed_finger=fixed_finger)
        for time_s in (0.85, 1.8)
    ]
    opened, closed = (picture[..., 2] > picture[..., 0] + 30 for picture in pictures)
    assert opened[:, :100].mean() > 0.05 and opened[:, 220:].mean() > 0.05
    assert not closed[:, 240:].any()
    assert (np.mean(opened[:, :60] != closed[:, :60]) < 0.005) == fixed_finger


def test_each_row_of_a_rolling_shutter_is_that_of_a_global_one_at_its_instant():
    wave = event(-2, "wave")
    rolling = wrist_picture(1.3, wave, readout_ms=30)
    for row in (10, 70, 140):
        late_ms = 30 * ((row + 0.5) / 240 - 0.5)
        errors = [
            np.abs(rolling - wrist_picture(1.3, wave, event(0, "skew", "wrist", ms)))[row].mean()
            for ms in -late_ms + np.array([-1, 0, 1])
        ]
        assert errors[1] < 2.2 and np.argmin(errors) == 1


def test_jitter_moves_each_frame_in_time_and_no_stamp():
    def samples(*events):
        rig = station(event(-2, "wave"), *events, only="wrist", width=160)
        frames = [frame for _, frame in rig.samples("wrist", 0, 2)]
        return [f.stamp for f in frames], [f.pixels[:70, :, 1].copy() for f in frames]

    def flows_px(pictures):
        grid = np.mgrid[20:150:20, 15:60:15].reshape(2, -1).T.astype("f4")
        pairs = zip(steady, pictures, strict=True)
        return np.array([cv2.calcOpticalFlowPyrLK(*pair, grid, None)[0] - grid for pair in pairs])

    stamps, steady = samples()
    jittery_stamps, jittery = samples(event(0, "jitter", "wrist", 3))
    assert jittery_stamps == stamps
    unit, seen = flows_px(samples(event(0, "skew", "wrist", 3))[1]), flows_px(jittery)
    is_quick = np.linalg.norm(unit, axis=2).mean(axis=1) > 0.2
    skews_ms = 3 * ((unit * seen).sum(axis=(1, 2)) / (unit**2).sum(axis=(1, 2)))[is_quick]
    assert is_quick.sum() > 20 and 2 < skews_ms.std() < 4 and abs(skews_ms.mean()) < 1.5


def test_an_arm_may_tell_its_flange_pose_in_place_of_its_kinematics():
    rig = station(event(-2, "wave"), only="arm", flange_pose=True)
    stream, (time_ns, rows) = rig.streams["arm_flange"], joints(rig, "arm_flange", 0, 5)
    expected = joint_frames(ARM, joints(rig, "arm_state", 0, 5)[1][:, :6])[1]
    told = flange_track(time_ns, rows, stream.units, stream.rotation).base_from_flange
    assert told == pytest.approx(expected, abs=1e-9)
    devices = {"top": SimCamera(), "arm": SimArm(flange_pose=True)}
    assert Calibration(**nominal_calibration(devices)).arms["arm"].kinematics is None
    assert Rendered(devices, seed=0, seconds=0.1).arms()["arm"].stream == "arm_flange"
