"""Cameras, board poses and views together: what a bundle adjustment adjusts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from rigd_calib import Array
from rigd_calib.board import Board
from rigd_calib.geometry import apply, from_step, inverse, rms, step_jacobian
from rigd_calib.optics.lens import PARAMETERS, Lens
from rigd_calib.optics.views import Views

# A camera's parameters.
POSE = (0, 1, 2, 3, 4, 5)
TIMING = (6, 7, 8)
ZOOM = (9,)
LENS = tuple(range(10, 10 + PARAMETERS))
CAMERA_PARAMETERS = 10 + PARAMETERS
# The board's: three ways to bend and a printer's stretch, then its size.
WARP = (0, 1, 2, 3)
SCALE = (4,)
SHAPE_PARAMETERS = 5

MEDIAN_PER_SIGMA = 1.177  # Of the length of a two-dimensional normal error.
LEAST_NOISE_PX = 0.02
FULL_WEIGHT_SIGMAS = 4
OUTLIER_SIGMAS = 10
LEAST_OUTLIER_PX = 1.5
MOST_OUTLIERS = 0.2  # More than this is no accident, and counts against the fit.


@dataclass(frozen=True)
class SceneCamera:
    """A camera in a scene."""

    lens: Lens
    pose: Array  # `world_from_camera`.
    views: Views
    timing_s: Array = field(default_factory=lambda: np.zeros(len(TIMING)))

    def stepped(self, step: Array) -> Self:
        return replace(
            self,
            lens=self.lens.stepped(step[ZOOM[0]], step[list(LENS)]),
            pose=self.pose @ from_step(step[list(POSE)]),
            timing_s=self.timing_s + step[list(TIMING)],
        )


@dataclass(frozen=True)
class _Projection:
    on_board: Array
    camera_from_board: Array
    in_camera: Array
    residual: Array
    by_point: Array
    by_lens: Array


@dataclass(frozen=True)
class Scene:
    board: Board
    cameras: Mapping[str, SceneCamera]
    boards: Array  # `world_from_board` at each instant.
    shape: Array = field(default_factory=lambda: np.zeros(SHAPE_PARAMETERS))

    def residual(self, name: str) -> Array:
        return self._projections[name].residual

    def errors_px(self, name: str) -> Array:
        return np.asarray(np.linalg.norm(self.residual(name), axis=-1))

    def noise_px(self, name: str) -> float:
        median = np.median(self.errors_px(name)[self.cameras[name].views.seen])
        return max(LEAST_NOISE_PX, float(median) / MEDIAN_PER_SIGMA)

    def inliers(self, name: str) -> Array:
        seen = self.cameras[name].views.seen
        cut_px = max(LEAST_OUTLIER_PX, OUTLIER_SIGMAS * self.noise_px(name))
        kept: Array = seen & (self.errors_px(name) < cut_px)
        return kept if kept.sum() >= (1 - MOST_OUTLIERS) * seen.sum() else seen

    def rms_px(self, name: str) -> float:
        return rms(self.errors_px(name)[self.inliers(name)])

    def distance_m(self, name: str) -> float:
        return float(np.median(np.linalg.norm(self._projections[name].in_camera, axis=-1)))

    def reweighted(self) -> Self:
        """The scene with corners weighted by their camera's noise, and less if far outside it."""
        scene = self
        for name, camera in self.cameras.items():
            likely_px = np.maximum(self.noise_px(name), self.errors_px(name) / FULL_WEIGHT_SIGMAS)
            views = replace(camera.views, weight=camera.views.seen / likely_px)
            scene = scene.with_camera(name, views=views)
        return scene

    def with_camera(self, name: str, **changes: Any) -> Self:
        return replace(self, cameras={**self.cameras, name: replace(self.cameras[name], **changes)})

    def moved(self, new_from_old: Array) -> Self:
        cameras = {n: replace(c, pose=new_from_old @ c.pose) for n, c in self.cameras.items()}
        return replace(self, cameras=cameras, boards=new_from_old @ self.boards)

    def jacobian(self, name: str) -> Array:
        """The residual's derivatives by the board's pose, the camera's parameters and the shape."""
        camera, seen = self.cameras[name], self._projections[name]
        by_board_point = seen.by_point @ seen.camera_from_board[:, None, :3, :3]
        by_zoom = seen.by_lens[..., :2] @ camera.lens.values[:2, None]
        parts = (
            by_board_point @ step_jacobian(seen.on_board),
            -seen.by_point @ step_jacobian(seen.in_camera),
            camera.views.lateness,
            by_zoom,
            seen.by_lens,
            by_board_point @ _shape_basis(self.board)[camera.views.ids],
        )
        return np.concatenate(parts, axis=-1)

    @cached_property
    def _projections(self) -> dict[str, _Projection]:
        corners = self.board.corners_m + _shape_basis(self.board) @ self.shape
        return {n: self._project(c, corners[c.views.ids]) for n, c in self.cameras.items()}

    def _project(self, camera: SceneCamera, on_board: Array) -> _Projection:
        camera_from_board = inverse(camera.pose) @ self.boards[camera.views.instant]
        in_camera = apply(camera_from_board[:, None], on_board)
        pixels, by_point, by_lens = camera.lens.project(in_camera)
        residual = pixels + camera.views.lateness @ camera.timing_s - camera.views.pixels
        return _Projection(on_board, camera_from_board, in_camera, residual, by_point, by_lens)


def _shape_basis(board: Board) -> Array:
    """How each corner moves with each shape parameter, which is a fraction of the board's size."""
    x, y = (board.corners_m[:, :2] - board.size_m / 2).T
    basis = np.zeros((len(x), 3, SHAPE_PARAMETERS))
    bends = np.stack([x * x, y * y, x * y], axis=1) / (board.size_m.max() / 4)
    basis[:, 2, :3] = bends - bends.mean(axis=0)
    basis[:, 0, 3], basis[:, 1, 3] = x, -y
    basis[:, 0, 4], basis[:, 1, 4] = x, y
    return basis
