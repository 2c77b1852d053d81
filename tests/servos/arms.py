"""Arms to put on a chain, with invented calibrations."""

import json

from tests.servos.chain import Chain, Dxl, Sts

NAMES = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")


def entries(offsets, gripper):
    ranges = [(800, 3300), (850, 3200), (900, 3100), (800, 3100), (0, 4095), gripper]
    return {
        name: {"id": i, "drive_mode": 0, "homing_offset": offset, "range_min": lo, "range_max": hi}
        for i, (name, offset, (lo, hi)) in enumerate(zip(NAMES, offsets, ranges, strict=True), 1)
    }


LEADER = entries((-120, 1900, -1850, 300, 860, 700), gripper=(2000, 3200))
FOLLOWER = entries((1500, -1700, 40, -900, 100, 990), gripper=(1900, 3400))
OLD_FILE = {
    "homing_offset": [-2000, 3000, -2100],
    "drive_mode": [0, 1, 0],
    "start_pos": [2010, 2990, 2050],
    "end_pos": [3024, -1976, 3124],
    "calib_mode": ["DEGREE", "DEGREE", "LINEAR"],
    "motor_names": ["pan", "lift", "gripper"],
}


def calibrated(driver, calibration):
    """A chain that holds the calibration, with every joint in the middle of its range."""
    kind, sign = (Sts, 1) if driver == "feetech" else (Dxl, -1)
    servos = []
    for entry in calibration.values():
        limits, offset = (entry["range_min"], entry["range_max"]), entry["homing_offset"]
        servos.append(kind(entry["id"], sum(limits) // 2 + sign * offset, offset, limits))
    return Chain(servos)


def save(calibration, path):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(calibration, indent=4))
    return path
