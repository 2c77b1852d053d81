"""Rigid transforms as 4x4 matrices. Every function also takes stacks of them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def skew(vector: Array) -> Array:
    """The matrix of the cross product with `vector`."""
    matrix = np.zeros((*vector.shape, 3))
    matrix[..., [2, 0, 1], [1, 2, 0]] = vector
    matrix[..., [1, 2, 0], [2, 0, 1]] = -vector
    return matrix


def rigid(turn: ArrayLike = (0, 0, 0), shift: ArrayLike = (0, 0, 0)) -> Array:
    """Turn by a rotation vector, then shift."""
    vector, offset = np.broadcast_arrays(np.asarray(turn, float), np.asarray(shift, float))
    half_turns = np.linalg.norm(vector, axis=-1)[..., None, None] / np.pi
    cross = skew(vector)
    pose = np.tile(np.eye(4), (*vector.shape[:-1], 1, 1))
    pose[..., :3, :3] += np.sinc(half_turns) * cross
    pose[..., :3, :3] += np.sinc(half_turns / 2) ** 2 / 2 * cross @ cross
    pose[..., :3, 3] = offset
    return pose


def from_step(step: Array) -> Array:
    """A solver's step: a rotation vector, then a shift."""
    return rigid(step[..., :3], step[..., 3:])


def step_jacobian(points: Array) -> Array:
    """How points move under a small `from_step`."""
    return np.concatenate([-skew(points), np.broadcast_to(np.eye(3), (*points.shape, 3))], axis=-1)


def from_rpy(rpy: ArrayLike, shift: ArrayLike = (0, 0, 0)) -> Array:
    """Roll, pitch and yaw about the fixed x, y and z axes, as in a URDF."""
    angles = np.asarray(rpy, float)
    roll, pitch, yaw = (rigid(angles * axis) for axis in np.eye(3))
    pose: Array = rigid(shift=shift) @ yaw @ pitch @ roll
    return pose


def inverse(pose: Array) -> Array:
    result = np.array(pose, float)
    result[..., :3, :3] = np.swapaxes(pose[..., :3, :3], -1, -2)
    result[..., :3, 3] = -(result[..., :3, :3] @ pose[..., :3, 3:])[..., 0]
    return result


def apply(pose: Array, points: Array) -> Array:
    moved: Array = np.einsum("...ij,...j->...i", pose[..., :3, :3], points) + pose[..., :3, 3]
    return moved


def turn_of(pose: Array) -> Array:
    """The rotation vector. Its axis is unreliable at half a turn; its length is not."""
    sine = (pose[..., [2, 0, 1], [1, 2, 0]] - pose[..., [1, 2, 0], [2, 0, 1]]) / 2
    length = np.linalg.norm(sine, axis=-1, keepdims=True)
    cosine = (np.trace(pose[..., :3, :3], axis1=-2, axis2=-1)[..., None] - 1) / 2
    axis = np.where(length > 0, sine / np.maximum(length, 1e-300), (1.0, 0.0, 0.0))
    turn: Array = axis * np.arctan2(length, cosine)
    return turn


def angle_deg(pose: Array) -> Array:
    angle: Array = np.degrees(np.linalg.norm(turn_of(pose), axis=-1))
    return angle


def distance_mm(pose: Array) -> Array:
    distance: Array = 1000 * np.linalg.norm(pose[..., :3, 3], axis=-1)
    return distance


def second_axis_turn_deg(poses: Array) -> float:
    """How much the poses turn, as an RMS, about other than their main axis."""
    turns = turn_of(inverse(poses[len(poses) // 2]) @ poses)
    spread = np.linalg.svd(turns - turns.mean(axis=0), compute_uv=False)
    return float(np.degrees(spread[1]) / np.sqrt(len(poses)))


def nearest_rigid(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix[..., :3, :3])
    left[..., 2] *= np.sign(np.linalg.det(left @ right))[..., None]
    pose = np.array(matrix, float)
    pose[..., :3, :3] = left @ right
    pose[..., 3, :] = (0, 0, 0, 1)
    return pose


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
