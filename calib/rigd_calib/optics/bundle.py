"""Levenberg-Marquardt over a scene, with the board's poses eliminated by a Schur complement."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from rigd_calib import Array
from rigd_calib.geometry import from_step
from rigd_calib.optics.lens import Lens
from rigd_calib.optics.scene import (
    CAMERA_PARAMETERS,
    LENS,
    SHAPE_PARAMETERS,
    TIMING,
    Scene,
    SceneCamera,
)

# Weak priors, as standard deviations. They decide only what the views leave open.
TIMING_PRIOR_S = (0.03, 0.01, 0.02)
SHAPE_PRIOR = (0.003, 0.003, 0.003, 0.001, 1.0)
CENTRE_PRIOR = 0.1  # Of the picture's width.
DISTORTION_PRIOR = {"pinhole": (1, 2, 0.02, 0.02, 3), "fisheye": (0.3, 0.1, 0.05, 0.02)}

SIGNIFICANT_SIGMAS = 4
MOST_STEPS = 40
SETTLED = 1e-3  # A step that gains less than this share of the cost is the last.
FIRST_DAMPING, MOST_DAMPING = 1e-6, 1e4
ROBUST_ROUNDS = 3
_RIDGE = 1e-9

Free = Mapping[str, Sequence[int]]  # For each camera, the parameters that may change.


def adjust(
    scene: Scene, free: Free, shape: Sequence[int] = (), most_steps: int = MOST_STEPS
) -> Scene:
    """Fit the free parameters and the board's poses, by weighted least squares."""
    columns = _columns(scene, free, shape)
    damping, current = FIRST_DAMPING, cost(scene)
    for _ in range(most_steps):
        system = _linearise(scene, columns)
        while not (after := cost(trial := _stepped(scene, system, columns, damping))) <= current:
            damping *= 30
            if damping > MOST_DAMPING:
                return scene
        scene, gain, current, damping = trial, current - after, after, damping / 10
        if gain < SETTLED * current:
            break
    return scene


def adjust_robustly(scene: Scene, free: Free, shape: Sequence[int] = ()) -> Scene:
    for _ in range(ROBUST_ROUNDS):
        scene = adjust(scene.reweighted(), free, shape)
    return scene


def cost(scene: Scene) -> float:
    value, stiffness = _priors(scene)
    weighted = (
        scene.errors_px(name) * camera.views.weight for name, camera in scene.cameras.items()
    )
    return float(sum(np.square(errors).sum() for errors in weighted) + stiffness @ value**2)


def covariances(scene: Scene, free: Free, shape: Sequence[int] = ()) -> dict[str, Array]:
    """The covariance of each camera's parameters, at an adjusted scene.

    The corners of one instant err together (a blur, a late frame), so the scatter between
    instants is measured, and added to what independent corners would give.
    """
    columns = _columns(scene, free, shape)
    system = _linearise(scene, columns)
    hessian, pulls, _ = system.reduced(0)
    independent = np.linalg.inv(hessian)
    scatter = pulls.T @ pulls * len(pulls) / max(1, len(pulls) - 4)
    whole = np.zeros((_width(scene),) * 2)
    whole[np.ix_(columns, columns)] = independent + independent @ scatter @ independent
    return {name: whole[np.ix_(own, own)] for name, own in _blocks(scene).items()}


@dataclass(frozen=True)
class _System:
    """Normal equations, split into each instant's board pose and the parameters that all share."""

    boards: Array
    coupling: Array
    shared: Array
    board_gradients: Array
    shared_gradients: Array  # Each instant's part.
    prior_gradient: Array

    def reduced(self, damping: float) -> tuple[Array, Array, Array]:
        right = np.concatenate([self.coupling, self.board_gradients[..., None]], axis=2)
        solved = np.linalg.solve(_damped(self.boards, damping), right)
        removed = np.tensordot(self.coupling, solved[..., :-1], axes=((0, 1), (0, 1)))
        pulls = self.shared_gradients - (self.coupling * solved[..., -1:]).sum(axis=1)
        return _damped(self.shared, damping) - removed, pulls, solved


def _damped(matrix: Array, damping: float) -> Array:
    return np.asarray(matrix + np.eye(matrix.shape[-1]) * ((damping + _RIDGE) * matrix + _RIDGE))


def _linearise(scene: Scene, columns: Array) -> _System:
    count, width = len(scene.boards), _width(scene)
    boards, coupling = np.zeros((count, 6, 6)), np.zeros((count, 6, width))
    board_gradients, shared_gradients = np.zeros((count, 6)), np.zeros((count, width))
    value, stiffness = _priors(scene)
    shared = np.diag(stiffness)
    for name, block in _blocks(scene).items():
        views, own = scene.cameras[name].views, np.r_[block, width - SHAPE_PARAMETERS : width]
        rows = np.concatenate([scene.jacobian(name), scene.residual(name)[..., None]], axis=-1)
        rows = (rows * views.weight[..., None, None]).reshape(len(views), -1, rows.shape[-1])
        products = rows.transpose(0, 2, 1) @ rows
        boards[views.instant] += products[:, :6, :6]
        coupling[np.ix_(views.instant, np.arange(6), own)] += products[:, :6, 6:-1]
        shared[np.ix_(own, own)] += products[:, 6:-1, 6:-1].sum(axis=0)
        board_gradients[views.instant] += products[:, :6, -1]
        shared_gradients[np.ix_(views.instant, own)] += products[:, 6:-1, -1]
    return _System(
        boards,
        coupling[..., columns],
        shared[np.ix_(columns, columns)],
        board_gradients,
        shared_gradients[:, columns],
        (stiffness * value)[columns],
    )


def _stepped(scene: Scene, system: _System, columns: Array, damping: float) -> Scene:
    hessian, pulls, solved = system.reduced(damping)
    step = np.zeros(_width(scene))
    step[columns] = -np.linalg.solve(hessian, pulls.sum(axis=0) + system.prior_gradient)
    board_steps = -solved[..., -1] - solved[..., :-1] @ step[columns]
    return replace(
        scene,
        cameras={
            name: scene.cameras[name].stepped(step[own]) for name, own in _blocks(scene).items()
        },
        boards=scene.boards @ from_step(board_steps),
        shape=scene.shape + step[-SHAPE_PARAMETERS:],
    )


def _priors(scene: Scene) -> tuple[Array, Array]:
    """Each parameter's distance from its usual value, and the weight of that distance's square."""
    cameras = [_camera_priors(camera) for camera in scene.cameras.values()]
    value, sigma = np.concatenate([*cameras, np.array([scene.shape, SHAPE_PRIOR])], axis=1)
    return value, sigma**-2


def _camera_priors(camera: SceneCamera) -> Array:
    value, sigma = priors = np.stack([np.zeros(CAMERA_PARAMETERS), np.full(CAMERA_PARAMETERS, 1e6)])
    value[list(TIMING)], sigma[list(TIMING)] = camera.timing_s, TIMING_PRIOR_S
    lens = camera.lens
    usual = Lens.ideal(lens.model, lens.size, 1).values[2:]
    held = list(LENS[2 : 2 + len(usual)])
    value[held] = lens.values[2 : 2 + len(usual)] - usual
    sigma[held] = (*[CENTRE_PRIOR * lens.size[0]] * 2, *DISTORTION_PRIOR[lens.model])
    return priors


def _width(scene: Scene) -> int:
    return len(scene.cameras) * CAMERA_PARAMETERS + SHAPE_PARAMETERS


def _blocks(scene: Scene) -> dict[str, Array]:
    own = np.arange(CAMERA_PARAMETERS)
    return {name: own + index * CAMERA_PARAMETERS for index, name in enumerate(scene.cameras)}


def _columns(scene: Scene, free: Free, shape: Sequence[int]) -> Array:
    cameras = [own[index] for name, own in _blocks(scene).items() for index in free.get(name, ())]
    return np.array([*cameras, *(_width(scene) - SHAPE_PARAMETERS + i for i in shape)], int)
