"""The track simulator's arm, lens and camera poses. None of it uses the estimators' geometry."""

import zlib

import numpy as np
from scipy.spatial.transform import Rotation

from rigd.timing.rig.learned import Lens
from rigd_calib.model import Joint, Kinematics

NAMES = ("waist", "shoulder", "elbow", "roll", "pitch", "twist", "gripper")
AXES = (2, 1, 1, 0, 1, 0)
LINKS_M = np.array([[0, 0, 0.12], [0.05, 0, 0.25], [0.15, 0, 0], *[[0.09, 0, 0]] * 3])
WORK_CENTRE_M = np.array([0.25, 0, 0.3])
SIZE_PX = np.array([320, 240])
PLAIN_LENS = Lens(size=(320, 240), focal_px=260, centre_px=(160, 120))
ALONG_X = [1, 2, 0]  # The columns that give OpenCV's axes to a camera that looks along x.
WIDEST_TANGENT = 1.2  # Far beyond the picture, distortion would fold a point back into it.


def own_rng(case, part):
    """A generator for one part of the rig, whatever else the case holds."""
    seed = case.seed if case.rig_seed is None else case.rig_seed
    return np.random.default_rng([seed, zlib.crc32(part.encode())])


def rig_rng(rng, case, part):
    return rng if case.rig_seed is None else own_rng(case, part)


def pose(rotation, position):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = rotation, position
    return matrix


def link_poses(q):
    """Each link's pose at its far end, as [frame, link, 4, 4]. The last is the flange's."""
    poses = np.tile(np.eye(4), (len(q), len(AXES), 1, 1))
    for link, (angle, axis) in enumerate(zip(q.T, AXES, strict=False)):
        step = poses[:, link]
        a, b = (axis + 1) % 3, (axis + 2) % 3
        step[:, a, a] = step[:, b, b] = np.cos(angle)
        step[:, a, b], step[:, b, a] = -np.sin(angle), np.sin(angle)
        step[:, :3, 3] = step[:, :3, :3] @ LINKS_M[link]
        if link:
            poses[:, link] = poses[:, link - 1] @ step
    return poses


def kinematics(errors_m=0.0):
    """The arm as a URDF gives it, with an error in each link."""
    *origins, flange = (pose(np.eye(3), link).tolist() for link in LINKS_M + errors_m)
    joints = [
        Joint(name=name, parent_from_joint=origin, axis=np.eye(3)[axis].tolist())
        for name, origin, axis in zip(NAMES, [np.eye(4).tolist(), *origins], AXES, strict=False)
    ]
    return Kinematics(name="tracks", joints=joints, last_from_flange=flange)


def directions(rng, count):
    vectors = rng.normal(size=(count, 3))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def real_lens(rng):
    return Lens(
        size=PLAIN_LENS.size,
        focal_px=PLAIN_LENS.focal_px * rng.uniform(0.85, 1.25),
        centre_px=SIZE_PX / 2 + rng.uniform(-6, 6, 2),
        distortion=(rng.uniform(-0.12, 0.04), rng.uniform(0, 0.03)),
    )


def fixed_camera(rng, *, is_upright):
    """`base_from_camera`, about a metre from the arm's work."""
    if is_upright:
        degrees = rng.uniform([-180, 15, 170], [180, 75, 190])
        rotation = Rotation.from_euler("ZYX", degrees, degrees=True).as_matrix()
        aim_m = WORK_CENTRE_M + rng.uniform(-0.06, 0.06, 3)
    else:
        rotation, aim_m = np.linalg.qr(rng.normal(size=(3, 3)))[0], WORK_CENTRE_M
    return pose(rotation[:, ALONG_X], aim_m - rng.uniform(0.8, 1.3) * rotation[:, 0])


def wrist_camera(rng=None):
    """`flange_from_camera`: on a bracket that leans it towards the fingers, or else straight."""
    if rng is None:
        return pose(np.eye(3)[:, ALONG_X], 0)
    around = Rotation.from_euler("x", rng.uniform(-np.pi, np.pi))
    lean = Rotation.from_euler("ZYX", rng.uniform([-5, 10, 175], [5, 30, 185]), degrees=True)
    bracket_m = rng.uniform([-0.04, -0.02, 0.03], [0.01, 0.02, 0.07])
    return pose((around * lean).as_matrix()[:, ALONG_X], around.apply(bracket_m))


def knock(rng, degrees, mm):
    """`before_from_after`, for a camera that is turned and moved by exactly so much."""
    axis, shift = directions(rng, 2)
    return pose(Rotation.from_rotvec(axis * degrees, degrees=True).as_matrix(), shift * mm / 1e3)


def moved(poses, points):
    """Each of the points, through the pose that stands beside it."""
    return np.einsum("...ij,...j->...i", poses[..., :3, :3], points) + poses[..., :3, 3]


def rays(lens, shares):
    """Points at unit depth that spread over the picture as `shares` do from -1 to 1."""
    return np.concatenate([shares * SIZE_PX / 2 / lens.focal_px, np.ones_like(shares[..., :1])], -1)


def project(lens, view):
    """The pixels of points in the camera's frame, and whether each is in the picture."""
    x, y, depth = np.ascontiguousarray(np.moveaxis(view, -1, 0))
    square = (x * x + y * y) / depth**2
    k1, k2 = lens.distortion
    scale = lens.focal_px * (1 + square * (k1 + square * k2)) / depth
    x, y = scale * x + lens.centre_px[0], scale * y + lens.centre_px[1]
    within = (x > 0) & (x < SIZE_PX[0]) & (y > 0) & (y < SIZE_PX[1])
    return np.stack([x, y], axis=-1), within & (depth > 0.05) & (square < WIDEST_TANGENT**2)
