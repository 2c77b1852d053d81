"""Sends goals to the follower and switches its torque. No other code moves an arm."""

import numpy as np

from rigd.teleop.safety import Angles
from rigd_drivers.servos import feetech
from rigd_drivers.servos.arm import ServoArm
from rigd_drivers.units import COUNTS_PER_TURN

TOP_ACCELERATION = 254


def engage(arm: ServoArm, goal: Angles) -> None:
    """Switch the torque on, without a leap to whatever goal the servos had before."""
    bus, ids = arm.bus, arm.calibration.ids
    if bus.family is feetech.FEETECH:
        bus.send(feetech.ACCELERATION, dict.fromkeys(ids, TOP_ACCELERATION))
    # Nothing confirms a goal, so it goes both before the torque and straight after it.
    move(arm, goal)
    bus.send(bus.family.torque, dict.fromkeys(ids, 1))
    move(arm, goal)
    bus.store(bus.family.torque, dict.fromkeys(ids, 1))


def move(arm: ServoArm, goal: Angles) -> Angles:
    """Sends a goal, and returns it as rounded to counts. It switches a Feetech's torque on."""
    joints = arm.calibration.joints
    counts = [joint.counts(angle) for joint, angle in zip(joints, goal.tolist(), strict=True)]
    # A Dynamixel's goal lacks the whole turns that its position lacks. A Feetech's has none.
    turns = [0] * len(joints) if arm.bus.family is feetech.FEETECH else arm.turns
    rows = zip(arm.calibration.ids, counts, turns, strict=True)
    arm.bus.send(arm.bus.family.goal, {i: c - turn * COUNTS_PER_TURN for i, c, turn in rows})
    return np.array([joint.radians(c) for joint, c in zip(joints, counts, strict=True)])


def release(arm: ServoArm) -> None:
    arm.bus.store(arm.bus.family.torque, dict.fromkeys(arm.calibration.ids, 0))
