"""The whole loop against emulated servos, on simulated time."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from rigd.errors import RigdError
from rigd.teleop import run
from rigd.teleop.arm_connection import ArmConnection
from rigd.teleop.pair import Pair
from rigd.teleop.pair_checks import joint_map_of, load_calibration, motion_limits_of, require_speed
from rigd.teleop.safety import Safety
from rigd_drivers.device import DeviceError
from rigd_drivers.servos.settings import TeleopSettings
from tests.servos.arms import FOLLOWER, LEADER, OLD_FILE, calibrated, save
from tests.servos.chain import Dxl, Sts
from tests.servos.simulated import Clock, arm_on, bus_on, calibration_of

DRIVERS = pytest.mark.parametrize("driver", ["feetech", "dynamixel"])
OUTAGES = [("feetech", 0.4), ("feetech", 0.1), ("feetech", 0.01), ("dynamixel", 0)]


def table(driver, **keys):
    buses = {"leader": {"serial": "A"}, "follower": {"serial": "B"}}
    return TeleopSettings(driver=driver, rate_hz=100, **buses, **keys)


class Rig:
    def __init__(self, driver, prepare=lambda rig: None, **keys):
        self.clock, self.said, self.sent = Clock(), [], []
        self.leader, self.follower = calibrated(driver, LEADER), calibrated(driver, FOLLOWER)
        self.middles = np.array([servo.shaft for servo in self.follower.servos])
        prepare(self)
        calibrations = [calibration_of(entries, driver) for entries in (LEADER, FOLLOWER)]
        self.links = [
            ArmConnection(
                side, calibration, lambda c=chain: bus_on(c, self.clock), self.said.append
            )
            for side, calibration, chain in zip(
                ("leader", "follower"), calibrations, (self.leader, self.follower), strict=True
            )
        ]
        for link in self.links:
            link.open()
        safety = Safety(motion_limits_of(calibrations[1], table(driver, **keys)))
        joint_map = joint_map_of(*calibrations)
        self.pair = Pair(self.links, joint_map, safety, self, self.said.append, self.clock)

    def readings(self, leader, state):
        pass

    def command(self, sent, before_ns, after_ns):
        self.sent.append(sent)

    def run(self, duration_s):
        end_ns = self.clock.ns + duration_s * 1e9
        while self.clock.ns < end_ns:
            due_ns = self.clock.ns + 10_000_000
            self.pair.cycle()
            self.clock.ns = max(self.clock.ns, due_ns)

    def turn_leader(self, joint, counts):
        for _ in range(20):
            self.leader.servos[joint].shaft += counts / 20
            self.run(0.01)

    def moved(self):
        return np.round([servo.shaft for servo in self.follower.servos] - self.middles).tolist()

    def torques(self):
        return {servo.torque for servo in self.follower.servos}

    def heard(self, text):
        return sum(text in line for line in self.said)


@DRIVERS
def test_the_follower_copies_angles_and_the_grippers_share(driver):
    rig = Rig(driver)
    rig.run(0.5)
    for joint, counts in enumerate([1000, -1000, 300, -300, 1500, 600]):
        rig.turn_leader(joint, counts)
    rig.run(0.7)
    assert rig.moved() == [1000, -1000, 300, -300, 1500, 750]
    assert rig.sent[-1][:2] == pytest.approx(np.array([1000, -1000]) * math.tau / 4096)
    assert rig.said == ["Torque is on. Ramping up.", "Following."]
    assert not any(servo.writes for servo in rig.leader.servos)


@DRIVERS
def test_nothing_is_written_before_the_pose_check_passes(driver):
    rig = Rig(driver)
    rig.leader.servos[2].shaft -= 512
    rig.run(1.5)
    rig.pair.finish(release=True)
    assert not any(servo.writes for servo in rig.follower.servos)
    assert rig.heard("elbow_flex +45 deg") == rig.heard("never moved") == 1


@DRIVERS
def test_torque_comes_on_where_the_arm_is(driver):
    rig = Rig(driver)
    rig.run(0.3)
    assert (rig.torques(), rig.moved()) == ({True}, [0] * 6)
    for servo in rig.follower.servos:
        goal, torque = (42, 40) if driver == "feetech" else (116, 64)
        assert servo.writes.index(goal) < servo.writes.index(torque)


@DRIVERS
def test_limits_and_a_wrist_that_passes_the_end_of_its_turn(driver):
    rig = Rig(driver, limits_rad={"shoulder_pan": (-0.5, math.pi / 4)})
    rig.run(1)
    rig.turn_leader(0, 1000)
    rig.turn_leader(4, 2300)
    rig.run(1)
    assert rig.moved()[0] == 512
    assert 2000 < rig.moved()[4] <= 2048


@DRIVERS
def test_a_lost_leader_is_held_for_and_taken_back(driver):
    rig = Rig(driver)
    rig.run(0.5)
    rig.leader.powered = False
    rig.leader.servos[1].shaft += 900
    rig.run(5)
    assert rig.heard("Holding") == rig.heard("The leader is lost. No servo answers") == 1
    rig.leader.power_cycle()
    rig.leader.powered = True
    rig.run(1.5)
    assert rig.heard("The leader is back") == rig.heard("shoulder_lift -80 deg") == 1
    assert (rig.torques(), rig.moved()) == ({True}, [0] * 6)
    rig.turn_leader(1, -800)
    rig.run(1)
    assert rig.moved() == [0, 100, 0, 0, 0, 0]


@pytest.mark.parametrize(("driver", "outage_s"), OUTAGES)
def test_a_follower_that_fell_without_power_stays_where_it_fell(driver, outage_s):
    rig = Rig(driver)
    rig.run(0.5)
    rig.follower.powered = False
    rig.follower.power_cycle()
    rig.follower.servos[1].shaft -= 900  # On a Dynamixel, this also loses a whole turn.
    rig.follower.power_cycle()
    rig.run(outage_s)
    rig.follower.powered = True
    rig.run(0.5)
    assert (rig.torques(), rig.moved()[1]) == ({False}, -900)
    rig.turn_leader(1, -800)
    rig.run(1)
    assert (rig.torques(), rig.moved()) == ({True}, [0, -800, 0, 0, 0, 0])


@DRIVERS
def test_a_missed_reply_of_a_powered_follower_is_no_hold(driver):
    rig = Rig(driver)
    rig.run(2.2)
    rig.follower.mishaps.extend([lambda answer: b"", 0, lambda answer: b""])
    rig.turn_leader(0, 200)
    rig.run(0.3)
    assert (rig.heard("Holding"), rig.moved()[0]) == (0, 200)


def test_a_dynamixel_that_forgot_a_turn_is_not_sent_round():
    def forget(rig):
        rig.follower.servos[0].forgotten += 4096

    rig = Rig("dynamixel", forget)
    rig.run(0.2)
    rig.turn_leader(0, 100)
    rig.run(0.5)
    assert rig.moved()[0] == 100


def test_an_unplugged_follower_is_reopened():
    rig = Rig("feetech")
    rig.run(0.2)
    rig.links[1].arm.bus.port.plugged = False
    rig.run(1.5)
    assert rig.heard("follower is lost. /dev/simulated was unplugged") == 1
    assert rig.heard("Torque is on") == 2


def test_a_servo_that_shut_itself_down_ends_the_run():
    rig = Rig("dynamixel")
    rig.follower.servos[3].flags = 0x80
    with pytest.raises(DeviceError, match="torque switch of servo 4"):
        rig.run(0.1)


@DRIVERS
def test_the_loop_keeps_its_rate_when_each_read_takes_3_ms(driver, monkeypatch):
    rig, stops = Rig(driver), []
    rig.leader.delay_s = rig.follower.delay_s = 0.0025

    def sleep(duration_s):
        rig.clock.ns += round(duration_s * 1e9) + 100_000
        if len(rig.sent) == 240:
            stops.append("asked")

    monkeypatch.setattr(run, "time", SimpleNamespace(monotonic_ns=rig.clock, sleep=sleep))
    started_ns = rig.clock.ns
    run.run_cycles(rig.pair, table(driver).model_copy(update={"rate_hz": 120}), stops)
    assert (rig.clock.ns - started_ns) / 1e9 == pytest.approx(2, rel=0.01)


def test_a_slow_loop_and_its_cause_are_told_once():
    rig = Rig("feetech")
    rig.leader.delay_s = 0.04
    rig.run(9)
    assert rig.heard("runs at only 2") == rig.heard("Leader: A reply on /dev/simulated took") == 1


@DRIVERS
@pytest.mark.parametrize(("release", "words"), [(False, "holds its pose"), (True, "torque is off")])
def test_the_torque_at_exit(driver, release, words):
    rig = Rig(driver)
    rig.run(0.1)
    rig.pair.finish(release)
    assert rig.torques() == {not release}
    assert words in rig.said[-1]


@pytest.mark.parametrize(
    ("driver", "prepare", "cause"),
    [
        ("dynamixel", lambda rig: rig.follower.servos[2].put(12, 1, 2), r"paired motors \(servo 3"),
        ("dynamixel", lambda rig: rig.leader.servos[2].put(10, 1, 2), "paired motors"),
        ("dynamixel", lambda rig: rig.follower.servos.append(Dxl(7)), "more servos than joints"),
        ("feetech", lambda rig: rig.follower.servos.append(Sts(9)), "more servos than joints"),
        ("dynamixel", lambda rig: rig.follower.servos[0].put(11, 1, 1), "1 in the wrong mode"),
        ("feetech", lambda rig: rig.follower.servos[0].put(33, 1, 1), "1 in the wrong mode"),
        ("feetech", lambda rig: rig.follower.servos[4].put(18, 1, 16), "5 in the wrong mode"),
    ],
)
def test_an_arm_that_is_not_understood_is_refused(driver, prepare, cause):
    with pytest.raises(RigdError, match=cause):
        Rig(driver, prepare)


def test_swapped_arms_are_refused():
    def swap(rig):
        rig.leader, rig.follower = rig.follower, rig.leader

    with pytest.raises(DeviceError, match="not swapped"):
        Rig("feetech", swap)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({**OLD_FILE, "motor_names": ["elbow", "elbow_shadow", "gripper"]}, "paired motors"),
        (OLD_FILE, "no joint limits"),
        ({"lift": {**LEADER["gripper"], "drive_mode": 1}}, "direction of lift is unclear"),
    ],
)
def test_a_calibration_that_is_not_understood_is_refused(content, cause, tmp_path):
    with pytest.raises(RigdError, match=cause):
        load_calibration(save(content, tmp_path / "arm.json"), "feetech")


def test_arms_with_different_joints_are_refused():
    short = dict(list(LEADER.items())[:5])
    with pytest.raises(RigdError, match="The leader has the joints"):
        joint_map_of(calibration_of(short, "feetech"), calibration_of(FOLLOWER, "feetech"))


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"elbow": (0, 1)}, "Did you mean 'elbow_flex'"),
        ({"elbow_flex": (-45, 45)}, "in radians"),
        ({"elbow_flex": (2, 3)}, "not within its range"),
    ],
)
def test_bad_limits(limits, cause):
    with pytest.raises(RigdError, match=cause):
        motion_limits_of(calibration_of(FOLLOWER, "feetech"), table("feetech", limits_rad=limits))


def test_a_bus_too_slow_for_100_hz_is_refused():
    arm = arm_on(calibrated("dynamixel", LEADER), LEADER)
    require_speed(arm, arm)
    arm.bus.port.baud = 115_200
    with pytest.raises(RigdError, match="too long for 100 Hz"):
        require_speed(arm, arm)
