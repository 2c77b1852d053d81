"""A lens, through OpenCV's own projections so that a file means the same to everyone."""

from dataclasses import dataclass, replace
from typing import Any, Self

import cv2
import numpy as np

from rigd_calib import Array
from rigd_calib.model import Camera, LensModel

FITTED_TERMS = {"pinhole": 5, "fisheye": 4}
PARAMETERS = 9  # fx, fy, cx, cy, and up to five distortion terms.
NEAREST_M = 1e-3
_NO_MOTION = np.zeros(3)


@dataclass(frozen=True)
class Lens:
    model: LensModel
    size: tuple[int, int]
    values: Array  # fx, fy, cx, cy, then the distortion terms.

    @classmethod
    def of(cls, camera: Camera) -> Self:
        (fx, _, cx), (_, fy, cy), _ = camera.matrix
        padding = [0] * (FITTED_TERMS[camera.model] - len(camera.distortion))
        values = np.array([fx, fy, cx, cy, *camera.distortion, *padding])
        return cls(camera.model, camera.size, values)

    @classmethod
    def ideal(cls, model: LensModel, size: tuple[int, int], focal_px: float) -> Self:
        centre = (np.array(size) - 1) / 2
        return cls(model, size, np.array([focal_px, focal_px, *centre, *[0] * FITTED_TERMS[model]]))

    @property
    def matrix(self) -> Array:
        fx, fy, cx, cy = self.values[:4]
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    def fields(self) -> dict[str, Any]:
        """The lens as the fields of a `Camera`."""
        return {
            "model": self.model,
            "size": self.size,
            "matrix": self.matrix,
            "distortion": self.values[4:],
        }

    def stepped(self, zoom: float, step: Array) -> Self:
        values = self.values.copy()
        count = 4 + FITTED_TERMS[self.model]
        values[:count] += step[:count]
        values[:2] *= 1 + zoom
        return replace(self, values=values)

    def project(self, points: Array) -> tuple[Array, Array, Array]:
        """Pixels, and their derivatives by the points and by the lens's parameters."""
        flat = points.reshape(-1, 1, 3).copy()
        flat[..., 2] = np.maximum(flat[..., 2], NEAREST_M)
        arguments = (flat, _NO_MOTION, _NO_MOTION, self.matrix, self.values[4:])
        if self.model == "fisheye":
            pixels, jacobian = cv2.fisheye.projectPoints(*arguments)
            by_point, by_lens = jacobian[:, 11:14], np.pad(jacobian[:, :8], ((0, 0), (0, 1)))
        else:
            pixels, jacobian = cv2.projectPoints(*arguments)
            by_point, by_lens = jacobian[:, 3:6], jacobian[:, 6 : 6 + PARAMETERS]
        shape = (*points.shape[:-1], 2)
        return pixels.reshape(shape), by_point.reshape(*shape, 3), by_lens.reshape(*shape, -1)

    def locate(self, points: Array, pixels: Array) -> Array:
        """`camera_from_board` from one view of a flat board, as a rotation vector and a shift."""
        undistort = cv2.fisheye.undistortPoints if self.model == "fisheye" else cv2.undistortPoints
        rays = undistort(pixels.reshape(-1, 1, 2), self.matrix, self.values[4:])
        for method in (cv2.SOLVEPNP_IPPE, cv2.SOLVEPNP_ITERATIVE):
            found, turn, shift = cv2.solvePnP(points, rays, np.eye(3), np.zeros(4), flags=method)
            if found and np.isfinite([turn, shift]).all():
                return np.append(turn, shift)
        return np.array([0, 0, 0, 0, 0, 1.0])
