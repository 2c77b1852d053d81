import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from rigd.teleop.arm_connection import ArmConnection
from rigd.teleop.guided_calibration import ArmToCalibrate, calibrate_pair
from rigd.teleop.pair_checks import load_calibration
from tests.servos.emulator import Emulator
from tests.servos.simulated import bus_on
from tests.teleop.hands import Body, Operator

LEROBOT = Path(__file__).resolve().parents[3] / ".lanes/lerobot/bin/python"
KOCH_MODELS = (1060, 1060, 1200, 1200, 1200, 1200)
READ_FOLLOWER = """
import json, sys
from pathlib import Path
from lerobot.motors.motors_bus import SerialMotorsBus
from lerobot.robots import make_robot_from_config
from lerobot.robots.koch_follower import KochFollowerConfig
from lerobot.robots.so_follower import SO101FollowerConfig

SerialMotorsBus.default_timeout = 5000
kind = SO101FollowerConfig if sys.argv[1] == "feetech" else KochFollowerConfig
folder = Path(sys.argv[2])
config = kind(port=str(folder / "port"), id="follower", calibration_dir=folder, use_degrees=True)
robot = make_robot_from_config(config)
robot.connect(calibrate=False)
print(json.dumps([robot.is_calibrated, list(robot.get_observation().values())]))
robot.disconnect()
"""


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(("driver", "mirrored"), [("feetech", ()), ("dynamixel", ("gripper",))])
def test_lerobot_reads_an_arm_that_rigd_calibrated(driver, mirrored, tmp_path):
    follower = Body(driver, 1, mirrored)
    for servo, model in zip(follower.chain.servos, KOCH_MODELS, strict=True):
        servo.blocked = True
        if driver == "dynamixel":
            servo.put(0, 2, model)
    operator = Operator(follower, Body(driver, 2))
    arms = [
        ArmToCalibrate(s, bus_on(b.chain), tmp_path / f"{s}.json")
        for s, b in operator.bodies.items()
    ]
    calibrate_pair(*arms, operator)
    follower.pose(np.array([300, -200, 100, 250, -150, 200]))

    with Emulator(follower.chain, tmp_path / "port"):
        output = subprocess.check_output(
            [LEROBOT, "-c", READ_FOLLOWER, driver, tmp_path],
            env={**os.environ, "HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)},
            stdin=subprocess.DEVNULL,
        )
    is_calibrated, theirs = json.loads(output.splitlines()[-1])

    # It must also still be an arm that rigd drives, now that LeRobot has configured it.
    calibration = load_calibration(tmp_path / "follower.json", driver)
    arm = ArmConnection("follower", calibration, lambda: bus_on(follower.chain), print).open()
    *joints, grip = arm.poll().position
    gripper = arm.describe("main", "state", 100).grippers["gripper"]
    share = (grip - gripper.closed) / (gripper.open - gripper.closed)
    print(theirs)
    assert is_calibrated
    assert theirs == pytest.approx([*np.degrees(joints) * 4096 / 4095, 100 * share], abs=1e-6)
