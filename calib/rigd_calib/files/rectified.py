"""A ROS stereo pair's geometry, which is shared out over its two `camera_info` files."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rigd_calib.geometry import Array, inverse

SAME_PX = 1e-3


@dataclass(frozen=True)
class Rectified:
    """A camera's ideal view. A pair's two look the same way, with the same focal lengths."""

    turn: Array  # R, which takes the camera's points into the view.
    projection: Array  # P. Its last column is zero for a pair's first camera, and for a lone one.

    @property
    def is_second(self) -> bool:
        return bool(self.projection[:, 3].any())

    @property
    def pair_from_camera(self) -> Array:
        pose = np.eye(4)
        pose[:3, :3] = self.turn
        pose[:3, 3] = -np.linalg.solve(self.projection[:, :3], self.projection[:, 3])
        return pose

    def pairs_with(self, second: "Rectified") -> bool:
        """Their centres may differ along the baseline, and nothing else may."""
        differs = np.abs(self.projection - second.projection)[:2, :3] > SAME_PX
        differs[np.abs(second.projection[:2, 3]).argmax(), 2] = False
        return not self.is_second and not differs.any()


def paired_poses(views: Mapping[str, Rectified], warnings: list[str]) -> dict[str, Array]:
    """Each pair's cameras, in the frame of its first."""
    poses = {}
    for name, second in views.items():
        if not second.is_second:
            continue
        firsts = [other for other, view in views.items() if view.pairs_with(second)]
        if len(firsts) == 1:
            poses[firsts[0]] = np.eye(4)
            poses[name] = inverse(views[firsts[0]].pair_from_camera) @ second.pair_from_camera
        else:
            warnings.append(
                f"'{name}' is the second camera of a stereo pair, and gets no pose. Import it with "
                "the file of the first, and with no other that has the same projection matrix."
            )
    return poses
