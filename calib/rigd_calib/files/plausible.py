"""Refuses a calibration whose numbers are in the wrong units."""

import math

import numpy as np

from rigd_calib.errors import CalibError
from rigd_calib.model import Calibration, Camera

FARTHEST_M = 4.0  # From a camera or an arm's base to the nearest other.
LONGEST_MOUNT_M = 1.0
SHORTEST_FOCAL = 0.05  # In picture widths. A lens that sees all round has 0.16.
OTHER_SIZE_RATIO = 1.4  # A lens is off centre by far less.
SAME_SCALE = 0.15


def require_plausible(calibration: Calibration) -> None:
    for name, camera in calibration.cameras.items():
        _require_pixels(name, camera)
        mount = camera.flange_from_camera
        if mount and (mount_m := np.linalg.norm(np.array(mount)[:3, 3])) > LONGEST_MOUNT_M:
            raise _not_metres(
                f"Camera '{name}' is {mount_m:.4g} m from its flange", LONGEST_MOUNT_M
            )
    poses = {f"Camera '{n}'": c.world_from_camera for n, c in calibration.fixed_cameras.items()}
    poses |= {f"Arm '{name}'": arm.world_from_base for name, arm in calibration.arms.items()}
    places = np.array(list(poses.values())).reshape(-1, 4, 4)[:, :3, 3]
    for index, what in enumerate(poses if len(poses) > 1 else ()):
        gap_m = np.linalg.norm(np.delete(places, index, axis=0) - places[index], axis=1).min()
        if gap_m > FARTHEST_M:
            raise _not_metres(f"{what} is {gap_m:.4g} m from the nearest other", FARTHEST_M)


def _require_pixels(name: str, camera: Camera) -> None:
    """Those of its own pictures. A crop also moves the centre, but seldom alike along both axes."""
    matrix, (width, height) = np.array(camera.matrix), camera.size
    if (focal := min(matrix[0, 0], matrix[1, 1])) < SHORTEST_FOCAL * width:
        raise CalibError(
            f"Camera '{name}' has a focal length of {focal:g} for pictures {width} pixels wide. "
            "Write its matrix in pixels, and not in millimetres or in widths."
        )
    across, down = 2 * matrix[:2, 2] / camera.size
    is_scaled = math.isclose(across, down, rel_tol=SAME_SCALE)
    if is_scaled and not 1 / OTHER_SIZE_RATIO < across < OTHER_SIZE_RATIO:
        raise CalibError(
            f"Camera '{name}' has its centre at {matrix[0, 2]:.0f}, {matrix[1, 2]:.0f}, so its "
            f"matrix is not for pictures of {width}x{height}. Give the size that it was measured "
            "on, or scale the matrix with the size."
        )


def _not_metres(finding: str, limit_m: float) -> CalibError:
    return CalibError(
        f"{finding}, and the limit is {limit_m:g} m. The file is probably in millimetres or "
        "centimetres. Write its translations in metres."
    )
