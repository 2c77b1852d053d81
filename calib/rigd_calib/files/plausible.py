"""Refuses a calibration whose numbers are in the wrong units."""

import numpy as np

from rigd_calib.errors import CalibError
from rigd_calib.model import Calibration

FARTHEST_M = 4.0  # From a camera or an arm's base to the nearest other.
LONGEST_MOUNT_M = 1.0
SHORTEST_FOCAL = 0.05  # In picture widths. A lens that sees all round has 0.16.


def require_plausible(calibration: Calibration) -> None:
    cameras = calibration.cameras
    for name, camera in cameras.items():
        if (focal := min(camera.matrix[0][0], camera.matrix[1][1])) < SHORTEST_FOCAL * camera.size[
            0
        ]:
            raise CalibError(
                f"Camera '{name}' has a focal length of {focal:g} for pictures {camera.size[0]} "
                "pixels wide. Write its matrix in pixels, and not in millimetres or in widths."
            )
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


def _not_metres(finding: str, limit_m: float) -> CalibError:
    return CalibError(
        f"{finding}, and the limit is {limit_m:g} m. The file is probably in millimetres or "
        "centimetres. Write its translations in metres."
    )
