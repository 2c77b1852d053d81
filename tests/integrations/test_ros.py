"""The bridge's rules, on messages of ROS's shape. Its lane runs real ROS."""

import sys
import time
from types import SimpleNamespace as Message

import pytest

import rigd_ros
from tests.tap.rig import INTEGRATIONS

FILE = "arm_state:\n  role: state\n  arm: arm\n  names: [a, b]\n  topics: [{topic: /joints}]\n"


@pytest.fixture
def bridge(tap, tmp_path, monkeypatch):
    """Loads a file's text, and gives each topic's callback."""
    types = dict.fromkeys(["JointState", "JointGroupCommand", "JointSingleCommand"])
    for package in ("sensor_msgs", "interbotix_xs_msgs"):
        monkeypatch.setitem(sys.modules, f"{package}.msg", Message(**types))

    def load(text):
        (tmp_path / "bridge.yaml").write_text(text)
        return {topic: callback for topic, _, callback in rigd_ros.load(tmp_path / "bridge.yaml")}

    return load


def joint_state(wall_ns=0, velocity=(), **positions):
    header = Message(stamp=Message(sec=wall_ns // 10**9, nanosec=wall_ns % 10**9))
    rows = {"position": list(positions.values()), "velocity": velocity, "effort": []}
    return Message(header=header, name=list(positions), **rows)


def rows(tap, count):
    tap.until(lambda: len(tap.readings()) >= count)
    return [list(reading.values) for reading in tap.readings()]


def test_joints_are_matched_by_name_and_dated_by_their_header(tap, bridge):
    callback = bridge("\ufeff" + FILE.replace("\n", "\r\n"))["/joints"]
    before_ns, wall_ns = time.monotonic_ns(), time.time_ns() - 10**9
    callback(joint_state(wall_ns, [7, 8, 9], b=2, wheel=0, a=1))
    after_ns = time.monotonic_ns()
    callback(joint_state(wheel=5))
    callback(joint_state(a=3, b=4))
    assert rows(tap, 2) == [[1, 2], [3, 4]]
    stamped, unstamped = tap.readings()
    assert (*stamped.velocity, stamped.effort, stamped.stamp.device_ns) == (9, 7, None, wall_ns)
    assert abs(stamped.stamp.station_ns + 10**9 - before_ns) <= after_ns - before_ns
    assert unstamped.stamp.station_ns > after_ns


def test_stamps_from_another_clock_are_refused_unless_arrival_is_chosen(tap, bridge, caplog):
    refusing = bridge(FILE)["/joints"]
    for _ in range(3):
        refusing(joint_state(12 * 10**9, a=1, b=1))
    assert caplog.text.count("stamp: arrival") == 1
    bridge(FILE + "  stamp: arrival\n")["/joints"](joint_state(12 * 10**9, a=2, b=2))
    assert rows(tap, 1) == [[2, 2]]


@pytest.fixture
def aloha(bridge):
    """The callbacks of the left arm's and the left gripper's commands."""
    callbacks = bridge((INTEGRATIONS / "examples/aloha.yaml").read_text())
    return [callbacks[f"/puppet_left/commands/joint_{kind}"] for kind in ("group", "single")]


def test_alohas_arm_and_gripper_commands_are_one_row_a_turn(tap, aloha, caplog, monkeypatch):
    monkeypatch.setattr(rigd_ros, "GATHER_S", 600)
    group, single = aloha
    for turn in (1.0, 2.0, 3.0, 4.0):
        group(Message(name="arm", cmd=[turn] * 6))
        if turn != 3:
            single(Message(name="gripper", cmd=-turn))
    assert [row[-2:] for row in rows(tap, 4)] == [[1, -1], [2, -2], [3, -2], [4, -4]]
    group(Message(name="all", cmd=[9.0] * 8))
    assert "8 positions for 6 names" in caplog.text


def test_a_command_for_some_joints_goes_out_by_itself_and_the_rest_stand(tap, aloha, monkeypatch):
    monkeypatch.setattr(rigd_ros, "MAX_HOLD_NS", 0)
    group, single = aloha
    group(Message(name="arm", cmd=[1.0] * 6))
    single(Message(name="gripper", cmd=2.0))
    rows(tap, 1)
    single(Message(name="waist", cmd=3.0))
    sent_ns = time.monotonic_ns()
    assert rows(tap, 2) == [[1, 1, 1, 1, 1, 1, 2], [3, 1, 1, 1, 1, 1, 2]]
    assert tap.readings()[1].stamp.station_ns <= sent_ns


def test_a_dead_arm_is_not_kept_alive_by_its_grippers_messages(tap, bridge, caplog, monkeypatch):
    clock = Message(now_ns=time.monotonic_ns() - 2 * 10**9, time_ns=time.time_ns)
    clock.monotonic_ns = lambda: clock.now_ns
    monkeypatch.setattr(rigd_ros, "time", clock)
    monkeypatch.setattr(rigd_ros, "GATHER_S", 600)
    callback = bridge(FILE)["/joints"]
    for positions in [{"a": 0}, *({"b": turn} for turn in range(1, 7)), {"a": 7}]:
        clock.now_ns += 200_000_000
        callback(joint_state(**positions))
    assert rows(tap, 3) == [[0, 1], [0, 2], [7, 6]]
    assert "while a gets no messages" in caplog.text


def test_arrays_and_trajectories(tap, bridge):
    callback = bridge(FILE)["/joints"]
    callback(Message(data=[1.0, 2.0]))
    callback(Message(header=None, joint_names=["b", "a"], points=[]))
    callback(Message(header=None, joint_names=["b", "a"], points=[Message(positions=[4, 3])]))
    assert rows(tap, 2) == [[1, 2], [3, 4]]


def test_a_joint_that_never_comes_is_named(bridge, caplog):
    callback = bridge(FILE)["/joints"]
    for _ in range(rigd_ros.PATIENCE_MESSAGES):
        callback(joint_state(a=1, B=2))
    assert "no message has had b" in caplog.text


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("", "must map"),
        ("a: [", "Cannot read"),
        (FILE + FILE, "line 6 repeats `arm_state`"),
        (FILE.replace("[a, b]", "[a, a]"), "a different name"),
        (FILE + "  grippers: {c: {open: 1, closed: 0}}\n", "'c' is not in the names"),
        ("a: 1", "expected a mapping"),
        (FILE.replace("names", "nmes"), "Use names"),
        (FILE.replace("  role: state\n", ""), "`role` is missing"),
        (FILE.replace("[a, b]", "[1, 2]"), "quotes"),
        (FILE.replace("[{topic: /joints}]", "/joints"), "must be a list"),
        (FILE.replace("/joints", "/joints, type: my_msgs/Arm"), "source your workspace"),
        (FILE.replace("role: state", "role: puppet"), "leader, command, state"),
        (FILE.replace("/joints", "/left joints"), "not a topic's name"),
        (FILE + "  stamp: now\n", "header or arrival"),
    ],
)
def test_a_mistake_in_the_file_names_the_file_and_the_fix(bridge, text, fix):
    with pytest.raises(rigd_ros.BridgeError, match=fix) as error:
        bridge(text)
    assert "bridge.yaml" in str(error.value)
