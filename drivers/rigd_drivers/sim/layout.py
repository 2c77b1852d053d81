"""Where the simulated bases and cameras are. The origin is mid-table, and z is up."""

import functools
import math

import numpy as np

from rigd_drivers.sim.kinematics import Array, direction, pose
from rigd_drivers.sim.settings import Side, SimCamera, View

BOARD_SPEC = "7x5:40:30:4X4_50"
BASES: dict[Side, tuple[float, float, float]] = {
    "centre": (-0.34, 0, 0),
    "left": (-0.32, 0.2, 0),
    "right": (-0.32, -0.2, 0),
}
LEADER_FROM_FOLLOWER = (0.02, -0.2, 0)

# Azimuth and elevation in degrees as seen from the point looked at, and that point.
FIXED_VIEWS: dict[View, tuple[float, float, tuple[float, float, float]]] = {
    "top": (0, 70, (-0.03, 0, 0.06)),
    "front": (28, 47, (-0.02, 0, 0.08)),
    "side": (-55, 50, (-0.02, 0, 0.07)),
    "away": (180, 65, (0.55, 0, 0)),
}
FIXED_DISTANCE_M = 0.7
FIXED_FOCAL_WIDTHS = 1.1
WRIST_FOCAL_WIDTHS = 0.75
WRIST_POSITION = (-0.04, 0, 0.055)
WRIST_TILT = math.radians(15)  # Towards the fingers.


def world_from_base(side: Side) -> Array:
    return pose(BASES[side])


@functools.cache
def mount_from_camera(view: View) -> Array:
    """A camera's pose as built, on the flange for a wrist camera and otherwise in the world."""
    if view == "wrist":
        return _looking(np.array(WRIST_POSITION), direction(0, -WRIST_TILT))
    azimuth, elevation, target = FIXED_VIEWS[view]
    back = direction(math.radians(azimuth), math.radians(elevation))
    return _looking(target + FIXED_DISTANCE_M * back, -back)


def camera_matrix(camera: SimCamera) -> Array:
    widths = WRIST_FOCAL_WIDTHS if camera.mount == "wrist" else FIXED_FOCAL_WIDTHS
    focal_px = widths * max(camera.width, camera.height * 4 / 3)
    return np.array(
        [[focal_px, 0, (camera.width - 1) / 2], [0, focal_px, (camera.height - 1) / 2], [0, 0, 1]]
    )


def _looking(eye: Array, forward: Array) -> Array:
    """An upright camera, with OpenCV's axes."""
    right = np.cross(forward, (0, 0, 1))
    right /= np.linalg.norm(right)
    matrix = pose(eye)
    matrix[:3, :3] = np.column_stack([right, np.cross(forward, right), forward])
    return matrix
