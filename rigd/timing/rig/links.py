"""Where an arm's links are over time, from its stream, and how a camera sees them move."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from rigd.timing.joints import Stretch
from rigd.timing.kernels import with_slack
from rigd.timing.rig.learned import ArmModel, ArmView
from rigd.timing.slack import Shape
from rigd.timing.smoothing import GRID_S, MIN_ROWS, Floats, JointPath, smooth
from rigd_calib.arms.kinematics import SI_PER_UNIT, flange_track
from rigd_calib.geometry import inverse
from rigd_calib.model import Kinematics
from rigd_drivers.streams import JointStream, SignalStream

SLOPE_STEPS = 4  # A slope is taken over this many grid steps each way, as noise demands.
CAUSES = ("offset", "scale", "play", "flex", "friction")


@dataclass(frozen=True)
class Bodies:
    """The rigid bodies that move in a camera's picture, one row every GRID_S from `start_s`.

    For a fixed camera they are the arm's links. For a wrist camera there is one: the world.
    """

    start_s: float
    camera_from_body: Floats  # [row, body, 3, 4]
    is_world: bool

    def places(self, time_s: Floats) -> Floats:
        """Those times as fractional rows."""
        return (time_s - self.start_s) / GRID_S


def can_read(model: ArmModel, stream: JointStream | SignalStream) -> bool:
    """Whether a stream is the model's own, and still has every channel that it reads."""
    channels = {reading.channel for reading in model.readings}
    return stream.name == model.stream and channels <= {*stream.names}


def reading_path(
    model: ArmModel,
    stream: JointStream | SignalStream,
    stretches: Sequence[Stretch],
    origin_ns: int,
) -> JointPath | None:
    """The smooth path of what the model reads, timed from `origin_ns`. None if that is too little.

    It holds the model's channels in SI units, or the 12 numbers of a flange's pose.
    """
    if sum(len(each.time_ns) for each in stretches) < MIN_ROWS:
        return None
    time_ns = np.concatenate([each.time_ns for each in stretches])
    rows = np.vstack([each.rows for each in stretches])
    if isinstance(stream, SignalStream):
        track = flange_track(time_ns, rows, stream.units, stream.rotation or "")
        assert track is not None, "Only a pose's stream is given a model."
        values = track.base_from_flange[:, :3].reshape(-1, 12)
    else:
        columns = [stream.names.index(reading.channel) for reading in model.readings]
        values = rows[:, columns] * [SI_PER_UNIT.get(stream.units[c], 1) for c in columns]
    return smooth((time_ns - origin_ns) / 1e9, values)


def bodies_of(view: ArmView, path: JointPath) -> Bodies:
    """The bodies as the camera sees them along the arm's `reading_path`."""
    return seen_from(view, path.start_s, link_poses(view, path))


def seen_from(view: ArmView, start_s: float, base_from_link: Floats) -> Bodies:
    """The bodies as the camera sees them, for `link_poses` that begin at `start_s`."""
    camera_from_mount = inverse(np.array(view.mount_from_camera))[:3]
    if view.carrier is not None:
        base_from_link = inverse(base_from_link[:, view.carrier, None])
    return Bodies(start_s, camera_from_mount @ base_from_link, view.carrier is not None)


def link_poses(view: ArmView, path: JointPath) -> Floats:
    """`base_from_link` as [row, link, 4, 4]."""
    if (kinematics := view.model.kinematics) is None:
        poses = np.tile(np.eye(4), (len(path.position), 1, 1, 1))
        poses[:, 0, :3] = path.position.reshape(-1, 3, 4)
        return poses
    return chain_poses(kinematics, link_angles(path, joint_table(view), view.friction_rad_s))


def link_angles(path: JointPath, table: Floats, friction_rad_s: float) -> Floats:
    """Each joint's true angle along the path, for a `joint_table`.

    Flex bends a link but does not ring. Real links ring at a pitch that changes with their pose.
    """
    offset, scale, play, flex, friction = table.T
    sizes, shape = np.array([play, friction, 0 * flex]), np.array(Shape(friction_rad_s))
    loose = with_slack(path.position * scale + offset, sizes, shape)
    return np.asarray(loose - flex * _slope(_slope(loose)))


def chain_poses(kinematics: Kinematics, angles: Floats) -> Floats:
    """`base_from_link` as [row, link, 4, 4], for `angles[row, joint]`."""
    return _chain(
        np.array([joint.parent_from_joint for joint in kinematics.joints], float),
        np.array([joint.axis for joint in kinematics.joints], float),
        np.array([joint.type == "revolute" for joint in kinematics.joints]),
        np.ascontiguousarray(angles),
    )


def joint_table(view: ArmView) -> Floats:
    """What was learned of each joint, as [joint, cause]."""
    readings, none = view.model.readings, (0.0,) * len(view.model.readings)
    columns = [[each.offset for each in readings], [each.scale for each in readings]]
    slack = [view.play_rad or none, view.flex_s2 or none, view.friction_rad or none]
    return np.array([*columns, *slack], float).T


def _slope(angles: Floats) -> Floats:
    result, n = np.zeros_like(angles), SLOPE_STEPS
    result[n:-n] = (angles[2 * n :] - angles[: -2 * n]) / (2 * n * GRID_S)
    return result


@njit(cache=True, fastmath=True, error_model="numpy")
def _chain(origins: Floats, axes: Floats, turns: Floats, angles: Floats) -> Floats:
    """`rigd_calib`'s `joint_frames`, quick enough for every row of a fine grid."""
    poses = np.zeros((len(angles), len(axes), 4, 4))
    motion, step = np.zeros((4, 4)), np.zeros((4, 4))
    motion[3, 3] = 1.0
    for row in range(len(angles)):
        for joint in range(len(axes)):
            axis, angle = axes[joint], angles[row, joint]
            sin, cos = (np.sin(angle), np.cos(angle)) if turns[joint] else (0.0, 1.0)
            for i in range(3):
                j, k = (i + 1) % 3, (i + 2) % 3
                motion[i, i] = (1 - cos) * axis[i] * axis[i] + cos
                motion[i, j] = (1 - cos) * axis[i] * axis[j] - sin * axis[k]
                motion[i, k] = (1 - cos) * axis[i] * axis[k] + sin * axis[j]
                motion[i, 3] = 0.0 if turns[joint] else angle * axis[i]
            _multiply(origins[joint], motion, step if joint else poses[row, 0])
            if joint:
                _multiply(poses[row, joint - 1], step, poses[row, joint])
    return poses


@njit(cache=True, fastmath=True, error_model="numpy")
def _multiply(a: Floats, b: Floats, out: Floats) -> None:
    for i in range(4):
        for j in range(4):
            out[i, j] = (
                a[i, 0] * b[0, j] + a[i, 1] * b[1, j] + a[i, 2] * b[2, j] + a[i, 3] * b[3, j]
            )
