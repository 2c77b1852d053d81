import time
from types import SimpleNamespace

import numpy as np
import pytest

import rigd_gello


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    monkeypatch.setattr(rigd_gello, "_STALE_NS", 3600 * 10**9)


class Robot:
    """With GELLO's interface. Like its UR, it passes positions off as velocities."""

    joints = np.zeros(3)

    def num_dofs(self):
        return 3

    def command_joint_state(self, joint_state):
        self.joints = joint_state / 2

    def get_observations(self):
        return {"joint_positions": self.joints, "joint_velocities": self.joints}


def agent_with(**driver):
    leader = SimpleNamespace(num_dofs=lambda: 3, _driver=SimpleNamespace(**driver))
    return SimpleNamespace(_robot=leader, act=lambda obs: np.array([0.2, 0.4, 1.0]))


def test_leader_command_and_state_are_published_and_the_loop_is_unchanged(tap):
    results = iter([0, -3001])
    bus = SimpleNamespace(txRxPacket=lambda: next(results))
    agent = rigd_gello.tap_agent(agent_with(_groupSyncRead=bus), arm="left")
    robot = rigd_gello.tap_robot(Robot(), arm="left")
    before_ns = time.monotonic_ns()
    assert bus.txRxPacket() == 0
    after_ns = time.monotonic_ns()
    assert bus.txRxPacket() == -3001
    robot.command_joint_state(joint_state=agent.act({}))
    assert list(robot.get_observations()["joint_positions"]) == [0.1, 0.2, 0.5]
    tap.until(lambda: len(tap.readings()) == 3)

    assert [(r.stream, *r.values, r.velocity) for r in tap.readings()] == [
        ("left_leader", 0.2, 0.4, 1.0, None),
        ("left_command", 0.2, 0.4, 1.0, None),
        ("left_state", 0.1, 0.2, 0.5, None),
    ]
    assert before_ns <= tap.readings()[0].stamp.device_ns <= after_ns
    for stream in tap.descriptions():
        assert stream.names == ("joint1", "joint2", "gripper")
        assert (stream.units[-1], stream.grippers["gripper"].closed) == ("fraction", 1)


def test_the_last_pose_of_a_dead_bus_is_not_published(tap, monkeypatch, caplog):
    clock = SimpleNamespace(now_ns=1)
    monkeypatch.setattr(rigd_gello, "time", SimpleNamespace(monotonic_ns=lambda: clock.now_ns))
    results = iter([0, -3001, -3001, 0])
    bus = SimpleNamespace(txRxPacket=lambda: next(results))
    agent = rigd_gello.tap_agent(agent_with(_groupSyncRead=bus))
    for _ in range(4):
        clock.now_ns += 2 * rigd_gello._STALE_NS
        bus.txRxPacket()
        assert list(agent.act({})) == [0.2, 0.4, 1.0]
    tap.until(lambda: any(r.stamp.device_ns == clock.now_ns for r in tap.readings()))
    assert len(tap.readings()) == 2
    assert caplog.text.count("does not answer") == 1


def test_only_the_gripper_is_published_where_rigd_reads_the_arm_itself(tap):
    robot = rigd_gello.tap_robot(Robot(), state=False)
    robot.joints = np.array([1, 2, 0.25])
    robot.get_observations()
    tap.until(tap.readings)
    assert [(r.stream, *r.values) for r in tap.readings()] == [("main_gripper", 0.25)]


def test_a_leader_that_gello_makes_up_is_not_published(tap, caplog):
    agent = agent_with(_is_fake=True)
    act = agent.act
    assert rigd_gello.tap_agent(agent).act is act
    assert "making up zeros" in caplog.text


def test_names_must_fit_the_robot():
    with pytest.raises(ValueError, match="3 joints"):
        rigd_gello.tap_robot(Robot(), names=["a"])


def test_in_yaml_a_class_is_named_and_keeps_its_keys_where_the_launcher_reads_them():
    keys = {"act": print, "start_joints": [0]}
    assert rigd_gello.tap_agent("types.SimpleNamespace", names=["a"], **keys).start_joints == [0]
    with pytest.raises(TypeError, match="start_joints"):
        rigd_gello.tap_agent(agent_with(), start_joints=[0])
