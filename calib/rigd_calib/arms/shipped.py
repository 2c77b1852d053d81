"""The kinematics of common arms, from their makers' published dimensions."""

import os
import re
from collections.abc import Sequence
from math import pi, radians
from pathlib import Path

from rigd_calib.errors import CalibError
from rigd_calib.geometry import from_rpy
from rigd_calib.model import Joint, Kinematics

NO_MODEL = "none"
_X, _Y, _Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)
_LEVEL = (0, 0, 0)
_LEFT, _RIGHT = (-pi / 2, 0, 0), (pi / 2, 0, 0)  # Quarter turns about x.
_Vector = tuple[float, float, float]
_Row = tuple[str, _Vector, _Vector, _Vector]  # Name, shift, roll-pitch-yaw, axis.


def _universal_robot(
    d1: float, a2: float, a3: float, d4: float, d5: float, d6: float
) -> list[_Row]:
    """A UR's joints from its Denavit-Hartenberg lengths, in the controller's base frame."""
    return [
        ("shoulder_pan", (0, 0, d1), _LEVEL, _Z),
        ("shoulder_lift", (0, 0, 0), (pi / 2, 0, 0), _Z),
        ("elbow", (-a2, 0, 0), _LEVEL, _Z),
        ("wrist_1", (-a3, 0, d4), _LEVEL, _Z),
        ("wrist_2", (0, -d5, 0), (pi / 2, 0, 0), _Z),
        ("wrist_3", (0, d6, 0), (-pi / 2, 0, 0), _Z),
    ]


def _interbotix(
    base: float, shoulder: float, crank: float, upper: float, fore: float, roll: float, hand: float
) -> list[_Row]:
    """The joints of a six-joint ViperX or WidowX, from its links' lengths."""
    return [
        ("waist", (0, 0, base), _LEVEL, _Z),
        ("shoulder", (0, 0, shoulder), _LEVEL, _Y),
        ("elbow", (crank, 0, upper), _LEVEL, _Y),
        ("forearm_roll", (fore, 0, 0), _LEVEL, _X),
        ("wrist_angle", (roll, 0, 0), _LEVEL, _Y),
        ("wrist_rotate", (hand, 0, 0), _LEVEL, _X),
    ]


def _numbered(*origins: tuple[_Vector, _Vector]) -> list[_Row]:
    """Joints from joint1 up that each turn about z, from their shifts and roll-pitch-yaws."""
    return [(f"joint{n}", shift, rpy, _Z) for n, (shift, rpy) in enumerate(origins, start=1)]


_FRANKA = _numbered(
    ((0, 0, 0.333), _LEVEL),
    ((0, 0, 0), _LEFT),
    ((0, -0.316, 0), _RIGHT),
    ((0.0825, 0, 0), _RIGHT),
    ((-0.0825, 0.384, 0), _LEFT),
    ((0, 0, 0), _RIGHT),
    ((0.088, -0.107, 0), _RIGHT),
)
_XARM_SHOULDER = ((0, 0, 0.267), _LEVEL), ((0, 0, 0), _LEFT)
_XARM_ELBOW = (0.0535, -0.2845, 0), _LEVEL
_XARM_HAND = (0.076, 0.097, 0), _LEFT

# Each ends in the frame of its last joint.
SHIPPED: dict[str, Sequence[_Row]] = {
    "so100": [
        ("shoulder_pan", (0, -0.0452, 0.0165), (pi / 2, 0, 0), _Y),
        ("shoulder_lift", (0, 0.1025, 0.0306), (-1.8, 0, 0), _X),
        ("elbow_flex", (0, 0.11257, 0.028), (pi / 2, 0, 0), _X),
        ("wrist_flex", (0, 0.0052, 0.1349), (-1, 0, 0), _X),
        ("wrist_roll", (0, -0.0601, 0), (0, pi / 2, 0), _Y),
    ],
    "so101": [
        ("shoulder_pan", (0.0388353, 0, 0.0624), (pi, 0, -pi), _Z),
        ("shoulder_lift", (-0.0303992, -0.0182778, -0.0542), (-pi / 2, -pi / 2, 0), _Z),
        ("elbow_flex", (-0.11257, -0.028, 0), (0, 0, pi / 2), _Z),
        ("wrist_flex", (-0.1349, 0.0052, 0), (0, 0, -pi / 2), _Z),
        ("wrist_roll", (0, -0.0611, 0.0181), (pi / 2, 0.0486795, pi), _Z),
    ],
    "koch": [
        ("shoulder_pan", (0, -0.012, 0.0409), _LEVEL, (0, 0, -1)),
        ("shoulder_lift", (0, 0, 0.0154), _LEVEL, _X),
        ("elbow_flex", (0, 0.0148, 0.1083), _LEVEL, (-1, 0, 0)),
        ("wrist_flex", (0, 0.10048, 0.0027), _LEVEL, _X),
        ("wrist_roll", (-0.00125, 0.045, 0), _LEVEL, (0, -1, 0)),
    ],
    "viperx300s": _interbotix(0.079, 0.04805, 0.05955, 0.3, 0.2, 0.1, 0.069744),
    "widowx250s": _interbotix(0.072, 0.03865, 0.04975, 0.25, 0.175, 0.075, 0.065),
    "widowxai": [
        ("joint_0", (0, 0, 0.05725), _LEVEL, _Z),
        ("joint_1", (0.02, 0, 0.04625), _LEVEL, _Y),
        ("joint_2", (-0.264, 0, 0), _LEVEL, (0, -1, 0)),
        ("joint_3", (0.245, 0, 0.06), _LEVEL, (0, -1, 0)),
        ("joint_4", (0.06775, 0, 0.0455), _LEVEL, (0, 0, -1)),
        ("joint_5", (0.02895, 0, -0.0455), _LEVEL, _X),
    ],
    "yam": [
        ("joint1", (0, 0, 0.068), _LEVEL, _Z),
        ("joint2", (0.02, 0, 0.0455), _LEVEL, _Y),
        ("joint3", (-0.264, 0, 0), _LEVEL, (0, -1, 0)),
        ("joint4", (0.245, 0, 0.06), _LEVEL, (0, -1, 0)),
        ("joint5", (0.074, 0, 0), _LEVEL, (0, 0, -1)),
        ("joint6", (0.0356, 0, 0), _LEVEL, _X),
    ],
    # With the zeros of today's firmware. Older firmware's second and third are 2 degrees off.
    "piper": _numbered(
        ((0, 0, 0.123), _LEVEL),
        ((0, 0, 0), (pi / 2, radians(-7.78), pi)),
        ((0.28503, 0, 0), (0, 0, radians(-102.78))),
        ((-0.02198, -0.25075, 0), _RIGHT),
        ((0, 0, 0), _LEFT),
        ((0, -0.091, 0), _RIGHT),
    ),
    "panda": _FRANKA,
    "fr3": _FRANKA,
    "xarm5": _numbered(*_XARM_SHOULDER, _XARM_ELBOW, ((0.0775, 0.3425, 0), _LEVEL), _XARM_HAND),
    "xarm6": _numbered(
        *_XARM_SHOULDER, _XARM_ELBOW, ((0.0775, 0.3425, 0), _LEFT), ((0, 0, 0), _RIGHT), _XARM_HAND
    ),
    "xarm7": _numbered(
        *_XARM_SHOULDER,
        ((0, -0.293, 0), _RIGHT),
        ((0.0525, 0, 0), _RIGHT),
        ((0.0775, -0.3425, 0), _RIGHT),
        ((0, 0, 0), _RIGHT),
        _XARM_HAND,
    ),
    "lite6": _numbered(
        ((0, 0, 0.2435), _LEVEL),
        ((0, 0, 0), (pi / 2, -pi / 2, pi)),
        ((0.2002, 0, 0), (-pi, 0, pi / 2)),
        ((0.087, -0.22761, 0), _RIGHT),
        ((0, 0, 0), _RIGHT),
        ((0, 0.0625, 0), _LEFT),
    ),
    "ur3": _universal_robot(0.1519, 0.24365, 0.21325, 0.11235, 0.08535, 0.0819),
    "ur5": _universal_robot(0.089159, 0.425, 0.39225, 0.10915, 0.09465, 0.0823),
    "ur10": _universal_robot(0.1273, 0.612, 0.5723, 0.163941, 0.1157, 0.0922),
    "ur3e": _universal_robot(0.15185, 0.24355, 0.2132, 0.13105, 0.08535, 0.0921),
    "ur5e": _universal_robot(0.1625, 0.425, 0.3922, 0.1333, 0.0997, 0.0996),
    "ur10e": _universal_robot(0.1807, 0.6127, 0.57155, 0.17415, 0.11985, 0.11655),
    "ur16e": _universal_robot(0.1807, 0.4784, 0.36, 0.17415, 0.11985, 0.11655),
    "ur20": _universal_robot(0.2363, 0.862, 0.7287, 0.201, 0.1593, 0.1543),
    "ur30": _universal_robot(0.2363, 0.637, 0.5037, 0.201, 0.1593, 0.1543),
}


def load_model(text: str, folder: Path = Path()) -> Kinematics | None:
    """A model as a user names it: a shipped one, FILE.urdf[:LINK] from `folder`, or "none"."""
    if text.lower() == NO_MODEL:
        return None
    model, _, flange = text.partition(":")
    return load_kinematics(model, flange or None, folder)


def load_kinematics(model: str, flange: str | None = None, folder: Path = Path()) -> Kinematics:
    """A shipped model by its name, or a URDF by its path."""
    name = re.sub(r"[-_ ]", "", model.lower())
    if name in SHIPPED:
        if flange:
            raise CalibError(f"Only a URDF takes a link. Write {name}, without ':{flange}'.")
        joints = [
            Joint.of(name=joint, parent_from_joint=from_rpy(rpy, shift), axis=axis)
            for joint, shift, rpy, axis in SHIPPED[name]
        ]
        return Kinematics(name=name, joints=tuple(joints))
    path = folder / os.path.expanduser(model)  # noqa: PTH111 (Path's raises)
    if not os.path.isfile(path):  # noqa: PTH113 (Path's raises)
        raise CalibError(f"'{model}' is neither a URDF file nor one of: {', '.join(SHIPPED)}.")
    from rigd_calib.arms.urdf import read_urdf

    return read_urdf(path, flange)
