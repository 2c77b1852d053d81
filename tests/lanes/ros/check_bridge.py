import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from tests.tap.rig import INTEGRATIONS, PATIENCE_S, listening, private_endpoint, running

HERE = Path(__file__).parent
DEBIAN_PYTHON = "/usr/bin/python3"
BRIDGE = INTEGRATIONS / "rigd_ros.py"
INTERBOTIX = {
    "JointGroupCommand": "string name\nfloat32[] cmd\n",
    "JointSingleCommand": "string name\nfloat32 cmd\n",
}
GENERATE = """
import sys, genpy.generator, genpy.genpy_main
genpy.genpy_main.genmain(["genmsg_py", *sys.argv[1:]], "genmsg_py", genpy.generator.MsgGenerator())
"""
ROS2_FILE = """
arm_state: {role: state, arm: arm, names: [base, elbow], topics: [{topic: /joint_states}]}
arm_command:
  {role: command, arm: arm, names: [base, elbow],
   topics: [{topic: /position_controller/commands, type: std_msgs/msg/Float64MultiArray}]}
"""


def generate_interbotix_messages(folder):
    out = folder / "interbotix_xs_msgs/msg"
    generate = [DEBIAN_PYTHON, "-c", GENERATE, "-p", "interbotix_xs_msgs", "-o", out]
    for name, fields in INTERBOTIX.items():
        (folder / f"{name}.msg").write_text(fields)
        subprocess.run([*generate, folder / f"{name}.msg"], check=True)
    subprocess.run([*generate, "--initpy"], check=True)


def bridged(commands, streams, env):
    """Runs the commands, of which the last is the bridge, and stops that with Ctrl-C."""
    with contextlib.ExitStack() as stack:
        endpoint = stack.enter_context(private_endpoint())
        tap = stack.enter_context(listening(endpoint))
        *_, bridge = [stack.enter_context(running(c, endpoint, env)) for c in commands]
        tap.until(lambda: all(len(tap.readings(s)) > 100 for s in streams) or bridge.poll())
        bridge.send_signal(signal.SIGINT)
        assert bridge.wait(PATIENCE_S) == 0
    assert not tap.troubles()
    assert {stream.name for stream in tap.descriptions()} == set(streams)
    return tap


def assert_stamped_as_in_the_header(readings):
    wall_ahead_ns = time.time_ns() - time.monotonic_ns()
    errors_ns = [r.stamp.station_ns + wall_ahead_ns - r.stamp.device_ns for r in readings]
    print(f"{len(readings)} stamps; median error {np.median(np.abs(errors_ns)) / 1e3:.1f} us")
    assert np.median(np.abs(errors_ns)) < 1e6
    assert min(r.stamp.host_ns - r.stamp.station_ns for r in readings) > 15e6


def test_stock_aloha_under_ros_1(tmp_path):
    generate_interbotix_messages(tmp_path)
    env = {
        "PYTHONPATH": str(tmp_path),
        "ROS_HOME": str(tmp_path),
        "ROS_MASTER_URI": "http://127.0.0.1:11311",
        "ROS_IP": "127.0.0.1",
    }
    commands = [
        [DEBIAN_PYTHON, "/usr/bin/rosmaster", "--core"],
        [DEBIAN_PYTHON, HERE / "aloha_node.py"],
        [DEBIAN_PYTHON, BRIDGE, INTEGRATIONS / "examples/aloha.yaml", "__name:=bridge"],
    ]
    streams = [f"{s}_{role}" for s in ("left", "right") for role in ("leader", "command", "state")]
    tap = bridged(commands, streams, env)
    for reading in tap.readings():
        np.testing.assert_array_equal(reading.values % 1, np.arange(7) / 8)
    states = tap.readings("left_state")
    assert set(np.diff([reading.values[0] for reading in states])) == {1}
    assert all(np.array_equal(reading.effort, -reading.values) for reading in states)
    assert_stamped_as_in_the_header(states)
    command_rows = np.array([reading.values for reading in tap.readings("right_command")])
    turns = np.ptp(command_rows, axis=0).min()
    print(f"{len(command_rows)} command rows in {turns + 1:.0f} turns of the loop")
    assert 40 < turns < len(command_rows) < 1.5 * turns


def test_a_ros2_control_arm_under_ros_2(tmp_path):
    python = os.environ.get("ROS2_PYTHON") or pytest.skip("ROS2_PYTHON is not set")
    (tmp_path / "bridge.yaml").write_text(ROS2_FILE)
    commands = [[python, HERE / "ros2_node.py"], [python, BRIDGE, tmp_path / "bridge.yaml"]]
    tap = bridged(commands, ["arm_state", "arm_command"], {"ROS_HOME": str(tmp_path)})
    assert {tuple(reading.values % 1) for reading in tap.readings()} == {(0, 0.5)}
    assert_stamped_as_in_the_header(tap.readings("arm_state"))
