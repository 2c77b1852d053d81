"""Usage: FOLDER ROBOT=TYPE... Compares exports with what the installed LeRobot would record.

Its robots are made with their default settings, and never connected.
"""

import json
import sys
from importlib.metadata import version
from pathlib import Path

import lerobot.robots
import numpy as np
import pyarrow.parquet as pq
from export import truth
from lerobot.motors import MotorCalibration

folder = Path(sys.argv[1])

for name, kind in (each.split("=") for each in sys.argv[2:]):
    __import__(f"lerobot.robots.{kind}")
    choices = lerobot.robots.RobotConfig.get_known_choices()
    config = choices[kind.replace("so_", "so101_")](port="none", calibration_dir=folder / "none")
    robot = lerobot.robots.make_robot_from_config(config)
    motors = list(robot.bus.motors.items())
    robot.bus.calibration = {
        joint: MotorCalibration(motor.id, 0, 0, *ends)
        for (joint, motor), ends in zip(motors, truth.SO_RANGES, strict=True)
    }
    info = json.loads((folder / name / "meta/info.json").read_text())
    assert info["robot_type"] == robot.name.replace("so101_", "so_")
    found = pq.read_table(min((folder / name).glob("data/*/*.parquet"))).to_pydict()
    time_s = (np.array(found["capture.time_ns"]) - truth.START_NS) / 1e9
    for key, role, names in (
        ("observation.state", "state", robot.observation_features),
        ("action", "command", robot.action_features),
    ):
        assert info["features"][key]["names"] == list(names)
        for values, counts in zip(found[key], truth.so_counts(role, time_s), strict=True):
            read = robot.bus._normalize(dict(zip(robot.bus.ids, counts, strict=True)))
            np.testing.assert_allclose(values, list(read.values()), atol=0.01)
    print(f"LeRobot {version('lerobot')} records {robot.name} with the same names and values.")
