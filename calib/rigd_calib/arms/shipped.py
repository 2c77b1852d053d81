"""The kinematics of common arms, from their makers' published dimensions."""

import os
from collections.abc import Sequence
from math import pi
from pathlib import Path

from rigd_calib.errors import CalibError
from rigd_calib.geometry import from_rpy
from rigd_calib.model import Joint, Kinematics

NO_MODEL = "none"
_X, _Y, _Z = (1, 0, 0), (0, 1, 0), (0, 0, 1)
_LEVEL = (0, 0, 0)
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
    "viperx300s": [
        ("waist", (0, 0, 0.079), _LEVEL, _Z),
        ("shoulder", (0, 0, 0.04805), _LEVEL, _Y),
        ("elbow", (0.05955, 0, 0.3), _LEVEL, _Y),
        ("forearm_roll", (0.2, 0, 0), _LEVEL, _X),
        ("wrist_angle", (0.1, 0, 0), _LEVEL, _Y),
        ("wrist_rotate", (0.069744, 0, 0), _LEVEL, _X),
    ],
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
    name = model.lower().replace("-", "")
    if name in SHIPPED:
        joints = [
            Joint.of(name=joint, parent_from_joint=from_rpy(rpy, shift), axis=axis)
            for joint, shift, rpy, axis in SHIPPED[name]
        ]
        return Kinematics(name=name, joints=tuple(joints))
    path = folder / os.path.expanduser(model)  # noqa: PTH111 (Path's raises)
    if not path.is_file():
        raise CalibError(f"'{model}' is neither a URDF file nor one of: {', '.join(SHIPPED)}.")
    from rigd_calib.arms.urdf import read_urdf

    return read_urdf(path, flange)
