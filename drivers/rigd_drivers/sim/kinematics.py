"""The simulated arm's geometry, read from its URDF, and rigid motions. Metres and radians."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Vector = Sequence[float] | Array

URDF = Path(__file__).with_name("arm.urdf")


class Joint(NamedTuple):
    name: str
    origin: tuple[float, ...]
    axis: tuple[float, ...]
    limits: tuple[float, float]
    zero: float = 0  # Its angle when its encoder reads zero.


def _read_joint(element: ElementTree.Element) -> Joint:
    tags = {child.tag: child.attrib for child in element}
    origin, axis = (tuple(map(float, tags[tag]["xyz"].split())) for tag in ("origin", "axis"))
    limits = (float(tags["limit"]["lower"]), float(tags["limit"]["upper"]))
    return Joint(element.attrib["name"], origin, axis, limits)


JOINTS = tuple(map(_read_joint, ElementTree.parse(URDF).findall("joint")))
SHOULDER_HEIGHT_M = JOINTS[0].origin[2] + JOINTS[1].origin[2]
LINK_M = JOINTS[2].origin[0]  # The upper arm and the forearm are equally long.
HAND_M = JOINTS[5].origin[0]
FINGER_M = 0.07
GRIPPER_OPEN_M = 0.07


def pose(position: Vector, rotation_vector: Vector = (0, 0, 0)) -> Array:
    """The 4x4 matrix that turns, and then moves."""
    angle = math.hypot(*rotation_vector)
    x, y, z = (float(part) / (angle or 1) for part in rotation_vector)
    c, s = math.cos(angle), math.sin(angle)
    k = 1 - c
    return np.array(
        [
            [c + x * x * k, x * y * k - z * s, x * z * k + y * s, position[0]],
            [x * y * k + z * s, c + y * y * k, y * z * k - x * s, position[1]],
            [x * z * k - y * s, y * z * k + x * s, c + z * z * k, position[2]],
            [0, 0, 0, 1],
        ]
    )


def direction(azimuth: float, elevation: float) -> Array:
    level = math.cos(elevation)
    return np.array([level * math.cos(azimuth), level * math.sin(azimuth), math.sin(elevation)])


def link_poses(
    world_from_base: Array, angles: Array, joints: Sequence[Joint] = JOINTS
) -> list[Array]:
    """The pose of the link after each joint. The last is the flange."""
    poses = [world_from_base]
    for joint, angle in zip(joints, angles[: len(joints)].tolist(), strict=True):
        turn = [part * (angle + joint.zero) for part in joint.axis]
        poses.append(poses[-1] @ pose(joint.origin, turn))
    return poses[1:]


def reach(target: Array, pointing: Array, distance_m: float, roll: float) -> list[float]:
    """The angles that point the tool at a target in the base's frame, from a wrist this far off."""
    x, y, z = target - distance_m * pointing
    waist = math.atan2(y, x)
    out_m, up_m = math.hypot(x, y), z - SHOULDER_HEIGHT_M
    half_bend = math.acos(min(math.hypot(out_m, up_m) / (2 * LINK_M), 0.98))
    shoulder, elbow = -math.atan2(up_m, out_m) - half_bend, 2 * half_bend
    ahead, left, up = pose((0, 0, 0), (0, 0, -waist))[:3, :3] @ pointing
    return [
        waist,
        shoulder,
        elbow,
        math.atan2(-up, ahead) - shoulder - elbow,
        math.asin(left),
        roll,
    ]
