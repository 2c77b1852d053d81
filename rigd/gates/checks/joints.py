"""Gates on positions that no sound arm reports."""

import math
from collections.abc import Iterator

import numpy as np

from rigd.gates.gate import Gate
from rigd.gates.gate_input import GateInput
from rigd.gates.motion import Floats, Motion, longest_run
from rigd.gates.verdict import Finding

SUDDEN_RAD_PER_S = 3.0  # A joint may gain this speed between any two rows.
FASTEST_RAD_PER_S = 15.0
NEIGHBOUR_ROWS = (-3, -2, 2, 3)  # Not the next row, which undoes a spike.
SEAM_REACH_S = 0.6  # A camera's seam and the joints' are a latency apart.
AT_LIMIT_RAD = 0.005


def joint_jump(inputs: GateInput) -> Iterator[Finding]:
    for name, motion in inputs.motions.items():
        if not motion.arm_names:
            continue
        excess = _unexplained_steps(motion)
        for seam in inputs.incidents(None, "seam", from_s=-SEAM_REACH_S, to_s=math.inf):
            excess[np.abs(motion.time_s[1:] - inputs.moment_s(seam.time_ns)) < SEAM_REACH_S] = 0
        row, column = np.unravel_index(excess.argmax(), excess.shape)
        jump_rad, joint = float(excess[row, column]), motion.arm_names[column]
        builder = inputs.builder("joint_jump", name).in_unit(motion.unit_of(joint))
        yield builder.at_most(
            math.degrees(jump_rad),
            f"Joint {joint} of the {name} stream jumps{inputs.at(motion.time_s[row + 1])}, "
            f"{motion.amount(joint, jump_rad)} more than it could have moved. Check its encoder, "
            "its cable and whether its angle wraps.",
        )


def joint_limits(inputs: GateInput) -> Iterator[Finding]:
    for name, motion in inputs.motions.items():
        if motion.stream.role == "leader":
            continue  # The operator may well ask for more than the robot has.
        builder, room = inputs.builder("joint_limits", name), _room_to_limits(motion)
        if not room:
            yield builder.unknown(_no_limits(name))
            continue
        joint = min(room, key=lambda each: room[each].min())
        beyond_rad = max(0.0, -float(room[joint].min()))
        yield builder.in_unit(motion.unit_of(joint)).at_most(
            math.degrees(beyond_rad),
            f"Joint {joint} of the {name} stream is {motion.amount(joint, beyond_rad)} beyond its "
            f"limit{inputs.at(motion.time_s[room[joint].argmin()])}. Calibrate the arm again.",
        )


def saturation(inputs: GateInput) -> Iterator[Finding]:
    """Judges how long a joint is at its limit while the arm works. It may rest against a stop."""
    for motion in inputs.robot:
        name, room = motion.stream.name, _room_to_limits(motion)
        builder = inputs.builder("saturation", name)
        if not room:
            yield builder.unknown(_no_limits(name))
            continue
        working = motion.moving(motion.time_s, grippers=False)
        worked_s = np.cumsum(np.diff(motion.time_s, prepend=motion.time_s[0]) * working)
        length_s, joint = max(
            (longest_run(worked_s, left < AT_LIMIT_RAD)[0], joint) for joint, left in room.items()
        )
        yield builder.at_most(
            length_s,
            f"Joint {joint} of the {name} stream stays at its limit through {length_s:.1f} s of "
            "motion. Move the work within the arm's reach, or calibrate its range again.",
        )


def _unexplained_steps(motion: Motion) -> Floats:
    """By how much each step exceeds what the motion around it accounts for."""
    steps = np.abs(np.diff(motion.joints, axis=0))
    apart_s = np.diff(motion.time_s)
    apart_s = np.maximum(apart_s, np.median(apart_s))[:, None]  # Rows may arrive in bursts.
    reach = max(NEIGHBOUR_ROWS)
    speed = np.pad(steps / apart_s, ((reach, reach), (0, 0)))
    around = np.maximum.reduce([speed[reach + row :][: len(steps)] for row in NEIGHBOUR_ROWS])
    possible = np.minimum(2 * around + SUDDEN_RAD_PER_S, FASTEST_RAD_PER_S) * apart_s
    return np.asarray(np.maximum(steps - possible, 0))


def _room_to_limits(motion: Motion) -> dict[str, Floats]:
    """How far each joint that declares limits is from the nearer one. Negative is beyond it."""
    room = {}
    for index, joint in enumerate(motion.stream.names):
        if joint in motion.stream.limits and motion.is_joint[index]:
            low, high = np.sort(motion.stream.limits[joint]) / motion.scale[index]
            position = motion.position[:, index]
            room[joint] = np.minimum(position - low, high - position)
    return room


def _no_limits(name: str) -> str:
    return f"The {name} stream declares no joint limits."


JOINT_JUMP = Gate("joint_jump", joint_jump, 10, "deg", live=True, rank=300)
JOINT_LIMITS = Gate("joint_limits", joint_limits, 3, "deg", webcam_limit=5, live=True, rank=380)
SATURATION = Gate("saturation", saturation, 5, "s", effect="flag", rank=500)
