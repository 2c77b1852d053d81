"""The streams of well-known robots, as rigd's drivers and integrations describe them."""

from functools import partial
from pathlib import Path

import numpy as np
import yaml

from rigd_drivers.servos.arm import gripper_of
from rigd_drivers.servos.calibration import MotorEntry, from_entries
from tests.export import truth
from tests.export.crafted import craft, joints

ALOHA = yaml.safe_load((Path(__file__).parents[2] / "integrations/examples/aloha.yaml").read_text())
SERVOS = {
    "so101": ("feetech", "STS3215", ["fraction"] * 6),
    "koch": ("dynamixel", "XL430-W250, XL330-M288", ["fraction"] * 2 + ["A"] * 4),
    "omx": ("dynamixel", "XL430-W250, XL330-M288", ["fraction"] * 3 + ["A"] * 3),
}
USUAL_ARM = [f"main_{role}" for role in truth.LEADS_S]


def servo_arm(robot, arm="main", duration_s=2):
    family, model, effort_units = SERVOS[robot]
    entries = {
        name: MotorEntry(id=i + 1, drive_mode=0, homing_offset=0, range_min=low, range_max=high)
        for i, (name, (low, high)) in enumerate(zip(truth.SO_NAMES, truth.SO_RANGES, strict=True))
    }
    servos = from_entries(entries, family, robot).joints
    settings = {"driver": family, "calibration_format": "lerobot", "effort_units": effort_units}
    described = {
        "names": truth.SO_NAMES,
        "units": ("rad",) * len(servos),
        "limits": {each.name: each.limits for each in servos},
        "grippers": {"gripper": gripper_of(servos[-1])},
        "hardware": {"model": model, "settings": settings},
    }

    def radians(role, time_s):
        counts = truth.so_counts(role, time_s).T
        return np.transpose([each.radians(own) for each, own in zip(servos, counts, strict=True)])

    return [
        joints(role, duration_s, arm, partial(radians, role), **described) for role in truth.LEADS_S
    ]


def aloha_arms(duration_s=2):
    """Each joint's range is -1 to 1 rad, and the gripper's is the stock one."""

    def stream(side, role):
        grippers = ALOHA[f"{side}_{role}"]["grippers"]
        low = np.array([-1] * 6 + [grippers["gripper"]["closed"]])
        high = np.array([1] * 6 + [grippers["gripper"]["open"]])
        return joints(
            role,
            duration_s,
            side,
            lambda time_s: low + truth.shares(role, time_s, 7) * (high - low),
            names=ALOHA[f"{side}_{role}"]["names"],
            units=("rad",) * 7,
            grippers=grippers,
        )

    return [stream(side, role) for side in ("left", "right") for role in truth.LEADS_S]


def recorded(store, *streams, lacks=(), **meta):
    """An episode with these streams in place of the usual arm."""
    own = {stream.name for stream, *_ in streams}
    return craft(store, *streams, lacks=[*lacks, *set(USUAL_ARM) - own], **meta)
