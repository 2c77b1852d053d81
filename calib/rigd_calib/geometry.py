"""Rigid transforms as 4x4 matrices. Every function also takes stacks of them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from rigd_calib import Array


def rigid(turn: ArrayLike = (0, 0, 0), shift: ArrayLike = (0, 0, 0)) -> Array:
    """Turn by a rotation vector, then shift."""
    rotation = Rotation.from_rotvec(np.array(turn, float)).as_matrix()
    pose = np.tile(np.eye(4), (*np.broadcast_shapes(np.shape(turn), np.shape(shift))[:-1], 1, 1))
    pose[..., :3, :3], pose[..., :3, 3] = rotation, shift
    return pose


def from_step(step: Array) -> Array:
    """The transform of a solver's step, which is a rotation vector and then a shift."""
    return rigid(step[..., :3], step[..., 3:])


def step_jacobian(points: Array) -> Array:
    """How points move under a small `from_step`."""
    jacobian = np.tile(np.eye(3, 6, 3), (*points.shape[:-1], 1, 1))
    jacobian[..., [1, 2, 0], [2, 0, 1]], jacobian[..., [2, 0, 1], [1, 2, 0]] = points, -points
    return jacobian


def from_rpy(rpy: ArrayLike, shift: ArrayLike = (0, 0, 0)) -> Array:
    """Roll, pitch and yaw about the fixed x, y and z axes, as in a URDF."""
    pose = rigid(np.zeros(np.shape(rpy)), shift)
    pose[..., :3, :3] = Rotation.from_euler("xyz", np.array(rpy, float)).as_matrix()
    return pose


def inverse(pose: Array) -> Array:
    result = np.array(pose, float)
    result[..., :3, :3] = np.swapaxes(pose[..., :3, :3], -1, -2)
    result[..., :3, 3] = -(result[..., :3, :3] @ pose[..., :3, 3:])[..., 0]
    return result


def apply(pose: Array, points: Array) -> Array:
    return np.asarray(np.einsum("...ij,...j->...i", pose[..., :3, :3], points) + pose[..., :3, 3])


def rotation_vector(pose: Array) -> Array:
    """The rotation vector, or NaN for a pose that is NaN, which scipy's own check would refuse."""
    return np.asarray(Rotation.from_matrix(pose[..., :3, :3].copy(), assume_valid=True).as_rotvec())


def angle_deg(pose: Array) -> Array:
    return np.asarray(np.degrees(np.linalg.norm(rotation_vector(pose), axis=-1)))


def distance_mm(pose: Array) -> Array:
    return np.asarray(1000 * np.linalg.norm(pose[..., :3, 3], axis=-1))


def second_axis_turn_deg(poses: Array) -> float:
    """How much the poses turn, as an RMS, about other than their main axis."""
    turns = rotation_vector(inverse(poses[len(poses) // 2]) @ poses)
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
