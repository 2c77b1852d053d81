import contextlib
import math
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.servos.arms import FOLLOWER, LEADER, NAMES, calibrated, save
from tests.servos.emulator import Emulator
from tests.tap.rig import listening, private_endpoint, publishing, running

LEROBOT = Path(__file__).resolve().parents[3] / ".lanes/lerobot/bin"
START_S = 900
ROLES = ("leader", "command", "state")
SWING_COUNTS = 400
# `lerobot-teleoperate`, with more patience for emulated servos on a busy machine.
TELEOPERATE = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
from lerobot.motors.motors_bus import SerialMotorsBus
from lerobot.scripts.lerobot_teleoperate import main
SerialMotorsBus.default_timeout = 5000
main()
"""

pytestmark = pytest.mark.timeout(2 * START_S)


@contextlib.contextmanager
def arm_pair(folder, side=""):
    """A follower, and a leader whose first joint a hand swings."""
    leader = calibrated("feetech", LEADER)
    middle = leader.servos[0].shaft
    leader.servos[0].motion = lambda time_s: middle + SWING_COUNTS * math.sin(3 * time_s)
    save(LEADER, folder / f"leader{side}.json")
    save(FOLLOWER, folder / f"follower{side}.json")
    with (
        Emulator(leader, folder / f"leader_port{side}"),
        Emulator(calibrated("feetech", FOLLOWER), folder / f"follower_port{side}") as follower,
    ):
        yield follower


def teleoperate(folder, flags, last_stream):
    """Gives all that the tap heard in 200 turns of the loop."""
    command = [LEROBOT / "python", "-c", TELEOPERATE, "--robot.type=rigd", "--teleop.type=rigd"]
    command += [f"--{part}.calibration_dir={folder}" for part in ("robot", "teleop")]
    command += ["--robot.id=follower", "--teleop.inner.id=leader", *flags]
    env = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(folder)}
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with (
        private_endpoint() as endpoint,
        listening(endpoint) as tap,
        running(command, endpoint, env, **quiet) as loop,
    ):
        tap.until(lambda: loop.poll() is not None or len(tap.readings(last_stream)) > 200, START_S)
        loop.send_signal(signal.SIGINT)
        assert loop.wait(START_S) == 0
    assert not tap.troubles()
    return tap


def test_an_so101_pair_with_a_clamp(tmp_path):
    flags = [
        "--robot.inner.type=so101_follower",
        f"--robot.inner.port={tmp_path}/follower_port",
        "--robot.inner.max_relative_target=1.0",
        "--teleop.inner.type=so101_leader",
        f"--teleop.inner.port={tmp_path}/leader_port",
    ]
    with arm_pair(tmp_path) as follower:
        tap = teleoperate(tmp_path, flags, "main_command")
    streams = {stream.role: stream for stream in tap.descriptions()}
    assert {stream.name for stream in streams.values()} == {f"main_{role}" for role in ROLES}
    for stream in streams.values():
        assert (stream.names, stream.units) == (NAMES, ("deg",) * 5 + ("percent",))
        assert stream.grippers["gripper"].open == 100
    assert streams["command"].loop == {
        "name": "lerobot",
        "version": "0.7.1",
        "max_relative_target": 1.0,
    }
    assert streams["leader"].hardware.settings != streams["state"].hardware.settings

    pan = {role: np.array([r.values[0] for r in tap.readings(f"main_{role}")]) for role in ROLES}
    assert np.ptp(pan["leader"]) == pytest.approx(2 * SWING_COUNTS * 360 / 4095, abs=2)
    assert np.abs(pan["leader"][:200] - pan["command"][:200]).max() > 2  # The clamp shows.
    # The oracle: the goals that reached the servo, and when.
    middle = (FOLLOWER["shoulder_pan"]["range_min"] + FOLLOWER["shoulder_pan"]["range_max"]) / 2
    goals = np.array(follower.servos[0].goals)
    sent = pan["command"][:200] * 4095 / 360 + middle
    np.testing.assert_allclose(goals[:200, 1], sent, atol=1)
    stamps_ns = [r.stamp.station_ns for r in tap.readings("main_command")[:200]]
    late_ms = np.median(stamps_ns - goals[:200, 0]) / 1e6
    print(f"200 commands match the servo's goals; median stamp minus receipt: {late_ms:.2f} ms")
    assert abs(late_ms) < 10


def test_two_arms_get_streams_of_their_own(tmp_path):
    flags = ["--robot.inner.type=bi_so_follower", "--teleop.inner.type=bi_so_leader"]
    for side in ("left", "right"):
        flags.append(f"--robot.inner.{side}_arm_config.port={tmp_path}/follower_port_{side}")
        flags.append(f"--teleop.inner.{side}_arm_config.port={tmp_path}/leader_port_{side}")
    with arm_pair(tmp_path, "_left"), arm_pair(tmp_path, "_right"):
        tap = teleoperate(tmp_path, flags, "right_command")
    expected = {(f"{arm}_{role}", arm, NAMES, "deg") for arm in ("left", "right") for role in ROLES}
    assert {(s.name, s.arm, s.names, s.units[0]) for s in tap.descriptions()} == expected


def test_torch_values():
    script = """
        import time, torch, rigd_tap
        pair = rigd_tap.Signal("pair", names=["a", "b"], units="m")
        pair.publish(torch.tensor([[1.0, 2.0]], requires_grad=True))
        pair.publish(torch.tensor([1, 2], dtype=torch.bfloat16))
        pair.publish({"a": torch.tensor(1), "b": torch.tensor([2.0])})
        time.sleep(600)
    """
    with (
        private_endpoint() as endpoint,
        listening(endpoint) as tap,
        publishing(endpoint, script, LEROBOT / "python"),
    ):
        tap.until(lambda: len(tap.readings()) == 3, START_S)
    assert [list(reading.values) for reading in tap.readings()] == [[1, 2]] * 3
