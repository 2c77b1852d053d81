"""How the pieces' residuals change with each of the unknowns."""

import numpy as np
from numpy.typing import NDArray

from rigd.timing.rig.learned import ArmView, CameraModel
from rigd.timing.rig.links import CAUSES, joint_table, link_angles, link_poses, seen_from
from rigd.timing.rig.pieces import Pieces
from rigd.timing.rig.projection import NEAREST, drift_filter, exposure_s
from rigd.timing.smoothing import GRID_S, Floats, JointPath
from rigd_calib.geometry import inverse

# The play's is as large as an encoder's noise, which would otherwise be all that its slope shows.
NUDGES = np.array([1e-4, 1e-6, 5e-4, 1e-4, 1e-4, 0.02])


def slopes(
    camera: CameraModel,
    view: ArmView,
    path: JointPath,
    pieces: Pieces,
    on: NDArray[np.intp],
    points: Floats,
    skew_ms: float,
) -> Floats:
    """The residuals' derivatives as [piece, frame, axis, unknown].

    The unknowns are the piece's point, the optics, the skew, and the arm's as `Unknowns` has them.
    """
    base_from_link, effects = link_poses(view, path), _effects(view, path)
    bodies = seen_from(view, path.start_s, base_from_link)
    places = bodies.places(exposure_s(camera, pieces, skew_ms)).clip(0, len(effects) - 1.001)
    rows = places.astype(np.intp)
    before = bodies.camera_from_body[rows, on[:, None]]
    step = bodies.camera_from_body[rows + 1, on[:, None]] - before
    poses = before + (places - rows)[..., None, None] * step

    # A point is kept multiplied by its inverse depth, so that a far one is no trouble.
    middle = poses[np.arange(len(pieces)), pieces.counts // 2]
    basis = np.zeros((len(pieces), 4, 4))
    basis[:, :3, :3], basis[:, 3, 3] = middle[..., :3].mT, 1
    basis[:, :3, 3:] = -basis[:, :3, :3] @ middle[..., 3:]
    on_body = basis @ np.insert(points, 2, 1, axis=1)[..., None]
    seen = (poses @ on_body[:, None])[..., 0]
    by_lens, by_seen = _through_lens(camera, seen)

    by_point = by_seen @ poses @ basis[:, None][..., [0, 1, 3]]
    by_ms = by_seen @ (step @ on_body[:, None]) / (1e3 * GRID_S)
    row_shares = (pieces.xy[..., 1, None, None] + 0.5) / camera.lens.size[1] - 0.5
    by_turn = np.cross(seen[:, :, None], by_seen)
    by_pose = np.concatenate([by_turn, points[:, 2, None, None, None] * by_seen], axis=-1)
    last = on if view.carrier is None else np.full(len(on), view.carrier)
    is_moved = np.arange(effects.shape[1]) <= last[:, None, None, None]
    by_angle = by_pose @ _twists(view, base_from_link)[rows] * is_moved
    by_cause = by_angle[..., None] * effects[rows][:, :, None]
    by_joints = by_cause[..., :-1].reshape(*by_angle.shape[:3], -1)
    by_knee = by_cause[..., -1].sum(axis=-1, keepdims=True)
    parts = [by_point, by_lens, by_ms * row_shares, -by_ms, by_pose, by_joints, by_knee]
    raw = np.concatenate(parts, axis=-1)

    frames = raw.shape[1]
    passed = (drift_filter(frames) @ raw.reshape(len(raw), frames, -1)).reshape(raw.shape)
    passed[np.arange(frames) >= pieces.counts[:, None]] = 0
    return np.asarray(passed)


def _effects(view: ArmView, path: JointPath) -> Floats:
    """How each joint's angle changes, as [row, joint, cause].

    The causes are CAUSES, and then the log of friction's speed.
    """
    if view.model.kinematics is None:
        return np.zeros((len(path.position), 0, len(CAUSES) + 1))
    table = joint_table(view)

    def angles(nudge: Floats) -> Floats:
        return link_angles(path, table + nudge[:-1], view.friction_rad_s * np.exp(nudge[-1]))

    changes = [angles(nudge) - angles(-nudge) for nudge in np.diag(NUDGES)]
    return np.asarray(np.stack(changes, axis=-1) / (2 * NUDGES))


def _through_lens(camera: CameraModel, seen: Floats) -> tuple[Floats, Floats]:
    """A pixel's derivatives by the lens's five numbers, and by the point that is `seen`."""
    focal_px, (k1, k2) = camera.lens.focal_px, camera.lens.distortion
    depth = np.maximum(seen[..., 2, None, None], NEAREST)
    ray = seen[..., :2, None] / depth
    r2 = np.minimum((ray**2).sum(axis=-2, keepdims=True), 4)
    gain = focal_px * (1 + r2 * (k1 + r2 * k2))
    centre = np.broadcast_to(np.eye(2), (*ray.shape[:-1], 2))
    radial = focal_px * r2 * ray
    by_lens = np.concatenate([gain * ray, centre, radial, radial * r2], axis=-1)
    by_ray = gain * np.eye(2) + 2 * focal_px * (k1 + 2 * k2 * r2) * ray * ray.mT
    return by_lens, np.concatenate([by_ray, -by_ray @ ray], axis=-1) / depth


def _twists(view: ArmView, base_from_link: Floats) -> Floats:
    """How each joint turns and shifts what it moves, in the camera's axes, as [row, 6, joint]."""
    if view.model.kinematics is None:
        return np.zeros((len(base_from_link), 6, 0))
    joints, mount_from_link = view.model.kinematics.joints, base_from_link
    if view.carrier is not None:
        mount_from_link = inverse(base_from_link[:, view.carrier, None]) @ base_from_link
    links = inverse(np.array(view.mount_from_camera)) @ mount_from_link
    axes = np.einsum("rjik,jk->rji", links[..., :3, :3], [joint.axis for joint in joints])
    turning = np.concatenate([axes, np.cross(links[..., :3, 3], axes)], axis=-1)
    sliding = np.concatenate([np.zeros_like(axes), axes], axis=-1)
    twists = np.where([[joint.type == "revolute"] for joint in joints], turning, sliding).mT
    return np.asarray(twists if view.carrier is None else -twists)
