"""The loop from the world through base, joints, flange and camera to the board, and its fit.

A board held in the gripper is the same loop, with the board in the camera's place.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rigd_calib import Array
from rigd_calib.arms.kinematics import joint_frames
from rigd_calib.geometry import (
    angle_deg,
    apply,
    from_step,
    inverse,
    nearest_rigid,
    rms,
    step_jacobian,
)
from rigd_calib.model import Kinematics

# A loop's parameters. Then come each joint's offset, and each joint's scale.
BASE = (0, 1, 2, 3, 4, 5)
MOUNT = (6, 7, 8, 9, 10, 11)
SLACK_RAD_PER_M = 8  # A joint's likely error over a camera's: half a degree to a millimetre.
MOST_STEPS = 40
SETTLED = 1e-3
FULL_WEIGHT_MEDIANS = 2.5
OUTLIER_MEDIANS = 5


@dataclass(frozen=True)
class Sightings:
    """The board as seen at some of an arm's poses, a row each."""

    time_s: Array
    speed: Array  # Of the flange, to compare poses by.
    state: Array  # Joint readings, or `base_from_flange`.
    mount_from_board: Array
    world_from_board: Array
    points: Array  # The board's outer corners, at which the loop's error is measured.

    def __len__(self) -> int:
        return len(self.state)

    def rows(self, chosen: Array) -> Self:
        parts = ("time_s", "speed", "state", "mount_from_board", "world_from_board")
        return replace(self, **{part: getattr(self, part)[chosen] for part in parts})


@dataclass(frozen=True)
class Loop:
    """The unknowns of an arm's loop: its base, its mount, and its joints' zeros and scales."""

    kinematics: Kinematics | None
    base: Array  # `world_from_base`.
    mount: Array  # `flange_from_camera`, or `flange_from_board`.
    offsets: Array
    scales: Array

    def offset_parameter(self, joint: int) -> int:
        return len(BASE + MOUNT) + joint

    def scale_parameter(self, joint: int) -> int:
        return self.offset_parameter(len(self.offsets) + joint)

    @property
    def inner_joints(self) -> range:
        """The joints whose zeros can be fitted. The base and the mount absorb those at the ends."""
        return range(1, len(self.offsets) - 1)

    def flanges(self, state: Array) -> Array:
        return self._frames(state)[1]

    def boards(self, seen: Sightings) -> Array:
        """`world_from_board`, by way of the arm."""
        return np.asarray(self.base @ self.flanges(seen.state) @ self.mount @ seen.mount_from_board)

    def residual(self, seen: Sightings) -> Array:
        apart: Array = self.boards(seen) - seen.world_from_board
        return apply(apart[:, None], seen.points).reshape(len(seen), -1)

    def misses_m(self, seen: Sightings) -> Array:
        return np.asarray(np.linalg.norm(self.residual(seen), axis=1) / np.sqrt(len(seen.points)))

    def jacobian(self, seen: Sightings) -> Array:
        frames, flanges = self._frames(seen.state)
        on_mount = apply(seen.mount_from_board[:, None], seen.points)
        base_from_mount = (flanges @ self.mount)[:, None]
        in_base = apply(base_from_mount, on_mount)
        by_offset = np.zeros((*in_base.shape, len(frames)))
        for index, joint in enumerate(self.kinematics.joints if self.kinematics else ()):
            axis = (frames[index][:, :3, :3] @ joint.axis)[:, None]
            lever = in_base - frames[index][:, None, :3, 3]
            by_offset[..., index] = np.cross(axis, lever) if joint.type == "revolute" else axis
        by_scale = by_offset * seen.state[:, None, None] if frames else by_offset
        by_mount = base_from_mount[..., :3, :3] @ step_jacobian(on_mount)
        parts = np.concatenate([step_jacobian(in_base), by_mount, by_offset, by_scale], axis=-1)
        return np.reshape(self.base[:3, :3] @ parts, (len(seen), -1, parts.shape[-1]))

    def stepped(self, step: Array) -> Self:
        offsets, scales = np.split(step[self.offset_parameter(0) :], 2)
        return replace(
            self,
            base=self.base @ from_step(step[list(BASE)]),
            mount=self.mount @ from_step(step[list(MOUNT)]),
            offsets=self.offsets + offsets,
            scales=self.scales + scales,
        )

    def _frames(self, state: Array) -> tuple[list[Array], Array]:
        if self.kinematics is None:
            return [], state
        return joint_frames(self.kinematics, state * self.scales + self.offsets)


def fit(
    loop: Loop,
    seen: Sightings,
    free: Sequence[int],
    slack: float = SLACK_RAD_PER_M,
    most_steps: int = MOST_STEPS,
) -> Loop:
    """Fit the loop's free parameters, by Gauss-Newton with step halving.

    A miss that the joints' slack could cause counts less than one that it could not, which on a
    hobby arm makes the result several times more exact. So do poses that miss by far.
    """
    for _ in range(most_steps if free else 0):
        jacobian, residual = loop.jacobian(seen), loop.residual(seen)[..., None]
        by_joint = slack * jacobian[..., loop.offset_parameter(0) : loop.scale_parameter(0)]
        scatter = np.eye(residual.shape[1]) + by_joint @ by_joint.transpose(0, 2, 1)
        weight = np.linalg.inv(np.linalg.cholesky(scatter))
        misses = np.linalg.norm(weight @ residual, axis=1, keepdims=True)
        weight /= np.maximum(misses, FULL_WEIGHT_MEDIANS * np.median(misses) + 1e-9)
        design = (weight @ jacobian[..., list(free)]).reshape(-1, len(free))
        step = np.zeros(jacobian.shape[-1])
        step[list(free)] = -np.linalg.lstsq(design, (weight @ residual).ravel(), rcond=1e-7)[0]
        before = rms(weight @ residual)
        trials = (loop.stepped(step * share) for share in (1, 0.5, 0.2, 0.05))
        scored = ((trial, rms(weight @ trial.residual(seen)[..., None])) for trial in trials)
        loop, after = next((pair for pair in scored if pair[1] < before), (loop, before))
        if before - after <= SETTLED * before:
            break
    return loop


def first_guess(loop: Loop, seen: Sightings) -> Loop:
    """A first guess at base and mount, whose rotations are the null vector of a linear system."""
    flanges = loop.flanges(seen.state)[:, :3, :3]
    mounts = (seen.world_from_board @ inverse(seen.mount_from_board))[:, :3, :3]
    rows = [
        np.hstack([np.kron(np.eye(3), flange.T), -np.kron(mount, np.eye(3))])
        for flange, mount in zip(flanges, mounts, strict=True)
    ]
    system = np.vstack(rows)
    rotations = np.linalg.eigh(system.T @ system)[1][:, 0].reshape(2, 3, 3)
    rotations *= np.sign(np.linalg.det(rotations[0]))
    base, mount_inverse = nearest_rigid(np.pad(rotations, ((0, 0), (0, 1), (0, 1))))
    turned = replace(loop, base=base, mount=inverse(mount_inverse))
    return fit(turned, seen, BASE[3:] + MOUNT[3:], slack=0, most_steps=1)


def covariance(loop: Loop, seen: Sightings, free: Sequence[int]) -> Array:
    """The free parameters' covariance, for each square metre of the poses' mean square miss."""
    design = loop.jacobian(seen)[..., list(free)].reshape(-1, len(free))
    information = design.T @ design / len(seen.points)
    return np.linalg.inv(information + 1e-12 * np.eye(len(free))) / 3


def board_error(first: Array, second: Array, points: Array) -> tuple[float, float]:
    """How far apart two stacks of board poses are: RMS millimetres at the centre, and degrees."""
    apart_mm = 1000 * np.linalg.norm(apply(first - second, points.mean(axis=0)), axis=-1)
    apart_deg = angle_deg(inverse(first) @ second)
    mm, deg = (rms(a[a <= OUTLIER_MEDIANS * np.median(a)]) for a in (apart_mm, apart_deg))
    return mm, deg
